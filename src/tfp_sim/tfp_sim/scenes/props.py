"""Objects that several scenes use: a push button, a cube, a mat and a lamp."""

from __future__ import annotations

from xml.etree.ElementTree import Element

import mujoco
import numpy as np
from numpy.typing import NDArray

from tfp_sim.markup import add, section
from tfp_sim.physics import NO_CONTACT, WORLD_CONTACT
from tfp_sim.scenes.meshes import add_turned
from tfp_sim.script import Script, time_to_cover_s

FINGERS = ("gripper1", "gripper2")
FINGERTIP_M = 0.0044  # beyond the tool point
CLOSED_M = 0.012  # the opening with which the fingers press things

BUTTON_TOP_M = 0.06
BUTTON_PRESSED_M = BUTTON_TOP_M + FINGERTIP_M - 0.013  # the tool's height in a firm press
_BUTTON_TRAVEL_M = 0.025
_CLOSES_M = 0.002
_OPENS_M = 0.001

CUBE_M = 0.025
GRASP_HEIGHT_M = 0.017  # of the tool, above what the cube stands on
OPEN_M = 0.058
GRASPING_M = 0.018
GRIP_S = 0.55
GRASPABLE = {"contype": 1, "conaffinity": 1, "priority": 2, "solref": (0.005, 1), "friction": 1.2}


def add_disc(
    root: Element, body: Element, name: str, radius_m: float, top_m: float, slices: int
) -> None:
    """Draw an upright cylinder that stands on its body's origin."""
    outline = [(radius_m, 0), (radius_m, top_m), (0, top_m)]
    add_turned(root, body, name, outline, slices, material="matt")


def add_mat(root: Element, name: str, radius_m: float, slices: int) -> None:
    """A movable mark on the table, which nothing collides with."""
    body = add(section(root, "worldbody"), "body", name=name, mocap=True)
    add_disc(root, body, name, radius_m, 0.001, slices)


def add_button(root: Element, radius_m: float, slices: int) -> None:
    """The movable body `button`: a housing with a sprung cap."""
    button = add(section(root, "worldbody"), "body", name="button", mocap=True)
    half_m = (BUTTON_TOP_M - _BUTTON_TRAVEL_M - 0.005) / 2
    housing = {"size": (radius_m + 0.01, radius_m + 0.01, half_m), "pos": (0, 0, half_m)}
    add(button, "geom", name="housing", type="box", **housing, **WORLD_CONTACT)
    cap = add(button, "body", name="cap", pos=(0, 0, BUTTON_TOP_M - 0.034), gravcomp=1)
    spring = {"stiffness": 200, "damping": 3, "range": (0, _BUTTON_TRAVEL_M)}
    add(cap, "joint", name="cap", type="slide", axis=(0, 0, -1), **spring)
    add(cap, "inertial", pos=(0, 0, 0), mass=0.03, diaginertia=[1e-5] * 3)
    solid = {"size": (radius_m, 0.017), "pos": (0, 0, 0.017), "condim": 1, "group": 3}
    add(cap, "geom", type="cylinder", **solid, **WORLD_CONTACT)
    add_disc(root, cap, "cap", radius_m, 0.034, slices)


class Switch:
    """The button's contact, with the hysteresis that keeps a real one from chattering."""

    def __init__(self, data: mujoco.MjData) -> None:
        self._depth = data.joint("cap").qpos
        self._closed = False

    def closed(self) -> bool:
        self._closed = bool(self._depth[0] > (_OPENS_M if self._closed else _CLOSES_M))
        return self._closed


def pressing_s(height_m: float, duration_s: float) -> float:
    """How much of a straight move between `height_m` and a firm press has the switch closed."""
    closed_m = BUTTON_TOP_M + FINGERTIP_M - _CLOSES_M - BUTTON_PRESSED_M
    return time_to_cover_s(closed_m / (height_m - BUTTON_PRESSED_M), duration_s)


def add_cube(root: Element, name: str = "cube") -> None:
    """A free body, which the fingers hold by friction alone."""
    cube = add(section(root, "worldbody"), "body", name=name)
    add(cube, "freejoint", name=name)
    # A contact is only as stiff as what it touches is massive, hence the generous inertia.
    add(cube, "inertial", pos=(0, 0, 0), mass=0.05, diaginertia=[5e-5] * 3)
    add(cube, "geom", name=name, type="box", size=[CUBE_M / 2] * 3, material="matt", **GRASPABLE)


def put_cube(
    data: mujoco.MjData, place: NDArray[np.float64], rng: np.random.Generator, name: str = "cube"
) -> None:
    """Stand the cube on the table, facing the arm's base to within a few degrees."""
    yaw = np.arctan2(place[1], place[0]) + rng.uniform(-0.15, 0.15)
    data.joint(name).qpos = (*place, CUBE_M / 2, np.cos(yaw / 2), 0, 0, np.sin(yaw / 2))


def grasp(script: Script, opening_m: float = GRASPING_M, duration_s: float = GRIP_S) -> None:
    """Close the fingers on the thing that the last move has brought them around."""
    script.grip(opening_m, duration_s)
    script.spare(duration_s + 0.3)


def release(script: Script, duration_s: float = GRIP_S) -> None:
    """Let go of the thing that the last move has set down."""
    script.grip(OPEN_M, duration_s)
    script.spare(duration_s + 0.4)


def add_lamp(root: Element) -> None:
    """The movable body `lamp`, whose geom `bulb` shows its own colour in any light."""
    add(section(root, "asset"), "material", name="glow", specular=0, emission=0.8)
    lamp = add(section(root, "worldbody"), "body", name="lamp", mocap=True)
    foot = {"size": (0.03, 0.03, 0.01), "pos": (0, 0, 0.01), "rgba": (0.2, 0.2, 0.22, 1)}
    add(lamp, "geom", type="box", **foot, **NO_CONTACT)
    bulb = {"size": (0.024, 0.024, 0.022), "pos": (0, 0, 0.042), "material": "glow"}
    add(lamp, "geom", name="bulb", type="box", **bulb, **NO_CONTACT)
