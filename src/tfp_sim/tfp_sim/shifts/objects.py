"""Objects that were moved or left on the table. They are only drawn, so nothing hits them."""

from __future__ import annotations

from typing import NamedTuple

import mujoco
import numpy as np
from numpy.typing import ArrayLike, NDArray

from tfp_sim.rendering import Look
from tfp_sim.scenes import Scene
from tfp_sim.scenes.room import random_colour
from tfp_sim.scenes.wrist import TOOL_SITE
from tfp_sim.shifts.light import drawn_geoms

Points = NDArray[np.float64]  # (N, 2), on the table

CLUTTER_COUNT = 5
CLUTTER_SPREAD_M = 0.2  # either way from where the fixed camera looks

_GRID_M = 0.015
_CLEAR_M = 0.02  # between grid points, which leaves about a centimetre between objects
_MAPPED_M = 0.39  # either way from there
_DETOUR_M = 0.06
_OVERHEAD_M = 0.12  # what is higher leaves the table free
_RADII_M = (0.02, 0.04)
_HEIGHTS_M = (0.03, 0.11)
_KINDS = (
    mujoco.mjtGeom.mjGEOM_BOX,
    mujoco.mjtGeom.mjGEOM_CYLINDER,
    mujoco.mjtGeom.mjGEOM_ELLIPSOID,
)


class Shape(NamedTuple):
    """Something to draw that the model does not have."""

    kind: mujoco.mjtGeom
    half_sizes: ArrayLike
    centre: ArrayLike
    axes: NDArray[np.float64]  # (3, 3), as columns
    rgba: ArrayLike

    def add_to(self, drawing: mujoco.MjvScene) -> None:
        geom = drawing.geoms[drawing.ngeom]
        sizes, centre = np.array(self.half_sizes, float), np.array(self.centre, float)
        rgba = np.array(self.rgba, np.float32)
        mujoco.mjv_initGeom(geom, self.kind, sizes, centre, self.axes.flatten(), rgba)
        geom.objtype = mujoco.mjtObj.mjOBJ_UNKNOWN
        drawing.ngeom += 1


def turned(yaw: float) -> NDArray[np.float64]:
    cosine, sine = np.cos(yaw), np.sin(yaw)
    return np.array([[cosine, -sine, 0], [sine, cosine, 0], [0, 0, 1]])


class Table:
    """Where things stand in a scene, found by looking up from a grid of points on its table."""

    def __init__(self, scene: Scene) -> None:
        model = scene.model
        self.middle = np.array(scene.view.target[:2], float)
        steps = np.arange(-_MAPPED_M, _MAPPED_M + _GRID_M / 2, _GRID_M)
        grid = self.middle + np.stack(np.meshgrid(steps, steps), -1).reshape(-1, 2)
        bodies = np.full(len(grid), -1)
        up = np.array([0.0, 0.0, 1.0])
        visible = mujoco.MjvOption().geomgroup
        hit = np.zeros(1, np.int32)
        for index, start in enumerate(np.column_stack([grid, np.full(len(grid), 1e-4)])):
            if (
                0
                <= mujoco.mj_ray(model, scene.data, start, up, visible, True, -1, hit)
                < _OVERHEAD_M
            ):
                bodies[index] = model.geom_bodyid[hit[0]]
        self.taken = grid[bodies >= 0]
        self._bodies = bodies[bodies >= 0]

        arm = model.body_rootid[model.site(TOOL_SITE).bodyid[0]]
        spare = [model.body(name).id for name in scene.spare_bodies]
        used = (model.body_rootid[self._bodies] != arm) & ~np.isin(self._bodies, spare)
        self.work = self.middle  # or where the task's object nearest to it stands
        if used.any():
            nearest = np.linalg.norm(self.taken[used] - self.middle, axis=1).argmin()
            self.work = self.taken[self._bodies == self._bodies[used][nearest]].mean(0)

    def lift(self, body: int) -> Points:
        """Free the points that a body covers, and return them."""
        its = self._bodies == body
        outline = self.taken[its]
        self.taken, self._bodies = self.taken[~its], self._bodies[~its]
        return outline

    def _slide(
        self, outline: Points, start: NDArray[np.float64], bearing: float
    ) -> NDArray[np.float64]:
        """Where an outline that slides away from `start` is first clear of all else."""
        place = np.array(start, float)
        step = _GRID_M / 3 * turned(bearing)[:2, 0]
        gaps = (self.taken @ (1, 1j))[:, None] - outline @ (1, 1j)
        while (abs(gaps - complex(*place)) < _CLEAR_M).any():
            place += step
        return place

    def put(
        self, outline: Points, start: NDArray[np.float64], bearing: float
    ) -> NDArray[np.float64]:
        """Take the free place next to `start`, on the side of `bearing` if there is room."""
        bearings = bearing + np.linspace(0, 2 * np.pi, 3, endpoint=False)
        places = np.array([self._slide(outline, start, bearing) for bearing in bearings])
        # A side on which something else stands, such as the arm, gives way to the next.
        distances = np.linalg.norm(places - start, axis=1)
        place: NDArray[np.float64] = places[np.argmax(distances < distances.min() + _DETOUR_M)]
        self.taken = np.vstack([self.taken, outline + place])
        self._bodies = np.append(self._bodies, np.full(len(outline), -1))
        return place


