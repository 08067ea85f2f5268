"""Object swapping: exchange two cubes by way of a spare mat, then withdraw."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from tfp_sim.scenes import props
from tfp_sim.scenes.base import Scene
from tfp_sim.scenes.handling import MAT_RADIUS_M, HandlingJudge, is_lifted, mat_under, spot_on
from tfp_sim.scenes.room import View, random_colour
from tfp_sim.scenes.settings import TimingLimits
from tfp_sim.script import Demonstrator, Script

TIMEOUT_S = 60.0
SPARE = 2  # the free mat's index. Mats 0 and 1 are those on which cubes 0 and 1 start.
MOVES = 3

_HUES = {"red_cube": (0, 0.03), "green_cube": (0.28, 0.36)}
_MATS_M = {"left_mat": (0.33, 0.08), "right_mat": (0.33, -0.08), "spare_mat": (0.41, 0)}
_SCATTER_M = 0.015  # of each mat, along x and y
_START_BOX_M = ((0.29, -0.03, 0.18), (0.33, 0.03, 0.21))

# The demonstrator's places, and the range of its pace, which keeps the clock from counting.
_CARRY_M = 0.06
_HOVER_M = 0.075
_BETWEEN_MOVES_M = (0.35, 0, 0.085)
_PACE = (0.95, 1.2)


def plan(first: int) -> list[tuple[int, int]]:
    """Each move's cube and the mat that it goes to, when cube `first` is moved first."""
    second = 1 - first
    return [(first, SPARE), (second, first), (first, second)]


class Cube(NamedTuple):
    """One sample of a cube."""

    lift_m: float
    mat: int | None  # the one that it is over
    held: bool


class SwappingJudge(HandlingJudge):
    """Either cube may go first. That settles the other two moves, and no more are allowed."""

    def __init__(self, timeout_s: float = TIMEOUT_S) -> None:
        super().__init__(timeout_s)
        self._plan: list[tuple[int, int]] = []
        self._moves = 0
        self._mats = [0, 1]  # where each cube was last put
        self._carried: int | None = None

    def observe(self, time_s: float, cubes: Sequence[Cube], tool_height_m: float) -> None:
        for index, cube in enumerate(cubes):
            if self._verdict:
                return
            if is_lifted(cube.lift_m):
                self._note_lift(index)
            elif not cube.held:
                self._note_rest(time_s, index, cube.mat)
        if self._withdrew(time_s, self._moves == MOVES and not self._verdict, tool_height_m):
            self._succeed("swapped the cubes and withdrew")
        self._check_time(time_s)

    def _note_lift(self, index: int) -> None:
        self._plan = self._plan or plan(index)
        if self._moves == MOVES:
            self.fail("a cube was picked up after the swap")
        elif index != self._plan[self._moves][0]:
            self.fail(f"the wrong cube was picked up for move {self._moves + 1}")
        self._carried = index

    def _note_rest(self, time_s: float, index: int, mat: int | None) -> None:
        if index != self._carried:
            if mat != self._mats[index]:
                self.fail("a cube was pushed off its mat")
        elif mat == self._plan[self._moves][1]:
            self._carried = None
            self._mats[index] = mat
            self._moves += 1
            self._events[f"move_{self._moves}"] = time_s
        else:
            where = "off the mats" if mat is None else "on the wrong mat"
            self.fail(f"move {self._moves + 1} left the cube {where}")

    def _unfinished(self) -> str:
        if self._moves == MOVES:
            return "the arm did not withdraw"
        return f"{self._moves} of {MOVES} moves were made"


class ObjectSwapping(Scene):
    """Even seeds start with the red cube on the left, and odd seeds with it on the right.

    So the scene after the first move is another seed's after the second, and the scene at the end
    is that seed's at the start. The demonstrator's pose does not tell them apart either.
    """

    timeout_s = TIMEOUT_S
    events = ("move_1", "move_2", "move_3", "withdrawn")
    timing_limits = TimingLimits(moving_s=18.0)
    view = View((0.72, 0, 0.36), (0.355, 0, 0.04), 30)
    _judge: SwappingJudge

    def _build(self, root: Element, slices: int) -> None:
        for name in _HUES:
            props.add_cube(root, name)
        for name in _MATS_M:
            props.add_mat(root, name, MAT_RADIUS_M, slices)

    def _arrange(self, rng: np.random.Generator) -> None:
        self._judge = SwappingJudge(self.timeout_s)
        mats = np.array(list(_MATS_M.values())) + rng.uniform(-_SCATTER_M, _SCATTER_M, (3, 2))
        felt = random_colour(rng, (0.55, 0.65), (0.5, 0.8), (0.6, 0.85))
        for name, place in zip(_MATS_M, mats, strict=True):
            self._stand(name, place)
            self.model.geom(name).rgba = felt
        side = self.seed % 2
        self._mats = mats[[side, 1 - side, SPARE]]
        self._first_places = [spot_on(mat, rng) for mat in self._mats[:SPARE]]
        for (name, hue), place in zip(_HUES.items(), self._first_places, strict=True):
            props.put_cube(self.data, place, rng, name)
            self.model.geom(name).rgba = random_colour(rng, hue, (0.8, 1), (0.8, 1))
        self._cubes = [self.data.body(name) for name in _HUES]
        self._fingers = {self.model.body(name).id for name in props.FINGERS}
        self._start_arm(rng, _START_BOX_M, props.OPEN_M)

    def _watch(self) -> None:
        cubes = []
        for cube in self._cubes:
            x, y, z = cube.xpos.tolist()
            held = not self._fingers.isdisjoint(self._touching(cube.id))
            cubes.append(Cube(z - props.CUBE_M / 2, mat_under(x, y, self._mats), held))
        self._judge.observe(self.time_s, cubes, float(self._tool[2]))

    def demonstrate(
        self, script: Script, demonstrator: Demonstrator, rng: np.random.Generator
    ) -> None:
        places = list(self._first_places)
        pace = rng.uniform(*_PACE)
        above = self.pose_at(np.append(places[0], _HOVER_M))
        above[self.arm.dof :] = props.OPEN_M
        script.wait(rng.uniform(*demonstrator.lead_in_s))
        script.move(above, 0.9 * pace, demonstrator.pause_s(rng))
        script.move_straight(np.append(places[0], props.GRASP_HEIGHT_M), 0.55 * pace)
        for move, (cube, mat) in enumerate(plan(first=0)):
            if move:
                height_m = _BETWEEN_MOVES_M[2]
                script.hop(np.array(_BETWEEN_MOVES_M), height_m, 0.75 * pace)
                script.wait(demonstrator.pause_s(rng))
                script.hop(np.append(places[cube], props.GRASP_HEIGHT_M), height_m, 0.9 * pace)
            props.grasp(script)
            places[cube] = spot_on(self._mats[mat], rng)
            script.hop(np.append(places[cube], props.GRASP_HEIGHT_M), _CARRY_M, 1.2 * pace)
            props.release(script)
        away = np.mean(_START_BOX_M, axis=0)
        script.hop(away, away[2], 1.2 * pace)
