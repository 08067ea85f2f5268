"""The tool's frame in a scene, and the camera that rides on it.

That frame has its origin at the tool point and its z along the tool's axis.
"""

from __future__ import annotations

from typing import NamedTuple
from xml.etree.ElementTree import Element

import mujoco
import numpy as np
from numpy.typing import ArrayLike, NDArray

from tfp_core.arm import Tool
from tfp_sim.markup import add
from tfp_sim.physics import NO_CONTACT
from tfp_sim.rendering import add_camera
from tfp_sim.scenes.room import Point

TOOL_SITE = "tool_point"

_HOUSING = {"type": "box", "size": (0.024, 0.016, 0.011), "rgba": (0.17, 0.18, 0.2, 1.0)}
_HOUSING_OFFSET_M = (0.008, 0, -0.016)  # from the lens


class WristView(NamedTuple):
    """Where the wrist camera sits and what it looks at, in the tool's frame."""

    position: Point = (-0.06, 0, -0.075)
    target: Point = (-0.05, 0, 0.175)
    fovy_deg: float = 80
    up: Point = (-1, 0, 0)


def tool_quaternion(tool: Tool) -> NDArray[np.float64]:
    """The least turn from the tool's link to the tool's frame."""
    quaternion = np.zeros(4)
    mujoco.mju_quatZ2Vec(quaternion, np.array(tool.axis, np.float64))
    return quaternion


def in_link(tool: Tool, point: ArrayLike) -> NDArray[np.float64]:
    """A point of the tool's frame, in the frame of its link."""
    turned = np.zeros(3)
    mujoco.mju_rotVecQuat(turned, np.array(point, np.float64), tool_quaternion(tool))
    return turned + tool.offset_m


def equip(root: Element, tool: Tool, view: WristView) -> None:
    """Add the site `TOOL_SITE` and the camera `wrist` to the tool's link."""
    link = next(body for body in root.iter("body") if body.get("name") == tool.link)
    turn = tool_quaternion(tool)
    add(link, "site", name=TOOL_SITE, pos=tool.offset_m, quat=turn, group=5)
    lens = in_link(tool, view.position)
    up = in_link(tool, view.up) - tool.offset_m
    add_camera(link, "wrist", lens, in_link(tool, view.target), view.fovy_deg, up)
    housing = in_link(tool, np.add(view.position, _HOUSING_OFFSET_M))
    add(link, "geom", pos=housing, quat=turn, density=0, **_HOUSING, **NO_CONTACT)
