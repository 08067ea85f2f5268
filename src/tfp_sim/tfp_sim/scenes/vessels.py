"""A jug, a cup, and the beads that stand for water."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any
from xml.etree.ElementTree import Element

import mujoco
import numpy as np
from numpy.typing import NDArray

from tfp_sim.markup import add, section
from tfp_sim.physics import WORLD_CONTACT
from tfp_sim.scenes.meshes import add_turned
from tfp_sim.scenes.props import GRASPABLE

BEADS = 10
BEAD_RADIUS_M = 0.005
GRIP_M = (-0.058, 0.0, 0.028)  # where the fingers take the handle, in the jug's frame

_WALLS = 10
_WALL_M = 0.003
_HANDLE = {"size": (0.02, 0.0125, 0.013), "pos": (-0.057, 0, 0.023)}
_JUG_KG = 0.04
_SLIDES = {**GRASPABLE, "friction": 0.4}  # so that a nudge moves the jug, and does not tip it
# The jug hangs off-centre, and under MuJoCo's usual soft friction it would creep round in the grip.
_RUBBER = {**GRASPABLE, "condim": 4, "friction": (1.2, 0.005), "solimp": (0.999, 0.9999, 0.001)}
_BEAD_KG = 0.002
_BEAD_DRAG_PER_S = 3.0  # stills the sloshing, as viscosity would
_BEAD_CONTACT = {"contype": 1, "conaffinity": 1, "priority": 3, "solref": (0.005, 1), "condim": 1}


@dataclass(frozen=True)
class Hollow:
    """The inside of a round vessel that stands on its body's origin."""

    floor_radius_m: float
    rim_radius_m: float
    floor_m: float
    rim_m: float

    def holds(self, points: NDArray[np.float64]) -> NDArray[np.bool_]:
        """Which of `points` (N, 3), in the vessel's frame, are inside."""
        x, y, z = points.T
        radius_m = np.interp(
            z, (self.floor_m, self.rim_m), (self.floor_radius_m, self.rim_radius_m)
        )
        return (z > self.floor_m) & (z < self.rim_m) & (np.hypot(x, y) < radius_m)


JUG = Hollow(0.016, 0.036, 0.005, 0.036)
CUP = Hollow(0.044, 0.044, 0.001, 0.04)


def _add_walls(
    root: Element, body: Element, name: str, hollow: Hollow, slices: int, contact: dict[str, Any]
) -> None:
    """Draw a vessel round. MuJoCo collides only convex shapes, so unseen boxes are its wall."""
    floor = np.array([hollow.floor_radius_m, hollow.floor_m])
    rim = np.array([hollow.rim_radius_m, hollow.rim_m])
    outside = [(0, 0), (floor[0] + _WALL_M, 0), (rim[0] + _WALL_M, rim[1])]
    outline = [*outside, tuple(rim), tuple(floor), (0, floor[1])]
    add_turned(root, body, name, outline, slices, material="matt")
    flare = math.atan2(*(rim - floor))
    radius_m, height_m = (floor + rim + _WALL_M * np.array([np.cos(flare), -np.sin(flare)])) / 2
    size = (_WALL_M / 2, rim[0] * math.tan(math.pi / _WALLS), math.dist(floor, rim) / 2)
    for turn in np.linspace(0, 2 * np.pi, _WALLS, endpoint=False):
        centre = (radius_m * np.cos(turn), radius_m * np.sin(turn), height_m)
        place = {"pos": centre, "euler": (0, flare, turn)}
        add(body, "geom", type="box", size=size, **place, group=3, **contact)


def add_cup(root: Element, slices: int) -> None:
    """The movable body `cup`, which cannot be knocked over. Its floor is the table."""
    cup = add(section(root, "worldbody"), "body", name="cup", mocap=True)
    _add_walls(root, cup, "cup", CUP, slices, WORLD_CONTACT)


def add_jug(root: Element, slices: int) -> None:
    """The free body `jug`, whose handle points along its -x, and its beads."""
    world = section(root, "worldbody")
    jug = add(world, "body", name="jug")
    add(jug, "freejoint", name="jug")
    add(jug, "inertial", pos=(-0.004, 0, 0.01), mass=_JUG_KG, diaginertia=[5e-5] * 3)
    _add_walls(root, jug, "jug", JUG, slices, _SLIDES)
    half_m = (JUG.floor_radius_m + 0.001, JUG.floor_radius_m + 0.001, JUG.floor_m / 2)
    add(jug, "geom", type="box", size=half_m, pos=(0, 0, half_m[2]), group=3, **_SLIDES)
    add(jug, "geom", name="handle", type="box", material="matt", **_HANDLE, **_RUBBER)
    for index in range(BEADS):
        # Without friction a bead never turns, so three slides do for it, at a third of the cost.
        bead = add(world, "body", name=f"bead{index}")
        for axis in np.eye(3):
            add(bead, "joint", type="slide", axis=axis, damping=_BEAD_KG * _BEAD_DRAG_PER_S)
        look = {"size": BEAD_RADIUS_M, "rgba": (0.1, 0.55, 1, 1), "material": "matt"}
        add(bead, "geom", type="sphere", mass=_BEAD_KG, **look, **_BEAD_CONTACT)


def bead_positions(model: mujoco.MjModel, data: mujoco.MjData) -> NDArray[np.float64]:
    """A view (BEADS, 3) that follows the simulation, and moves the beads if it is written to."""
    first = model.jnt_qposadr[model.body("bead0").jntadr[0]]
    return data.qpos[first : first + 3 * BEADS].reshape(BEADS, 3)


def put_jug(
    model: mujoco.MjModel, data: mujoco.MjData, place: NDArray[np.float64], yaw: float
) -> None:
    """Stand the jug on the table, with its beads in two layers."""
    data.joint("jug").qpos = (*place, 0, np.cos(yaw / 2), 0, 0, np.sin(yaw / 2))
    ring = 2.05 * np.exp(1j * np.pi / 3 * np.arange(6))
    upper = 1.2 * np.exp(1j * np.pi / 6 * np.array([1, 5, 9]))
    across = np.array([0, *ring, *upper])
    heights = np.repeat([1, 2.65], [1 + len(ring), len(upper)])
    packed = BEAD_RADIUS_M * np.column_stack([across.real, across.imag, heights])
    bead_positions(model, data)[:] = packed + np.append(place, JUG.floor_m)
