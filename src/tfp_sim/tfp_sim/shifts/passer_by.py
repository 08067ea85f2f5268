"""Someone who passes between the fixed camera and the work, with a hand held out over the table."""

from __future__ import annotations

import mujoco
import numpy as np

from tfp_sim.rendering import Look
from tfp_sim.scenes import Scene
from tfp_sim.scenes.room import random_colour
from tfp_sim.shifts.objects import Shape, turned

SPEED_M_S = (0.3, 0.5)
FIRST_CROSSING_S = (0.5, 3.0)  # when the middle of the view is crossed
EVERY_S = 4.0  # and then again, the other way

_BODY_SHARE = 0.3  # of the way from the camera to where it looks
_HAND_SHARE = 0.85
_HAND_HEIGHT_M = 0.14
_HALF_BODY_M = (0.06, 0.11, 0.45)  # along the line of sight, across it, and upward
_SLEEVE_M = 0.04
_HALF_HAND_M = (0.07, 0.045, 0.02)
_ELLIPSOID = mujoco.mjtGeom.mjGEOM_ELLIPSOID


class PasserBy(Look):
    """The body hides the middle of the fixed view for about half a second at each crossing."""

    def __init__(self, scene: Scene, rng: np.random.Generator) -> None:
        self._scene = scene
        self._first_s = rng.uniform(*FIRST_CROSSING_S)
        camera = np.array(scene.view.position, float)
        sight = np.append((scene.view.target - camera)[:2], 0)
        axes = turned(np.arctan2(sight[1], sight[0]))
        self._velocity = rng.choice([-1, 1]) * rng.uniform(*SPEED_M_S) * axes[:, 1]
        clothes = random_colour(rng, (0, 1), (0, 0.8), (0.15, 0.9))
        skin = random_colour(rng, (0.04, 0.09), (0.3, 0.6), (0.35, 0.95))

        body = camera + _BODY_SHARE * sight - (0, 0, 0.1)
        hand = np.append((camera + _HAND_SHARE * sight)[:2], _HAND_HEIGHT_M)
        reach = hand - _HALF_HAND_M[0] * axes[:, 0] - body
        length = np.linalg.norm(reach)
        along = np.column_stack([np.cross(axes[:, 1], reach / length), axes[:, 1], reach / length])
        sleeve = (_SLEEVE_M, length / 2, 0)
        self._shapes = [
            Shape(_ELLIPSOID, _HALF_BODY_M, body, axes, clothes),
            Shape(mujoco.mjtGeom.mjGEOM_CAPSULE, sleeve, body + reach / 2, along, clothes),
            Shape(_ELLIPSOID, _HALF_HAND_M, hand, axes, skin),
        ]

    def stage(self, drawing: mujoco.MjvScene, camera: str) -> None:
        since_s = self._scene.time_s - self._first_s
        crossing = max(0, round(since_s / EVERY_S))
        offset = (-1) ** crossing * (since_s - crossing * EVERY_S) * self._velocity
        for shape in self._shapes:
            shape._replace(centre=shape.centre + offset).add_to(drawing)
