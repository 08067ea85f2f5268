"""The shapes and masses of a URDF's links, as MJCF."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any
from xml.etree.ElementTree import Element

import mujoco
import numpy as np
from numpy.typing import NDArray

from tfp_sim.markup import add
from tfp_sim.physics import ARM_CONTACT, NO_CONTACT

_ROD_RADIUS_M = 0.012
_GREY = (0.8, 0.81, 0.83, 1.0)
_HIDDEN_GROUP = 3


def add_shapes(robot: Element, link: Element, body: Element, solid: bool) -> bool:
    """Add the link's boxes, cylinders and spheres to `body`. Returns whether it has any.

    Where only its visual or only its collision shapes are simple, those serve as both.
    """
    visual = _simple_shapes(robot, link, "visual")
    collision = _simple_shapes(robot, link, "collision")
    contact = ARM_CONTACT if solid else NO_CONTACT
    if visual and collision:
        for shape in visual:
            add(body, "geom", density=0, **shape, **NO_CONTACT)
        for shape in collision:
            add(body, "geom", group=_HIDDEN_GROUP, **shape, **contact)
    else:
        for shape in visual or collision:
            add(body, "geom", **shape, **contact)
    return bool(visual or collision)


def add_rods(body: Element, ends: Sequence[Sequence[float]], solid: bool) -> None:
    """Stand in for missing shapes with a rod from the link's origin to each of `ends`."""
    for end in ends:
        length_m = float(np.linalg.norm(end))
        if length_m > 2 * _ROD_RADIUS_M:
            # The round tip stops at `end`, so that a tool touches where its kinematics say.
            centre = np.multiply(end, 1 - _ROD_RADIUS_M / length_m)
            rod = {"type": "capsule", "size": _ROD_RADIUS_M, "fromto": (0, 0, 0, *centre)}
            add(body, "geom", rgba=_GREY, **rod, **(ARM_CONTACT if solid else NO_CONTACT))


def _rotation(rpy: NDArray[np.float64]) -> NDArray[np.float64]:
    """By MuJoCo, since SciPy would add a third of a second to the start of every driver."""
    quaternion, matrix = np.empty(4), np.empty(9)
    mujoco.mju_euler2Quat(quaternion, rpy, "XYZ")
    mujoco.mju_quat2Mat(matrix, quaternion)
    return matrix.reshape(3, 3)


def add_inertial(link: Element, body: Element) -> None:
    """Add the link's mass. If it states no usable one, MuJoCo weighs the shapes."""
    [mass] = numbers(link, "inertial/mass", "value", (0,))
    xx, xy, xz, yy, yz, zz = (
        numbers(link, "inertial/inertia", f"i{axes}", (0,))[0]
        for axes in ("xx", "xy", "xz", "yy", "yz", "zz")
    )
    turn = _rotation(numbers(link, "inertial/origin", "rpy", (0, 0, 0)))
    inertia = turn @ [[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]] @ turn.T
    if mass > 0 and np.linalg.eigvalsh(inertia).min() > 1e-12:
        centre = numbers(link, "inertial/origin", "xyz", (0, 0, 0))
        moments = inertia[[0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]]
        add(body, "inertial", pos=centre, mass=mass, fullinertia=moments)


def numbers(parent: Element, path: str, key: str, default: Sequence[float]) -> NDArray[np.float64]:
    """An attribute with as many numbers as `default`. Raises ValueError if it is malformed."""
    element = parent.find(path)
    if element is None or (text := element.get(key)) is None:
        return np.array(default, np.float64)
    values = np.array([float(word) for word in text.split()])
    if len(values) != len(default) or not np.isfinite(values).all():
        raise ValueError(f'<{element.tag} {key}="{text}"> needs {len(default)} finite number(s)')
    return values


def _simple_shapes(robot: Element, link: Element, purpose: str) -> list[dict[str, Any]]:
    return [
        {
            **geometry,
            "pos": numbers(part, "origin", "xyz", (0, 0, 0)),
            "euler": numbers(part, "origin", "rpy", (0, 0, 0)),
            "rgba": _colour(robot, part),
        }
        for part in link.findall(purpose)
        if (geometry := _geometry(part))
    ]


def _geometry(part: Element) -> dict[str, Any] | None:
    if part.find(path := "geometry/box") is not None:
        return {"type": "box", "size": numbers(part, path, "size", (0, 0, 0)) / 2}
    if part.find(path := "geometry/sphere") is not None:
        return {"type": "sphere", "size": numbers(part, path, "radius", (0,))}
    if part.find(path := "geometry/cylinder") is not None:
        size = numbers(part, path, "radius", (0,)), numbers(part, path, "length", (0,)) / 2
        return {"type": "cylinder", "size": size}
    return None


def _colour(robot: Element, part: Element) -> Any:
    if (material := part.find("material")) is None:
        return _GREY
    named = [m for m in robot.iter("material") if m.get("name") == material.get("name")]
    coloured = [m for m in (material, *named) if m.find("color") is not None]
    return numbers(coloured[0], "color", "rgba", _GREY) if coloured else _GREY
