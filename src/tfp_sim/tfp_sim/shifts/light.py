"""Other paint, and other light."""

from __future__ import annotations

from collections.abc import Iterator

import mujoco
import numpy as np

from tfp_sim.rendering import Look
from tfp_sim.scenes import Scene
from tfp_sim.scenes.room import WALLS, random_colour

DIM_SHARE = (0.35, 0.5)  # of the usual light
GLARE_GAIN = (1.4, 1.7)
GLARE_ELEVATION_DEG = (25, 45)
GLARE_TINT = 0.15  # of red against blue, either way


def drawn_geoms(drawing: mujoco.MjvScene) -> Iterator[mujoco.MjvGeom]:
    """What is drawn of the model's own geoms. Each one's `objid` is its id in the model."""
    kind = int(mujoco.mjtObj.mjOBJ_GEOM)
    return (geom for geom in drawing.geoms[: drawing.ngeom] if geom.objtype == kind)


class Repainted(Look):
    """A table of any hue but wood's, strongly coloured walls, and any `incidental_colours`."""

    def __init__(self, scene: Scene, rng: np.random.Generator) -> None:
        model = scene.model
        self._colours = {
            model.geom("table").id: random_colour(rng, (0.2, 1), (0.1, 0.6), (0.35, 0.9))
        }
        paint = random_colour(rng, (0, 1), (0.25, 0.6), (0.4, 0.9))
        self._colours.update({model.geom(name).id: paint for name in WALLS})
        # Parts that matched still do, like a cup and its handle.
        replaced: dict[bytes, tuple[float, ...]] = {}
        for geom in map(model.geom, scene.incidental_colours):
            colour = random_colour(rng, (0, 1), (0.2, 0.7), (0.5, 1))
            self._colours[geom.id] = replaced.setdefault(geom.rgba.tobytes(), colour)

    def stage(self, drawing: mujoco.MjvScene, camera: str) -> None:
        for geom in drawn_geoms(drawing):
            if geom.objid in self._colours:
                geom.rgba[:3] = self._colours[geom.objid][:3]


class Dim(Look):
    """Every light is turned down, and the cameras do not make up for it. Lamps still glow."""

    def __init__(self, scene: Scene, rng: np.random.Generator) -> None:
        self._share = rng.uniform(*DIM_SHARE)
        self._walls = {scene.model.geom(name).id for name in WALLS}

    def stage(self, drawing: mujoco.MjvScene, camera: str) -> None:
        for light in drawing.lights[: drawing.nlight]:
            for part in (light.ambient, light.diffuse, light.specular):
                part *= self._share
        for geom in drawn_geoms(drawing):
            if geom.objid in self._walls:  # their glow stands in for reflected light
                geom.emission *= self._share


class Glare(Look):
    """Low sun from any side, warm or cold, and bright enough to burn out pale surfaces."""

    def __init__(self, scene: Scene, rng: np.random.Generator) -> None:
        bearing = rng.uniform(0, 2 * np.pi)
        slope = np.radians(rng.uniform(*GLARE_ELEVATION_DEG))
        across = np.cos(slope) * np.array([np.cos(bearing), np.sin(bearing)])
        self._direction = np.append(across, -np.sin(slope))
        tint = rng.choice([-GLARE_TINT, GLARE_TINT]) * np.array([1, 0, -1])
        self._gains = rng.uniform(*GLARE_GAIN) * (1 + tint)

    def stage(self, drawing: mujoco.MjvScene, camera: str) -> None:
        for light in drawing.lights[: drawing.nlight]:
            light.ambient *= self._gains
            light.diffuse *= self._gains
            if not light.headlight:
                light.dir = self._direction
