"""What a run's validation losses say: which step was best, and whether it has begun to overfit."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from tfp_core.config import TaskConfig

BEST_FOLDER = "best"

# The loss has turned up when it has been this far above its best at this many saves in a row.
_RISE = 1.15
_SAVES = 2


def best_step(losses: Mapping[int, float]) -> int:
    return min(losses, key=losses.__getitem__)


def has_turned_up(losses: Mapping[int, float]) -> bool:
    """`losses` are by step, in order."""
    if not losses:
        return False
    best = best_step(losses)
    since = [loss for step, loss in losses.items() if step > best][-_SAVES:]
    return len(since) == _SAVES and min(since) > _RISE * losses[best]


def overfitting_advice(losses: Mapping[int, float], config: TaskConfig, out: Path) -> str:
    best = best_step(losses)
    last = max(losses)
    training = config.training
    remedies = ["more takes", f"--steps {best}"]
    if config.model.memory.kind != "none" and not training.memory_noise:
        remedies.insert(0, "the recipe for people's takes (`extends: real_takes` in the config)")
    elif config.model.memory.kind != "none":
        remedies.append("fewer model.memory.channels")
    return (
        f"Validation loss has turned up, from {losses[best]:.4f} at step {best} to "
        f"{losses[last]:.4f} at step {last}: the policy is learning its takes by heart. The "
        f"weights of step {best} are in {out / BEST_FOLDER}; judge both. Then try "
        f"{', '.join(remedies)}, or more training.state_noise."
    )
