"""Delayed Passage: go through a window 6 to 9 s after a brief cue (appendix D.1)."""

from __future__ import annotations

from xml.etree.ElementTree import Element

import numpy as np

from tfp_sim.markup import add, section
from tfp_sim.physics import WORLD_CONTACT
from tfp_sim.scenes import props
from tfp_sim.scenes.base import Scene
from tfp_sim.scenes.judge import Judge
from tfp_sim.scenes.room import View, random_colour
from tfp_sim.scenes.settings import TimingLimits
from tfp_sim.script import Demonstrator, Script

CUE_S = 0.6
CUE_ONSET_S = (0.5, 5.0)
ALLOWED_S = (6.0, 9.0)  # after the cue's onset
TIMEOUT_S = 22.0

# The wall runs along x at y = 0, and the tool goes toward +y.
WINDOW_WIDTH_M = 0.1
WALL_HEIGHT_M = 0.08
ZONE_M = 0.03  # the tool is in the window while this near to the wall's plane
GOAL_RADIUS_M = 0.035

_WINDOW_X_M = (0.3, 0.4)
_GOAL_AREA_M = ((0.29, 0.13), (0.41, 0.17))
_LAMP_AREA_M = ((0.48, -0.15), (0.5, -0.12))
_START_BOX_M = ((0.28, -0.2, 0.1), (0.38, -0.14, 0.15))
_DARK = (0.1, 0.14, 0.1, 1)
_LIT = (0.2, 1, 0.3, 1)

# The demonstrator's height, its distance from the wall on either side, and its durations.
_HEIGHT_M = 0.05
_BESIDE_M = 0.09
_LINE_UP_S = 1.3
_CROSS_S = 1.2
_FINISH_S = 0.8


class PassageJudge(Judge):
    """The whole crossing, from entering the window to clearing it, must be in the allowed time."""

    def __init__(
        self, cue_s: float, timeout_s: float = TIMEOUT_S, bounds_s: tuple[float, float] = ALLOWED_S
    ) -> None:
        super().__init__(timeout_s, wait=("cue", "entered"))
        self._cue_s = cue_s
        self._bounds_s = bounds_s

    def observe(
        self, time_s: float, past_wall_m: float, lined_up: bool, at_goal: bool, collided: bool
    ) -> None:
        """`lined_up` says that the tool is between the window's sides and below its top."""
        if self._verdict:
            return
        events = self._events
        age_s = round(time_s - self._cue_s, 9)
        if age_s >= 0:
            events["cue"] = self._cue_s
        if age_s >= CUE_S:
            events["cue_off"] = self._cue_s + CUE_S
        if past_wall_m > -ZONE_M and "entered" not in events:
            events["entered"] = time_s
            self._require_length("wait", self._bounds_s)
        if collided:
            self.fail("the arm collided")
        elif abs(past_wall_m) < ZONE_M and not lined_up:
            self.fail("the tool went over or around the wall")
        elif age_s > self._bounds_s[1] and "entered" not in events:
            self._lost = "the wait was too long"
        elif age_s > self._bounds_s[1] and past_wall_m < ZONE_M:
            self.fail("the window was not cleared in time")
        elif past_wall_m >= ZONE_M:
            events.setdefault("cleared", time_s)
            if at_goal:
                events["goal"] = time_s
                self._succeed("crossed in time and reached the goal")
        self._check_time(time_s)

    def _unfinished(self) -> str:
        return f"the tool never reached the {'goal' if 'entered' in self._events else 'window'}"


class DelayedPassage(Scene):
    """After the lamp goes out, nothing shows that it was lit, or that the way is open."""

    timeout_s = TIMEOUT_S
    events = ("cue", "cue_off", "entered", "cleared", "goal")
    holds_s = (sum(ALLOWED_S) / 2,)
    hold_tolerance_s = (ALLOWED_S[1] - ALLOWED_S[0]) / 2
    timing_limits = TimingLimits(shortest_holds_s=(3.0,), finest_tolerance_s=0.2, moving_s=6.4)
    eventful = True
    view = View((0.68, 0, 0.56), (0.37, 0, 0.03), 32)
    _judge: PassageJudge

    def _build(self, root: Element, slices: int) -> None:
        wall = add(section(root, "worldbody"), "body", name="wall", mocap=True)
        size = (0.05, 0.01, WALL_HEIGHT_M / 2)
        for name, side in (("near_wall", 1), ("far_wall", -1)):
            place = (side * (WINDOW_WIDTH_M / 2 + size[0]), 0, size[2])
            add(wall, "geom", name=name, type="box", size=size, pos=place, **WORLD_CONTACT)
        props.add_mat(root, "goal", GOAL_RADIUS_M, slices)
        props.add_lamp(root)

    def _arrange(self, rng: np.random.Generator) -> None:
        self.cue_s = round(float(rng.uniform(*CUE_ONSET_S)), 2)
        self._judge = PassageJudge(self.cue_s, self.timeout_s, self.hold_bounds_s())
        self._window_x = float(rng.uniform(*_WINDOW_X_M))
        self._goal = rng.uniform(*_GOAL_AREA_M)
        self._stand("wall", np.array([self._window_x, 0]))
        self._stand("goal", self._goal)
        self._stand("lamp", rng.uniform(*_LAMP_AREA_M))
        paint = random_colour(rng, (0.55, 0.68), (0.6, 0.9), (0.6, 0.9))
        self.model.geom("near_wall").rgba = self.model.geom("far_wall").rgba = paint
        self.model.geom("goal").rgba = random_colour(rng, (0.9, 0.98), (0.75, 1), (0.7, 0.9))
        self._bulb = self.model.geom("bulb").rgba
        self._bulb[:] = _DARK
        self._start_arm(rng, _START_BOX_M, props.CLOSED_M)

    def _watch(self) -> None:
        time_s = self.time_s
        self._bulb[:] = _LIT if 0 <= round(time_s - self.cue_s, 9) < CUE_S else _DARK
        x, y, z = self._tool.tolist()
        low = z < WALL_HEIGHT_M
        lined_up = low and abs(x - self._window_x) < WINDOW_WIDTH_M / 2
        at_goal = low and y > 0 and np.hypot(*(self._goal - (x, y))) < GOAL_RADIUS_M
        self._judge.observe(time_s, y, lined_up, bool(at_goal), self.data.ncon > 0)

    def demonstrate(
        self, script: Script, demonstrator: Demonstrator, rng: np.random.Generator
    ) -> None:
        before = np.array([self._window_x, -_BESIDE_M, _HEIGHT_M])
        after = np.array([self._window_x, _BESIDE_M, _HEIGHT_M])
        script.wait(rng.uniform(*demonstrator.lead_in_s))
        script.move(self.pose_at(before), _LINE_UP_S, demonstrator.pause_s(rng))
        due_s = self.cue_s + self.holds_s[0] + demonstrator.hold_error_s(rng)
        midway_s = due_s - self.actuation_delay_s
        script.wait(midway_s - _CROSS_S / 2 - script.time_s)
        script.move_straight(after, _CROSS_S)
        script.move_straight(np.append(self._goal, _HEIGHT_M), _FINISH_S)
