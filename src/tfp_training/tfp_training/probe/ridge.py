"""Ridge regression on standardised features."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from tfp_training.probe.traces import Floats

PENALTIES = (1e-3, 1e-2, 1e-1, 1.0, 1e1, 1e2, 1e3)
FOLDS = 5
_CONSTANT = 1e-6  # a feature that varies less than this holds only rounding


@dataclass(frozen=True)
class Ridge:
    """`weights` apply to standardised features, so their sizes compare."""

    mean: Floats
    scale: Floats
    weights: Floats
    intercept: float

    @classmethod
    def fit(cls, features: Floats, targets: Floats, penalty: float = 1.0) -> Ridge:
        """`features` is (N, F). The intercept is not penalised."""
        values = features.astype(np.float64)
        mean, spread = values.mean(0), values.std(0)
        scale = np.where(spread > _CONSTANT, spread, np.inf)
        standard, intercept = (values - mean) / scale, float(targets.mean())
        gram = standard.T @ standard + penalty * np.eye(len(mean))
        return cls(
            mean, scale, np.linalg.solve(gram, standard.T @ (targets - intercept)), intercept
        )

    @classmethod
    def cross_validated(cls, features: Floats, targets: Floats) -> Ridge:
        """With the penalty that does best over five folds of these rows."""
        folds = np.arange(len(targets)) % FOLDS

        def error(penalty: float) -> float:
            held_out = (folds == fold for fold in np.unique(folds))
            return sum(
                cls.fit(features[~out], targets[~out], penalty).error(features[out], targets[out])
                for out in held_out
            )

        return cls.fit(features, targets, min(PENALTIES, key=error))

    def __call__(self, features: Floats) -> Floats:
        return (features - self.mean) / self.scale @ self.weights + self.intercept

    def error(self, features: Floats, targets: Floats) -> float:
        """The mean absolute error."""
        return float(np.abs(self(features) - targets).mean())
