"""Interception: land on a target that vanished, moving as it moves (appendix D.1)."""

from __future__ import annotations

import math
from xml.etree.ElementTree import Element

import numpy as np
from scipy.interpolate import BPoly

from tfp_sim.markup import add, section
from tfp_sim.physics import WORLD_CONTACT
from tfp_sim.scenes import props
from tfp_sim.scenes.base import Scene
from tfp_sim.scenes.judge import Judge
from tfp_sim.scenes.room import View, random_colour
from tfp_sim.scenes.settings import TimingLimits
from tfp_sim.script import COMMAND_PERIOD_S, Demonstrator, Script

VELOCITIES_M_S = (0.08, -0.08, 0.12, -0.12, 0.16, -0.16)  # along y
VANISHES_S = 0.55
HOLD_S = 0.6
MAX_MISMATCH_M_S = 0.04
SUSTAINED_S = 0.1
TIMEOUT_S = 6.0

TARGET_RADIUS_M = 0.035
TARGET_TOP_M = 0.045

_TARGET_AREA_M = ((0.29, -0.04), (0.35, 0.04))
_START_BOX_M = ((0.27, -0.03, 0.15), (0.31, 0.03, 0.18))
_GIVE_M = 0.03  # the target's top is sprung, so that landing on it jars nothing
_PRESSED_M = 0.0002
_LEGAL_NORMAL = 0.9

# When the demonstrator has caught up, has landed, rides along until, and has stopped.
_PLAN_S = (1.75, 2.45, 2.6, 3.1)
_CHASE_M = 0.095
_LANDED_M = TARGET_TOP_M + props.FINGERTIP_M - 0.013


class InterceptionJudge(Judge):
    """The velocities must match for 0.1 s up to the first contact, which must last 0.1 s."""

    def __init__(self, timeout_s: float = TIMEOUT_S) -> None:
        super().__init__(timeout_s, chase=("vanished", "contact"))
        self._matched_since_s: float | None = None
        self._matched_s = -1.0  # how long the match had lasted at the last sample without contact

    def observe(self, time_s: float, mismatch_m_s: float, touching: bool, legal: bool) -> None:
        """A contact is `legal` if it is the fingertips' alone, on the target's top."""
        if self._verdict:
            return
        events = self._events
        if time_s >= VANISHES_S:
            events["vanished"] = VANISHES_S
        if "contact" in events:
            if not touching:
                self.fail("the contact did not last")
            elif round(time_s - events["contact"], 9) >= SUSTAINED_S:
                self._succeed("landed on the target at its velocity")
        elif touching:
            events["contact"] = time_s
            if not legal or time_s < HOLD_S:
                self.fail("the first contact was not the fingertips on the target's top")
            elif self._matched_s < SUSTAINED_S:
                self.fail("the velocities did not match")
        elif mismatch_m_s > MAX_MISMATCH_M_S:
            self._matched_since_s = None
            self._matched_s = -1.0
        else:
            if self._matched_since_s is None:
                self._matched_since_s = time_s
            self._matched_s = round(time_s - self._matched_since_s, 9)
        self._check_time(time_s)

    def _unfinished(self) -> str:
        return "the target was missed"


