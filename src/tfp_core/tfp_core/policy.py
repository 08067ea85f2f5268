"""A backbone whose action generator is conditioned on a memory."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn

from tfp_core.backbones.base import Backbone, Frames
from tfp_core.checkpoint.info import Statistics
from tfp_core.config import MemoryConfig, TaskConfig
from tfp_core.countdown import RAMPS, Countdown
from tfp_core.errors import TfpError
from tfp_core.memory.base import Memory, MemoryStep


def make_memory(config: MemoryConfig, feature_width: int) -> Memory:
    """Build a memory, and check what a runner assumes from its config alone."""
    memory = config.build(feature_width)
    if not isinstance(memory, Memory):
        raise TfpError(f"The memory '{config.kind}' must build a tfp_core.memory.Memory.")
    state = memory.initial_state()
    output_width = memory.read(state).shape[-1]
    if (memory.channels, output_width) != (config.state_width, config.output_width):
        raise TfpError(
            f"The memory '{config.kind}' carries {memory.channels} numbers and lets the policy "
            f"read {output_width}, but its config's state_width is {config.state_width} and its "
            f"output_width {config.output_width}. Override those properties to agree."
        )
    if state.any():
        raise TfpError(f"The memory '{config.kind}' must start each episode from a zero state.")
    return memory


def make_backbone(config: TaskConfig) -> Backbone:
    section = config.model.backbone
    backbone = section.build(config)
    if not isinstance(backbone, Backbone):
        raise TfpError(f"The backbone '{section.kind}' must build a tfp_core.backbones.Backbone.")
    return backbone


class Policy(nn.Module):
    """The whole network, from pixels and joints in SI units to a chunk in SI units."""

    state_mean: Tensor
    state_scale: Tensor
    action_mean: Tensor
    action_scale: Tensor
    goal_bounds: Tensor

    def __init__(self, config: TaskConfig, statistics: Statistics) -> None:
        super().__init__()
        self._model = config.model
        self.backbone = make_backbone(config)
        width = config.model.memory.output_width
        self.memory_projection = self.backbone.make_projection(width) if width else None
        self.goal_features = self.goal_projection = None
        if goals := len(config.goals):
            self.goal_features = nn.Linear(goals, self.backbone.feature_width, bias=False)
            nn.init.zeros_(self.goal_features.weight)
            self.goal_projection = self.backbone.make_projection(goals)
            bounds = torch.tensor(list(config.goals.values())).t().contiguous()
            self.register_buffer("goal_bounds", bounds, persistent=False)
        self.countdown = self.countdown_projection = None
        if config.model.countdown:
            self.countdown = Countdown(config)
            self.countdown_projection = self.backbone.make_projection(RAMPS)
        # The memory comes last, so that under one seed all else starts the same for every kind.
        self.memory = make_memory(config.model.memory, self.backbone.feature_width)
        # These live in the checkpoint's JSON, where half precision cannot round them.
        for name, values in statistics.model_dump().items():
            self.register_buffer(name, torch.tensor(values), persistent=False)

    def frames(
        self,
        images: Mapping[str, Tensor],
        state: Tensor,
        instructions: Sequence[str],
        pooled: Tensor | None = None,
        goal: Tensor | None = None,
    ) -> Frames:
        """`goal` is (N, goals), in the order and the units of the config's, if it has any."""
        if self.goal_features is None:
            goal = None
        elif goal is None:
            raise TfpError("This policy's task has goals, so each frame needs their values.")
        else:
            lowest, highest = self.goal_bounds[0], self.goal_bounds[1]
            goal = 2 * (goal - lowest) / (highest - lowest) - 1
        state = (state - self.state_mean) / self.state_scale
        return Frames(images, state, instructions, pooled, goal)

    def with_goal(self, features: Tensor, frames: Frames) -> Tensor:
        """What the memory sees, given the backbone's features of those frames."""
        if self.goal_features is None:
            return features
        seen: Tensor = features + self.goal_features(frames.goal)
        return seen

    def stored_weights(self) -> dict[str, Tensor]:
        """What a checkpoint holds: every weight that no pretrained base provides."""
        inherited = {id(weight) for weight in self.backbone.inherited_weights().values()}
        weights: dict[str, Tensor] = dict(self.named_parameters())
        # A plug-in may keep weights in buffers too, such as a fixed random matrix.
        for part in ("backbone", "memory"):
            if not getattr(self._model, part).is_built_in:
                module = self.get_submodule(part)
                persistent = module.state_dict(prefix=f"{part}.")
                buffers = module.named_buffers(prefix=part)
                weights.update((name, buffer) for name, buffer in buffers if name in persistent)
        return {name: weight for name, weight in weights.items() if id(weight) not in inherited}

    def normalise_actions(self, actions: Tensor) -> Tensor:
        return (actions - self.action_mean) / self.action_scale

    def condition(self, memory: Tensor) -> Tensor:
        """What states (Q, channels) add to the backbone's adaptive-norm condition."""
        if self.memory_projection is None:
            return memory.new_zeros(memory.shape[0], self.backbone.condition_width)
        projected: Tensor = self.memory_projection(self.memory.read(memory))
        # Left in the graph, since training on several processes wants a gradient for every weight.
        return projected if self._model.memory.conditions_actions else 0 * projected

    def time_left_s(self, memory: Tensor, goal: Tensor | None) -> Tensor | None:
        """What states (Q, channels) say is left of the hold, if the model has a countdown."""
        return None if self.countdown is None else self.countdown(self.memory.read(memory), goal)

    def aimed(self, condition: Tensor, goal: Tensor | None, left_s: Tensor | None) -> Tensor:
        """`condition` with what the normalised goal and the time left add to it."""
        if self.goal_projection is not None:
            condition = condition + self.goal_projection(goal)
        if self.countdown and self.countdown_projection and left_s is not None:
            timing = self.countdown_projection(self.countdown.encode(left_s))
            condition = condition + (
                timing if self._model.memory.conditions_actions else 0 * timing
            )
        return condition

    def forward(
        self, frames: Frames, memory: Tensor, dt_s: Tensor, noise: Tensor
    ) -> tuple[Tensor, MemoryStep]:
        """One query: update the memory once, then solve for a chunk (N, horizon, joints)."""
        features, context = self.backbone.observe(frames)
        step = self.memory(self.with_goal(features, frames), memory, dt_s)
        left_s = self.time_left_s(step.state, frames.goal)
        condition = self.aimed(self.condition(step.state), frames.goal, left_s)
        chunk = self.backbone.sample(context, condition, noise)
        actions = chunk[:, : self._model.horizon] * self.action_scale + self.action_mean
        if self._model.relative_actions:
            actions = actions + (frames.state * self.state_scale + self.state_mean)[:, None]
        return actions, step
