"""Water pouring: empty a jug into a cup, and put it back on the mat that it came from."""

from __future__ import annotations

import math
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tfp_sim.scenes import props, vessels
from tfp_sim.scenes.base import Scene
from tfp_sim.scenes.handling import MAT_RADIUS_M, HandlingJudge, is_lifted, mat_under, spot_on
from tfp_sim.scenes.room import View, random_colour
from tfp_sim.scenes.settings import TimingLimits
from tfp_sim.scenes.vessels import BEADS
from tfp_sim.scenes.wrist import WristView
from tfp_sim.script import Demonstrator, Script, point_down_at

TIMEOUT_S = 45.0
OWN_MAT = 0
UPRIGHT_RAD = math.radians(30)

_MATS_M = {"left_mat": (0.47, 0.13), "right_mat": (0.47, -0.13)}
_CUP_M = (0.5, 0)
_SCATTER_M = 0.015  # of the cup and each mat, along x and y
_ASKEW_RAD = 0.12  # of the handle, from pointing at the arm's base
_ON_TABLE_M = vessels.BEAD_RADIUS_M + 0.001
_START_BOX_M = ((0.38, -0.03, 0.18), (0.42, 0.03, 0.21))

# The fingers point more forwards than down, so that turning the last joint tips the jug sideways.
_LEAN_RAD = math.radians(55)
_TIPPED_RAD = 1.66
_POURING_FROM_M = (-0.035, 0.06, 0.105)  # the tool, from the cup
_HOVER_M = 0.08
_CARRY_M = 0.11
_FIRM_M = 0.01  # in a looser grip the jug slips by some degrees, which could give its mat away
_GRIP_S = 0.65
_PACE = (1.0, 1.2)


class Jug(NamedTuple):
    """One sample of the jug."""

    lift_m: float
    tilt_rad: float
    mat: int | None  # the one that it is over
    held: bool


class PouringJudge(HandlingJudge):
    """The jug is lifted once. Every bead must be in the cup before it is set down again."""

    def __init__(self, timeout_s: float = TIMEOUT_S) -> None:
        super().__init__(timeout_s)
        self._poured = 0

    def observe(
        self, time_s: float, jug: Jug, poured: int, spilled: int, tool_height_m: float
    ) -> None:
        """`poured` beads are in the cup, and `spilled` ones on the table."""
        if self._verdict:
            return
        events = self._events
        self._poured = poured
        if spilled:
            self.fail("the water was spilled")
        elif not jug.held and jug.tilt_rad > UPRIGHT_RAD:
            self.fail("the jug was dropped or knocked over")
        elif is_lifted(jug.lift_m):
            events.setdefault("lifted", time_s)
            if "put_back" in events:
                self.fail("the jug was picked up again")
            elif poured == BEADS:
                events.setdefault("poured", time_s)
        elif not jug.held:
            self._note_rest(time_s, jug.mat)
        back = "put_back" in events and poured == BEADS and not self._verdict
        if self._withdrew(time_s, back, tool_height_m):
            self._succeed("poured, put the jug back and withdrew")
        self._check_time(time_s)

    def _note_rest(self, time_s: float, mat: int | None) -> None:
        if "lifted" not in self._events or "put_back" in self._events:
            if mat != OWN_MAT:
                self.fail("the jug was pushed off its mat")
        elif "poured" not in self._events:
            self.fail("the jug was put down before all the water was poured")
        elif mat == OWN_MAT:
            self._events["put_back"] = time_s
        else:
            self.fail(f"the jug was put {'off the mats' if mat is None else 'on the wrong mat'}")

    def _unfinished(self) -> str:
        if "lifted" not in self._events:
            return "the jug was never lifted"
        if self._poured < BEADS:
            return f"{self._poured} of {BEADS} beads are in the cup"
        if "put_back" not in self._events:
            return "the jug was not put back"
        return "the arm did not withdraw"