class Interception(Scene):
    """Consecutive seeds take the six velocities in turn, whatever their layouts."""

    timeout_s = TIMEOUT_S
    events = ("vanished", "contact")
    timing_limits = TimingLimits(moving_s=2.5)
    eventful = True
    view = View((0.66, 0, 0.36), (0.32, 0, 0.05), 32)
    _judge: InterceptionJudge

    def _build(self, root: Element, slices: int) -> None:
        lane = add(section(root, "worldbody"), "body", name="lane", mocap=True)
        # Too heavy and too smooth for the arm to change its speed.
        carriage = add(lane, "body", name="carriage", gravcomp=1)
        add(carriage, "joint", name="travel", type="slide", axis=(0, 1, 0), armature=1e6)
        add(carriage, "inertial", pos=(0, 0, 0), mass=1, diaginertia=[1e-3] * 3)
        target = add(carriage, "body", name="target", gravcomp=1)
        spring = {"stiffness": 200, "damping": 6, "range": (0, _GIVE_M)}
        add(target, "joint", name="give", type="slide", axis=(0, 0, -1), **spring)
        add(target, "inertial", pos=(0, 0, 0), mass=0.03, diaginertia=[1e-5] * 3)
        size = (TARGET_RADIUS_M, TARGET_TOP_M / 2)
        solid = {"size": size, "pos": (0, 0, size[1]), "condim": 1, "group": 3}
        add(target, "geom", type="cylinder", **solid, **WORLD_CONTACT)
        props.add_disc(root, target, "target", TARGET_RADIUS_M, TARGET_TOP_M, slices)

    def _arrange(self, rng: np.random.Generator) -> None:
        self._judge = InterceptionJudge(self.timeout_s)
        self.velocity_m_s = VELOCITIES_M_S[self.seed % len(VELOCITIES_M_S)]
        self._origin = rng.uniform(*_TARGET_AREA_M)
        self._stand("lane", self._origin)
        self.data.joint("travel").qvel = self.velocity_m_s
        self._colour = self.model.geom("target").rgba
        self._colour[:] = random_colour(rng, (0.55, 0.65), (0.8, 1), (0.75, 0.95))
        self._place_arm(self.pose_at(rng.uniform(*_START_BOX_M)))
        self._target = self.data.body("target")
        self._give = self.data.joint("give").qpos
        self._fingers = {self.model.body(name).id for name in props.FINGERS}
        self._last = (0.0, self._tool[:2].copy())

    def _obeys(self) -> bool:
        return self.time_s >= HOLD_S

    def _landed(self, touching: set[int]) -> bool:
        over = np.hypot(*(self._tool - self._target.xpos)[:2]) <= TARGET_RADIUS_M
        upright = not touching or np.abs(self.data.contact.frame[:, 2]).min() > _LEGAL_NORMAL
        return touching <= self._fingers and bool(over and upright)

    def _watch(self) -> None:
        time_s = self.time_s
        place = self._tool[:2].copy()
        if time_s >= VANISHES_S:
            self._colour[3] = 0  # MuJoCo does not draw it at all
        last_s, last_place = self._last
        self._last = (time_s, place)
        along_x, along_y = ((place - last_place) / (time_s - last_s)).tolist()
        mismatch = math.hypot(along_x, along_y - self.velocity_m_s)
        bodies = self._touching(self._target.id)
        # So light a top chatters against the fingers, but stays down while they press.
        touching = bool(bodies or self._give[0] > _PRESSED_M)
        self._judge.observe(time_s, mismatch, touching, touching and self._landed(bodies))

    def demonstrate(
        self, script: Script, demonstrator: Demonstrator, rng: np.random.Generator
    ) -> None:
        script.wait(HOLD_S)
        rest = np.zeros(3)
        drift = np.array([0, self.velocity_m_s, 0])

        def over_target(time_s: float, height_m: float) -> np.ndarray:
            return np.append(self._origin, height_m) + drift * (time_s + self.actuation_delay_s)

        caught_s, landed_s, leaves_s, stopped_s = _PLAN_S
        knots = [
            [script.tool, rest, rest],
            [over_target(caught_s, _CHASE_M), drift, rest],
            [over_target(landed_s, _LANDED_M), drift, rest],
            [over_target(leaves_s, _LANDED_M), drift, rest],
            [over_target((leaves_s + stopped_s) / 2, _LANDED_M + 0.03), rest, rest],
        ]
        path = BPoly.from_derivatives([HOLD_S, *_PLAN_S], knots)
        steps = round((stopped_s - HOLD_S) / COMMAND_PERIOD_S)
        script.follow(path(np.linspace(HOLD_S, stopped_s, steps + 1)[1:]))
        script.spare(stopped_s - caught_s - 0.1)
