"""The backbone's own imitation loss, with the memory rebuilt from each causal history."""

from __future__ import annotations

from torch import Tensor, nn

from tfp_core.policy import Policy
from tfp_training.training.batches import Batch

_ROUNDED_BELOW = 0.01  # standard deviations; gives the absolute error a gradient at zero


class HistoryLoss(nn.Module):
    """A module, so that Accelerate can wrap it for several processes and mixed precision."""

    def __init__(self, policy: Policy, absolute: bool = False) -> None:
        super().__init__()
        self.policy = policy
        self.absolute = absolute

    def forward(self, batch: Batch, carried: Tensor) -> tuple[Tensor, Tensor]:
        """The loss, and the memory (B, channels) at each history's end, cut from the graph."""
        policy = self.policy
        backbone = self.policy.backbone
        frames = policy.frames(batch.images, batch.states, batch.instructions, batch.pooled)
        features, context = backbone.observe(frames, batch.queries)
        padded = features.new_zeros(*batch.valid.shape, features.shape[-1])
        padded[batch.valid] = features
        states = policy.memory.unroll(padded, batch.dt_s, batch.valid, carried)
        histories, steps = batch.valid.nonzero()[batch.queries].unbind(1)

        recalled = (states[histories, steps] + batch.memory_noise) * batch.remembers[:, None]
        errors = backbone.errors(
            context,
            policy.condition(recalled),
            policy.normalise_actions(batch.actions),
            batch.noise,
            batch.levels,
        )
        if self.absolute:
            errors = (errors + _ROUNDED_BELOW**2).sqrt() - _ROUNDED_BELOW
        # Averaging within each history first makes the loss the same however they are shared out.
        labelled = batch.labelled.view(len(carried), -1)
        totals = (errors.mean(-1).view_as(labelled) * labelled).sum(1)
        return (totals / labelled.sum(1).clamp(min=1)).mean(), states[:, -1].detach()
