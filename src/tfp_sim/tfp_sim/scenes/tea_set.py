"""The cup, teapot and infuser."""

from __future__ import annotations

from xml.etree.ElementTree import Element

import numpy as np

from tfp_core.arm import Tool
from tfp_sim.markup import add, section
from tfp_sim.physics import ARM_CONTACT, NO_CONTACT, WORLD_CONTACT
from tfp_sim.scenes.meshes import add_turned, ring
from tfp_sim.scenes.wrist import in_link, tool_quaternion

# Heights are above the table.
CUP_RADIUS_M = 0.05  # inside
CUP_FLOOR_M = 0.012
TEA_LEVEL_M = 0.07
RIM_M = 0.082
BALL_RADIUS_M = 0.018
STEM_M = 0.08  # from the tool point to the ball's centre
HANDLE_WIDTH_M = 0.012

_WALL_M = 0.005
_WALL_STAVES = 16
_UPRIGHT = (np.pi / 2, 0, 0)
_SOLID = {**WORLD_CONTACT, "group": 3}  # group 3 is not drawn


def add_cup(root: Element, slices: int) -> None:
    """A cup of tea on a saucer, as the movable but immovable-by-contact body `cup`."""
    cup = add(section(root, "worldbody"), "body", name="cup", mocap=True)
    inner = CUP_RADIUS_M
    outer = CUP_RADIUS_M + _WALL_M
    wall = [(0.038, 0.004), (0.051, 0.012), (outer, 0.028), (outer, RIM_M)]
    add_turned(root, cup, "cup", [*wall, (inner, RIM_M), (inner, TEA_LEVEL_M - 0.002)], slices)
    tea = [(inner, TEA_LEVEL_M - 0.002), (inner, TEA_LEVEL_M), (0, TEA_LEVEL_M)]
    add_turned(root, cup, "tea", tea, slices, material="matt")
    saucer = [(0.05, 0), (0.082, 0.01), (0.081, 0.012), (0.05, 0.005), (0, 0.005)]
    add_turned(root, cup, "saucer", saucer, slices)
    handle = {"pos": (outer + 0.016, 0, 0.05), "euler": _UPRIGHT}
    add_turned(root, cup, "cup_handle", ring(0.019, 0.009, slices), slices, **handle)

    add(cup, "geom", type="cylinder", size=(0.08, CUP_FLOOR_M), **_SOLID)
    add(
        cup,
        "geom",
        type="cylinder",
        size=(0.022, 0.004),
        pos=(outer + 0.022, 0, 0.05),
        euler=_UPRIGHT,
        **_SOLID,
    )
    stave = (_WALL_M / 2, outer * np.tan(np.pi / _WALL_STAVES), RIM_M / 2)
    middle = inner + _WALL_M / 2
    for angle in np.linspace(0, 2 * np.pi, _WALL_STAVES, endpoint=False):
        place = (middle * np.cos(angle), middle * np.sin(angle), RIM_M / 2)
        add(cup, "geom", type="box", size=stave, pos=place, euler=(0, 0, angle), **_SOLID)


def add_teapot(root: Element, slices: int) -> None:
    """The body `teapot`, whose spout points along its x."""
    pot = add(section(root, "worldbody"), "body", name="teapot", mocap=True)
    arc = np.linspace(-0.9, 1.05, max(slices // 3, 5))
    belly = [(0.066 * np.cos(a), 0.044 + 0.056 * np.sin(a)) for a in arc]
    lid = [(0.033, 0.098), (0.006, 0.106), (0.011, 0.118), (0, 0.124)]
    add_turned(root, pot, "teapot", [*belly, *lid], slices)
    spout = [(0.018, 0), (0.011, 0.045), (0.007, 0.085), (0, 0.084)]
    add_turned(root, pot, "spout", spout, slices // 2, pos=(0.045, 0, 0.03), euler=(0, 0.75, 0))
    handle = {"pos": (-0.072, 0, 0.055), "euler": _UPRIGHT}
    add_turned(root, pot, "teapot_handle", ring(0.028, 0.011, slices), slices, **handle)
    add(pot, "geom", type="sphere", size=0.064, pos=(0, 0, 0.048), **_SOLID)


def add_infuser(root: Element, tool: Tool) -> None:
    """The free body `infuser`, centred on its ball, and its weld `grip` to the tool."""
    infuser = add(section(root, "worldbody"), "body", name="infuser")
    add(infuser, "freejoint", name="infuser")
    # The grip is only as stiff as what it holds is massive, hence the generous inertia.
    add(infuser, "inertial", pos=(0, 0, -0.02), mass=0.05, diaginertia=[2e-4] * 3)
    steel = {"rgba": (0.8, 0.82, 0.85, 1), **ARM_CONTACT}
    add(infuser, "geom", type="sphere", size=BALL_RADIUS_M, **steel)
    add(infuser, "geom", type="cylinder", size=0.003, fromto=(0, 0, 0, 0, 0, -STEM_M), **steel)
    seam = {"size": (BALL_RADIUS_M + 0.0015, 0.001), "rgba": (0.5, 0.52, 0.55, 1)}
    add(infuser, "geom", type="cylinder", **seam, **NO_CONTACT)
    grip = {"size": (0.006, HANDLE_WIDTH_M / 2, 0.02), "pos": (0, 0, -STEM_M - 0.005)}
    add(infuser, "geom", type="box", **grip, **{**steel, "rgba": (0.75, 0.2, 0.15, 1)})
    add(
        section(root, "equality"),
        "weld",
        name="grip",
        body1=tool.link,
        body2="infuser",
        relpose=(*in_link(tool, (0, 0, STEM_M)), *tool_quaternion(tool)),
        solref=(0.005, 1),
    )