def _oddment(table: Table, rng: np.random.Generator, beside_work: bool) -> Shape:
    """A box, a can or a ball, of any colour."""
    kind = _KINDS[rng.integers(len(_KINDS))]
    radius, half_height = rng.uniform(*_RADII_M), rng.uniform(*_HEIGHTS_M) / 2
    ring = np.exp(2j * np.pi * np.arange(12) / 12)
    outline = radius * np.column_stack([ring.real, ring.imag])
    outline = np.vstack([outline, outline / 2])
    anywhere = table.middle + rng.uniform(-CLUTTER_SPREAD_M, CLUTTER_SPREAD_M, 2)
    place = table.put(outline, table.work if beside_work else anywhere, rng.uniform(0, 2 * np.pi))
    sizes = {
        mujoco.mjtGeom.mjGEOM_BOX: (0.8 * radius, 0.6 * radius, half_height),
        mujoco.mjtGeom.mjGEOM_CYLINDER: (radius, half_height, 0),
        mujoco.mjtGeom.mjGEOM_ELLIPSOID: (radius, radius, half_height),
    }[kind]
    colour = random_colour(rng, (0, 1), (0, 1), (0.3, 1))
    return Shape(kind, sizes, (*place, half_height), turned(rng.uniform(0, np.pi)), colour)


class Clutter(Look):
    """Strange objects on the free parts of the table, one of them next to the task's own."""

    def __init__(self, scene: Scene, rng: np.random.Generator) -> None:
        table = Table(scene)
        self.shapes = [_oddment(table, rng, index == 0) for index in range(CLUTTER_COUNT)]

    def stage(self, drawing: mujoco.MjvScene, camera: str) -> None:
        for shape in self.shapes:
            shape.add_to(drawing)


class Neighbour(Look):
    """One of the scene's `spare_bodies`, or else a strange object, stands next to the task's."""

    def __init__(self, scene: Scene, rng: np.random.Generator) -> None:
        table = Table(scene)
        self._geoms: set[int] = set()
        self._stranger = None
        if not scene.spare_bodies:
            self._stranger = _oddment(table, rng, beside_work=True)
            return
        body = scene.data.body(scene.spare_bodies[rng.integers(len(scene.spare_bodies))])
        origin = body.xpos[:2]
        outline = table.lift(body.id) - origin
        if not len(outline):  # it stood beyond the mapped part of the table
            outline = np.zeros((1, 2))
        x, y = origin - table.work
        new_side = np.arctan2(y, x) + rng.uniform(0.5 * np.pi, 1.5 * np.pi)
        self.move = np.append(table.put(outline, table.work, new_side) - origin, 0)
        self._geoms = set(np.flatnonzero(scene.model.geom_bodyid == body.id).tolist())

    def stage(self, drawing: mujoco.MjvScene, camera: str) -> None:
        if self._stranger is not None:
            self._stranger.add_to(drawing)
        for geom in drawn_geoms(drawing):
            if geom.objid in self._geoms:
                geom.pos += self.move
