"""Counting pick-and-place: carry a cube to the other mat three times, then withdraw."""

from __future__ import annotations

from xml.etree.ElementTree import Element

import numpy as np

from tfp_sim.scenes import props
from tfp_sim.scenes.base import Scene
from tfp_sim.scenes.handling import MAT_RADIUS_M, HandlingJudge, is_lifted, mat_under, spot_on
from tfp_sim.scenes.room import View, random_colour
from tfp_sim.scenes.settings import TimingLimits
from tfp_sim.script import Demonstrator, Script

MOVES = 3
TIMEOUT_S = 30.0

_MATS = ("first_mat", "second_mat")
_MAT_AREAS_M = (((0.32, -0.1), (0.39, -0.06)), ((0.32, 0.06), (0.39, 0.1)))
_START_BOX_M = ((0.26, -0.06, 0.17), (0.32, 0.04, 0.22))

# The demonstrator's heights, and the range of its pace, which keeps the clock from counting.
_CARRY_M = 0.06
_HOVER_M = 0.075
_AWAY_M = 0.2
_PACE = (0.9, 1.2)


class CountingJudge(HandlingJudge):
    """A move counts when a cube that was lifted lies on the other mat, and is let go."""

    def __init__(self, timeout_s: float = TIMEOUT_S) -> None:
        super().__init__(timeout_s)
        self._moves = 0
        self._carried = False

    def observe(
        self, time_s: float, lift_m: float, mat: int | None, held: bool, tool_height_m: float
    ) -> None:
        """`mat` is the index of the one that the cube is over. It starts on the first."""
        if self._verdict:
            return
        if is_lifted(lift_m):
            self._carried = True
            if self._moves == MOVES:
                self.fail(f"the cube was picked up more than {MOVES} times")
        elif self._carried and not held:
            self._carried = False
            if mat == (self._moves + 1) % 2:
                self._moves += 1
                self._events[f"move_{self._moves}"] = time_s
            else:
                self.fail("the cube was not put on the other mat")
        if self._withdrew(time_s, self._moves == MOVES and mat == MOVES % 2, tool_height_m):
            self._succeed(f"moved {MOVES} times and withdrew")
        self._check_time(time_s)

    def _unfinished(self) -> str:
        if self._moves == MOVES:
            return "the arm did not withdraw"
        return f"{self._moves} of {MOVES} moves were made"


class CountingPickAndPlace(Scene):
    """The scene after the third move looks like the scene after the first."""

    timeout_s = TIMEOUT_S
    events = ("move_1", "move_2", "move_3", "withdrawn")
    timing_limits = TimingLimits(moving_s=17.4)
    view = View((0.7, 0, 0.34), (0.355, 0, 0.04), 30)
    _judge: CountingJudge

    def _build(self, root: Element, slices: int) -> None:
        props.add_cube(root)
        for name in _MATS:
            props.add_mat(root, name, MAT_RADIUS_M, slices)

    def _arrange(self, rng: np.random.Generator) -> None:
        self._judge = CountingJudge(self.timeout_s)
        self._mats = np.array([rng.uniform(*area) for area in _MAT_AREAS_M])
        felt = random_colour(rng, (0.55, 0.65), (0.5, 0.8), (0.6, 0.85))
        for name, place in zip(_MATS, self._mats, strict=True):
            self._stand(name, place)
            self.model.geom(name).rgba = felt
        self._first_place = spot_on(self._mats[0], rng)
        props.put_cube(self.data, self._first_place, rng)
        self.model.geom("cube").rgba = random_colour(rng, (0, 0.03), (0.8, 1), (0.8, 1))
        self._cube = self.data.body("cube")
        self._fingers = {self.model.body(name).id for name in props.FINGERS}
        self._start_arm(rng, _START_BOX_M, props.CLOSED_M)

    def _watch(self) -> None:
        x, y, z = self._cube.xpos.tolist()
        mat = mat_under(x, y, self._mats)
        held = not self._fingers.isdisjoint(self._touching(self._cube.id))
        self._judge.observe(self.time_s, z - props.CUBE_M / 2, mat, held, float(self._tool[2]))

    def demonstrate(
        self, script: Script, demonstrator: Demonstrator, rng: np.random.Generator
    ) -> None:
        place = self._first_place
        pace = rng.uniform(*_PACE)
        above = self.pose_at(np.append(place, _HOVER_M))
        above[self.arm.dof :] = props.OPEN_M
        script.wait(rng.uniform(*demonstrator.lead_in_s))
        script.move(above, 1.2 * pace, demonstrator.pause_s(rng))
        for move in range(1, MOVES + 1):
            script.wait(demonstrator.pause_s(rng))
            script.move_straight(np.append(place, props.GRASP_HEIGHT_M), 0.6 * pace)
            props.grasp(script)
            place = spot_on(self._mats[move % 2], rng)
            script.hop(np.append(place, props.GRASP_HEIGHT_M), _CARRY_M, 1.3 * pace)
            props.release(script)
            script.move_straight(np.append(place, _HOVER_M), 0.6 * pace)
        script.move_straight(np.append(place, _AWAY_M), 0.9 * pace)
