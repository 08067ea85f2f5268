"""Round shapes that MuJoCo has no primitive for. They are only drawn, and never collide."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np
from numpy.typing import NDArray

from tfp_sim.markup import add, section
from tfp_sim.physics import NO_CONTACT

Profile = Sequence[tuple[float, float]]


def _revolve(profile: Profile, slices: int) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    angles = np.linspace(0, 2 * np.pi, slices, endpoint=False)
    vertices = [(r * np.cos(a), r * np.sin(a), z) for r, z in profile for a in angles]
    faces = []
    for ring in range(len(profile) - 1):
        for index in range(slices):
            here = ring * slices + index
            beside = ring * slices + (index + 1) % slices
            if profile[ring][0] > 0:
                faces.append((here, beside, beside + slices))
            if profile[ring + 1][0] > 0:
                faces.append((here, beside + slices, here + slices))
    return np.array(vertices), np.array(faces)


def add_turned(
    root: Element, body: Element, name: str, profile: Profile, slices: int, **geom: Any
) -> None:
    """Add a shape turned about z. `profile` is (radius, z), with the solid on its left."""
    vertices, faces = _revolve(profile, slices)
    mesh = {"vertex": vertices, "face": faces, "inertia": "convex"}
    add(section(root, "asset"), "mesh", name=name, **mesh)
    add(body, "geom", name=name, type="mesh", mesh=name, **NO_CONTACT, **geom)


def ring(radius: float, thickness: float, slices: int) -> Profile:
    """The profile of a torus."""
    angles = np.linspace(0, 2 * np.pi, max(slices // 4, 4) + 1)
    return [(radius + thickness / 2 * np.cos(a), thickness / 2 * np.sin(a)) for a in angles]
