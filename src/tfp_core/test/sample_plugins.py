"""Other people's memories and backbones, sound and faulty, and a way to install them."""

import sys
from contextlib import contextmanager
from pathlib import Path
from typing import ClassVar

import torch
from torch import nn

from tfp_core import plugins
from tfp_core.backbones import Backbone
from tfp_core.config import BackboneConfig, MemoryConfig
from tfp_core.memory import Memory, MemoryStep

EXAMPLE = Path(__file__).parents[3] / "examples" / "my_lab"

MEMORIES = {
    "stopwatch": "my_lab.memory:StopwatchConfig",
    "reservoir": "sample_plugins:ReservoirConfig",
    "eager_only": "sample_plugins:EagerOnlyConfig",
    "unbuilt": "sample_plugins:UnbuiltConfig",
    "not_a_section": "sample_plugins:Reservoir",
    "half_removed": "no_such_package.memory:Config",
}
BACKBONES = {"regression": "sample_plugins:RegressionConfig"}


@contextmanager
def installed(folder, memories=MEMORIES, backbones=BACKBONES):
    """Put a distribution with these entry points, and `folder`'s modules, on the path."""
    metadata = folder / "sample_lab-1.dist-info"
    metadata.mkdir(parents=True, exist_ok=True)
    (metadata / "METADATA").write_text("Name: sample-lab\nVersion: 1\n")
    lines = []
    for group, points in (("tfp.memories", memories), ("tfp.backbones", backbones)):
        lines += [f"[{group}]", *(f"{name} = {value}" for name, value in points.items())]
    (metadata / "entry_points.txt").write_text("\n".join(lines))
    before = list(sys.path)
    sys.path += [str(folder), str(EXAMPLE)]
    plugins._installed.cache_clear()
    try:
        yield
    finally:
        sys.path[:] = before
        plugins._installed.cache_clear()


class Reservoir(Memory):
    """Keeps a fixed random matrix in a buffer. `quirk` adds something that ONNX cannot follow."""

    def __init__(self, feature_width, channels, quirk):
        super().__init__(channels)
        self.quirk = quirk
        self.input = nn.Linear(feature_width, channels)
        self.register_buffer("mixing", torch.randn(channels, channels))

    def forward(self, features, state, dt_s):
        if self.quirk == "branch" and dt_s.max() > 30:
            state = 0 * state
        if self.quirk == "operator":
            state = torch.special.erfcx(state) - 1
        if self.quirk == "view":
            state = state.clone()
            state.view(-1).mul_(0.5)
        candidate = torch.tanh(self.input(features) + state @ self.mixing)
        return MemoryStep.of(torch.lerp(state, candidate, torch.exp(-0.1 / dt_s)[:, None]))


class ReservoirConfig(MemoryConfig):
    quirk: str = ""

    def build(self, feature_width):
        return Reservoir(feature_width, self.channels + (self.quirk == "wider"), self.quirk)


class EagerOnlyConfig(ReservoirConfig):
    exportable: ClassVar[bool] = False


class UnbuiltConfig(MemoryConfig):
    pass


class Regression(Backbone):
    """Predicts the chunk directly, from the joints and each camera's mean colour."""

    def __init__(self, task, width, reads_instruction):
        super().__init__()
        joints = len(task.robot.joints)
        self.feature_width = width
        self.condition_width = width
        self.reads_instruction = reads_instruction
        self.encoder = nn.Linear(3 * len(task.cameras) + joints, width)
        self.head = nn.Linear(width, task.model.predicted_points * joints)

    def encode(self, frames):
        colours = [image.float().mean((1, 2)) / 255 for image in frames.images.values()]
        features = self.encoder(torch.cat([*colours, frames.state], -1))
        return features + self.reads_instruction * len(frames.instructions[0]) / 10

    def errors(self, context, condition, actions, noise, level):
        return (self.sample(context, condition, noise) - actions).square()

    def sample(self, context, condition, noise):
        return self.head(context + condition).view_as(noise)


class RegressionConfig(BackboneConfig):
    hidden: int = 12
    reads_instruction: bool = False

    def build(self, task):
        return Regression(task, self.hidden, self.reads_instruction)