class WaterPouring(Scene):
    """Even seeds start with the jug on the left mat, and odd seeds with it on the right.

    The mats are alike, so while the jug is over the cup nothing shows which of them it came from.
    """

    timeout_s = TIMEOUT_S
    events = ("lifted", "poured", "put_back", "withdrawn")
    timing_limits = TimingLimits(moving_s=15.0)
    view = View((0.88, 0, 0.38), (0.46, 0, 0.05), 31)
    wrist_view = WristView(target=(0.06, 0, 0.175))  # tilted to the table, since the tool leans
    _judge: PouringJudge

    def pose_at(self, position: ArrayLike) -> NDArray[np.float64]:
        """Joints that put the tool at `position`, leaning as it does to hold the jug upright."""
        return point_down_at(self.kinematics, position, self.home, _LEAN_RAD)

    def _build(self, root: Element, slices: int) -> None:
        vessels.add_jug(root, slices)
        vessels.add_cup(root, slices)
        for name in _MATS_M:
            props.add_mat(root, name, MAT_RADIUS_M, slices)

    def _arrange(self, rng: np.random.Generator) -> None:
        self._judge = PouringJudge(self.timeout_s)
        mats = np.array(list(_MATS_M.values())) + rng.uniform(-_SCATTER_M, _SCATTER_M, (2, 2))
        felt = random_colour(rng, (0.28, 0.4), (0.5, 0.8), (0.45, 0.7))
        for name, place in zip(_MATS_M, mats, strict=True):
            self._stand(name, place)
            self.model.geom(name).rgba = felt
        side = self.seed % 2
        self._mats = mats[[side, 1 - side]]
        self._cup = np.append(_CUP_M + rng.uniform(-_SCATTER_M, _SCATTER_M, 2), 0)
        self._stand("cup", self._cup[:2])
        self.model.geom("cup").rgba = random_colour(rng, (0, 1), (0, 0.1), (0.85, 1))
        place = spot_on(self._mats[OWN_MAT], rng)
        yaw = _bearing(place) + rng.uniform(-_ASKEW_RAD, _ASKEW_RAD)
        vessels.put_jug(self.model, self.data, place, yaw)
        self._first_grip = _grip(place, yaw)
        enamel = random_colour(rng, (0, 0.03), (0.8, 1), (0.8, 1))
        self.model.geom("jug").rgba = self.model.geom("handle").rgba = enamel
        self._jug = self.data.body("jug")
        self._beads = vessels.bead_positions(self.model, self.data)
        self._fingers = {self.model.body(name).id for name in props.FINGERS}
        self._start_arm(rng, _START_BOX_M, props.OPEN_M)

    def _watch(self) -> None:
        x, y, z = self._jug.xpos.tolist()
        rotation = self._jug.xmat.reshape(3, 3)
        tilt_rad = math.acos(min(max(rotation[2, 2], -1), 1))
        held = not self._fingers.isdisjoint(self._touching(self._jug.id))
        in_cup = vessels.CUP.holds(self._beads - self._cup)
        poured = 0
        if in_cup.any():  # A full jug that is lowered into the cup has not been poured.
            in_jug = vessels.JUG.holds((self._beads - self._jug.xpos) @ rotation)
            poured = int(np.count_nonzero(in_cup & ~in_jug))
        spilled = np.count_nonzero((self._beads[:, 2] < _ON_TABLE_M) & ~in_cup)
        jug = Jug(z, tilt_rad, mat_under(x, y, self._mats), held)
        self._judge.observe(self.time_s, jug, poured, int(spilled), float(self._tool[2]))

    def demonstrate(
        self, script: Script, demonstrator: Demonstrator, rng: np.random.Generator
    ) -> None:
        script.lean_rad = _LEAN_RAD
        pace = rng.uniform(*_PACE)
        above = self.pose_at(np.append(self._first_grip[:2], _HOVER_M))
        above[self.arm.dof :] = props.OPEN_M
        script.wait(rng.uniform(*demonstrator.lead_in_s))
        script.move(above, 1.0 * pace, demonstrator.pause_s(rng))
        script.move_straight(self._first_grip, 0.55 * pace)
        props.grasp(script, _FIRM_M, _GRIP_S)
        script.hop(self._cup + _POURING_FROM_M, _CARRY_M, 1.3 * pace)
        script.wait(demonstrator.pause_s(rng))

        upright = script.commands[-1]
        tipped = upright.copy()
        tipped[self.arm.dof - 1] += _TIPPED_RAD
        script.move(tipped, 1.6 * pace)
        script.wait(0.3 * pace)
        script.move(upright, 1.6 * pace)

        mat = self._mats[OWN_MAT]
        script.hop(_grip(mat, _bearing(mat)), _CARRY_M, 1.3 * pace)
        props.release(script, _GRIP_S)
        away = np.mean(_START_BOX_M, axis=0)
        script.hop(away, away[2], 1.2 * pace)


def _bearing(place: NDArray[np.float64]) -> float:
    return math.atan2(place[1], place[0])


def _grip(place: NDArray[np.float64], yaw: float) -> NDArray[np.float64]:
    """Where the tool takes a jug that stands at `place`."""
    along_m, _, height_m = vessels.GRIP_M
    return np.append(place + along_m * np.array([np.cos(yaw), np.sin(yaw)]), height_m)
