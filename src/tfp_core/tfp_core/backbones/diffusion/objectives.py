"""What the denoiser predicts. A noisy chunk is alpha * clean + sigma * noise, by its level."""

from __future__ import annotations

import math

from torch import Tensor


class Objective:
    """Predict the clean chunk, on a straight path from it to the noise."""

    def mix(self, level: Tensor) -> tuple[Tensor, Tensor]:
        """The weights (alpha, sigma) of the clean chunk and of the noise at `level`."""
        return 1 - level, level

    def target(self, clean: Tensor, noise: Tensor) -> Tensor:
        return clean

    def clean(self, prediction: Tensor, noisy: Tensor, level: Tensor) -> Tensor:
        """The clean chunk that a prediction implies."""
        return prediction


class FlowObjective(Objective):
    """Predict the velocity along the same straight path."""

    def target(self, clean: Tensor, noise: Tensor) -> Tensor:
        return noise - clean

    def clean(self, prediction: Tensor, noisy: Tensor, level: Tensor) -> Tensor:
        return noisy - level * prediction


class NoiseObjective(Objective):
    """Predict the noise, on the cosine schedule of the original Diffusion Policy."""

    # Recovering the chunk divides by alpha, so the path stops short of pure noise, and the
    # estimate is clipped to a range that holds all but outliers of normalised actions.
    _LAST_ANGLE = 0.97 * math.pi / 2
    _CLIP = 5.0

    def mix(self, level: Tensor) -> tuple[Tensor, Tensor]:
        angle = level * self._LAST_ANGLE
        return angle.cos(), angle.sin()

    def target(self, clean: Tensor, noise: Tensor) -> Tensor:
        return noise

    def clean(self, prediction: Tensor, noisy: Tensor, level: Tensor) -> Tensor:
        alpha, sigma = self.mix(level)
        return ((noisy - sigma * prediction) / alpha).clamp(-self._CLIP, self._CLIP)


OBJECTIVES = {"clean": Objective(), "flow": FlowObjective(), "noise": NoiseObjective()}
