"""The backbone's own imitation loss, with the memory rebuilt from each causal history."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from tfp_core.policy import Policy
from tfp_training.training.batches import Batch

_ROUNDED_BELOW = 0.01  # standard deviations; gives the absolute error a gradient at zero
_COUNTDOWN_WEIGHT = 0.3
_COUNTDOWN_ROUNDING = 0.005  # of the longest hold, like the next
_COUNTDOWN_FOCUS = 0.15  # the time left at which a step counts half as much as the hold's last
_BEFORE_THE_HOLD = 0.1  # how much steps count whose time left depends on the way there
# The share of the memory's gradient that reaches the encoder. The countdown's adds up over a whole
# hold, and would otherwise drown what the actions teach about where things are.
_THROUGH_THE_MEMORY = 0.1


def _padded(values: Tensor, batch: Batch) -> Tensor:
    """Each step's values (S, width) as (B, T, width)."""
    rows = values.new_zeros(batch.valid.numel(), values.shape[-1])
    return rows.index_copy(0, batch.places, values).unflatten(0, batch.valid.shape)


def _countdown_loss(left_s: Tensor, batch: Batch, scale_s: float) -> Tensor:
    """The readout's absolute error, as a share of the longest hold, and mostly near its end."""
    assert batch.left_s is not None
    assert batch.holding is not None
    wanted = batch.left_s.nan_to_num() / scale_s
    errors = ((left_s / scale_s - wanted).square() + _COUNTDOWN_ROUNDING**2).sqrt()
    weights = torch.where(batch.holding, 1.0, _BEFORE_THE_HOLD) * batch.left_s.isfinite()
    weights = weights / (1 + wanted / _COUNTDOWN_FOCUS)
    terms = torch.stack([(errors - _COUNTDOWN_ROUNDING) * weights, weights], -1)
    totals, counts = _padded(terms, batch).sum(1).unbind(1)
    return _COUNTDOWN_WEIGHT * (totals / counts.clamp(min=1)).mean()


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
        frames = policy.frames(
            batch.images, batch.states, batch.instructions, batch.pooled, batch.goals
        )
        shown = slice(None) if batch.shown is None else batch.shown
        asked = batch.queries if batch.shown is None else batch.shown[batch.queries]
        features, context = backbone.observe(frames, asked)
        if policy.countdown:
            features = features.detach().lerp(features, _THROUGH_THE_MEMORY)
        features = policy.with_goal(features, frames)[shown]
        states = policy.memory.unroll(_padded(features, batch), batch.dt_s, batch.valid, carried)
        at_steps = states.flatten(0, 1)[batch.places]

        recalled = (at_steps[batch.queries] + batch.memory_noise) * batch.remembers[:, None]
        goal = None if frames.goal is None else frames.goal[shown]
        timing_loss: Tensor | float = 0.0
        left_s = None
        if policy.countdown and batch.left_s is not None and batch.holding is not None:
            read_s = policy.countdown(policy.memory.read(at_steps), goal)
            timing_loss = _countdown_loss(read_s, batch, policy.countdown.scale_s)
            # Given the readout's own errors, the generator would learn to blur the hold's end.
            left_s = torch.where(batch.holding, batch.left_s, read_s.detach())[batch.queries]
            left_s = torch.where(batch.remembers, left_s, torch.inf)
        goal = None if goal is None else goal[batch.queries]
        errors = backbone.errors(
            context,
            policy.aimed(policy.condition(recalled), goal, left_s),
            policy.normalise_actions(batch.actions),
            batch.noise,
            batch.levels,
        )
        if self.absolute:
            errors = (errors + _ROUNDED_BELOW**2).sqrt() - _ROUNDED_BELOW
        # Averaging within each history first makes the loss the same however they are shared out.
        labelled = batch.labelled.view(len(carried), -1)
        totals = (errors.mean(-1).view_as(labelled) * labelled).sum(1)
        loss = (totals / labelled.sum(1).clamp(min=1)).mean()
        return loss + timing_loss, states[:, -1].detach()
