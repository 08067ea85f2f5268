"""Cameras that were bumped, and cameras that make worse pictures."""

from __future__ import annotations

import cv2
import mujoco
import numpy as np
from numpy.typing import NDArray

from tfp_core.sensing.stamps import to_ns
from tfp_sim.rendering import Image, Look
from tfp_sim.scenes import Scene

# How far a camera turns, in degrees, and moves, in metres. One on the arm has a stiffer mount.
FIXED_NUDGE = (4.0, 0.03)
CARRIED_NUDGE = (4.0, 0.01)
NOISE_LEVELS = 16.0  # standard deviation, of 255
BLUR_SHARE = 0.0125  # standard deviation, of the picture's width
JPEG_QUALITY = 10


def _direction(rng: np.random.Generator) -> NDArray[np.float64]:
    vector = rng.normal(size=3)
    return vector / np.linalg.norm(vector)


class Nudged(Look):
    """Each camera turns about a random axis and moves in a random direction, by the full way."""

    def __init__(self, scene: Scene, rng: np.random.Generator) -> None:
        self._nudges = {}
        for name in scene.cameras:
            carried = scene.model.camera(name).bodyid[0] != 0
            degrees, metres = CARRIED_NUDGE if carried else FIXED_NUDGE
            turn, _ = cv2.Rodrigues(np.radians(degrees) * _direction(rng))
            self._nudges[name] = (turn, metres * _direction(rng))

    def stage(self, drawing: mujoco.MjvScene, camera: str) -> None:
        if camera not in self._nudges:
            return
        turn, move = self._nudges[camera]
        for eye in drawing.camera:
            axes = np.column_stack([eye.forward, eye.up, np.cross(eye.forward, eye.up)])
            eye.pos += axes @ move
            eye.forward, eye.up, _ = (axes @ turn).T


class Noisy(Look):
    """The noise of a small sensor at high gain, fresh in each frame."""

    def __init__(self, scene: Scene, rng: np.random.Generator) -> None:
        self._scene = scene
        self._seed = int(rng.integers(2**62))

    def develop(self, image: Image, camera: str) -> Image:
        # Seeded by the moment, so that recording a trial does not change what the policy sees.
        moment = [self._seed, to_ns(self._scene.time_s), self._scene.model.camera(camera).id]
        noise = np.random.default_rng(moment).standard_normal(image.shape, np.float32)
        return np.asarray((image + NOISE_LEVELS * noise).round().clip(0, 255), np.uint8)


class Blurred(Look):
    """Lenses that are out of focus."""

    def develop(self, image: Image, camera: str) -> Image:
        return np.asarray(cv2.GaussianBlur(image, (0, 0), BLUR_SHARE * image.shape[1]), np.uint8)


class Compressed(Look):
    """JPEG for a slow link."""

    def develop(self, image: Image, camera: str) -> Image:
        bgr = cv2.cvtColor(image, cv2.COLOR_RGB2BGR)
        _, data = cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])
        return np.asarray(cv2.imdecode(data, cv2.IMREAD_COLOR_RGB), np.uint8)
