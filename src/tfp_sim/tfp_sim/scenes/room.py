"""The table, walls, lights and cameras around the arm."""

from __future__ import annotations

import colorsys
from typing import NamedTuple
from xml.etree.ElementTree import Element

import mujoco
import numpy as np

from tfp_sim.markup import add, section
from tfp_sim.physics import NO_CONTACT, WORLD_CONTACT
from tfp_sim.rendering import add_camera

Range = tuple[float, float]
Point = tuple[float, float, float]

WALLS = ("back_wall", "side_wall")

_WOOD_PIXELS = 256


class View(NamedTuple):
    """Where a fixed camera stands, and what it looks at."""

    position: Point = (0.72, -0.38, 0.46)
    target: Point = (0.34, 0, 0.1)
    fovy_deg: float = 42


OVERVIEW = View((0.62, -0.98, 0.58), (0.2, 0, 0.25), 37)


def furnish(root: Element, view: View, overview: View) -> None:
    """Stand the arm on a table whose top is at z = 0."""
    assets = section(root, "asset")
    world = section(root, "worldbody")
    blank = {"builtin": "flat", "width": _WOOD_PIXELS, "height": _WOOD_PIXELS}
    add(assets, "texture", name="wood", type="2d", **blank)
    add(assets, "material", name="wood", texture="wood", specular=0)
    add(assets, "material", name="matt", specular=0)
    add(assets, "material", name="paint", specular=0, emission=0.25)
    table = {"type": "box", "pos": (0.25, 0, -0.03), "size": (0.6, 0.75, 0.03)}
    add(world, "geom", name="table", material="wood", **table, **WORLD_CONTACT)
    for name, position, normal in (
        ("back_wall", (-0.35, 0, 0), (1, 0, 0)),
        ("side_wall", (0, 0.75, 0), (0, -1, 0)),
    ):
        wall = {"type": "plane", "pos": position, "zaxis": normal, "size": (2, 2, 4)}
        add(world, "geom", name=name, material="paint", **wall, **NO_CONTACT)

    add(
        section(root, "visual"),
        "headlight",
        ambient=[0.35] * 3,
        diffuse=[0.25] * 3,
        specular=[0] * 3,
    )
    add(world, "light", name="sun", directional=True, pos=(0.3, 0, 2), specular=[0.15] * 3)

    add_camera(world, "static", *view)
    add_camera(world, "overview", *overview)


def paint_wood(model: mujoco.MjModel) -> None:
    """Fill the table's texture with grey planks, too soft to alias in a small image."""
    along, across = np.meshgrid(*[np.linspace(0, 1, _WOOD_PIXELS, endpoint=False)] * 2)
    plank, within = np.divmod(across * 10, 1)
    wave = 0.25 * np.sin(9 * along + 5 * plank)
    grain = 0.02 * np.sin(2 * np.pi * (3 * within + wave)) + 0.04 * np.sin(2.4 * plank)
    shade = 0.93 + grain - 0.1 * (within < 0.05)
    model.texture("wood").data[:] = (255 * shade[..., None]).astype(np.uint8)


def random_colour(
    rng: np.random.Generator, hue: Range, saturation: Range, value: Range
) -> tuple[float, ...]:
    """An opaque RGBA colour drawn evenly from ranges of hue, saturation and value."""
    drawn = (rng.uniform(*bounds) for bounds in (hue, saturation, value))
    return (*colorsys.hsv_to_rgb(*drawn), 1.0)


def redecorate(model: mujoco.MjModel, rng: np.random.Generator) -> None:
    """Draw the table's and walls' colours, and the light's direction, strength and warmth."""
    model.geom("table").rgba = random_colour(rng, (0.06, 0.11), (0.3, 0.55), (0.6, 0.85))
    paint = random_colour(rng, (0, 1), (0.02, 0.15), (0.75, 0.95))
    model.geom("back_wall").rgba = model.geom("side_wall").rgba = paint
    direction = np.array([rng.uniform(-0.7, 0.1), rng.uniform(-0.1, 0.7), -1])
    sun = model.light("sun")
    sun.dir = direction / np.linalg.norm(direction)
    sun.pos = np.array([0.3, 0, 0.2]) - 2 * sun.dir
    sun.diffuse = rng.uniform(0.4, 0.65) * (1 + rng.uniform(-0.08, 0.08) * np.array([1, 0, -1]))
