"""A few steps of a small model, in each way that training can run, and how far two runs differ.

As a program under torchrun: FOLDER DEVICE NAME..., which makes the runs of those names.
"""

from __future__ import annotations

import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import torch

from tfp_core.checkpoint import Checkpoint, load_checkpoint
from tfp_core.checkpoint.store import WEIGHTS_FILE
from tfp_core.checkpoint.weights import read_tensors
from tfp_core.config import TaskConfig, load_config
from tfp_core.memory import blocks
from tfp_training.bench.made_up import random_checkpoint, random_episodes
from tfp_training.data.episode import Episode
from tfp_training.training.run import RESUME_FILE, train
from tfp_training.training.soap import REFRESH_STEPS

_RECIPE = (
    "steps=4 save_every=2 warmup_steps=0 learning_rate=0.001 episodes_per_step=4 segment_length=10 "
    "queries_per_episode=4 weights_dtype=float32 workers=0 optimiser=adamw loss=squared"
)
_SMALL = (
    "cameras.0.size=[32,24] cameras.1.size=[32,24] model.memory.channels=16 "
    "model.backbone.conv_channels=[4,8] model.backbone.width=32 model.backbone.feedforward=32 "
    "model.backbone.blocks=2"
)
# Clipping hides a gradient of the wrong scale, so one model is never clipped and one always.
MODELS = {
    "diffusion": f"tea_steeping {_SMALL} training.gradient_clip=1000000",
    "pi05": "pi05_tiny model.backbone.freeze_vision_language=false training.gradient_clip=0.01",
    "frozen_pi05": "pi05_tiny model.backbone.prompt=base",
}


@dataclass(frozen=True)
class ShortRun:
    """`settings` should change nothing beyond rounding, and `recipe` is the plain run's too."""

    model: str
    settings: str = ""
    recipe: str = ""
    tolerance: float = 1e-3
    interrupted: bool = False
    processes: int = 1

    def plain(self) -> ShortRun:
        return ShortRun(self.model, recipe=self.recipe)

    def config(self) -> TaskConfig:
        task, *changes = MODELS[self.model].split()
        keys = f"{_RECIPE} {self.recipe} {self.settings}".split()
        return load_config(task, [*changes, *(f"training.{key}" for key in keys)])


_SAVING = "episodes_per_pass=1 activation_checkpointing=true"
RUNS = {
    "training": ShortRun("diffusion"),
    "soap": ShortRun("diffusion", recipe=f"optimiser=soap steps={REFRESH_STEPS} save_every=10"),
    "accumulation": ShortRun("diffusion", "episodes_per_pass=3"),
    "checkpointing": ShortRun("diffusion", "activation_checkpointing=true"),
    "workers": ShortRun("diffusion", "workers=2"),
    "resuming": ShortRun("diffusion", interrupted=True),
    "bf16": ShortRun("diffusion", "precision=bf16", tolerance=0.3),
    "fp16": ShortRun("diffusion", "precision=fp16", tolerance=0.3),
    "pi05_frozen": ShortRun("frozen_pi05"),
    "pi05_checkpointing": ShortRun("pi05", _SAVING),
    "pi05_bf16": ShortRun("pi05", f"{_SAVING} precision=bf16", tolerance=0.3),
    "two_processes": ShortRun("diffusion", "episodes_per_pass=1", processes=2),
    "sharding": ShortRun("diffusion", "shard=true", interrupted=True, processes=2),
    "pi05_frozen_sharding": ShortRun("frozen_pi05", "shard=true", processes=2),
    "pi05_sharding": ShortRun("pi05", f"{_SAVING} shard=true", processes=2),
    "pi05_bf16_sharding": ShortRun(
        "pi05", f"{_SAVING} shard=true precision=bf16", tolerance=0.3, processes=2
    ),
}


def episodes_for(config: TaskConfig) -> list[Episode]:
    return random_episodes(config, count=4, duration_s=2.5)


def starting_weights(scratch: Path, model: str) -> Checkpoint:
    folder = scratch / f"start_{model}"
    if folder.exists():
        return load_checkpoint(folder)
    config = ShortRun(model).config()
    return random_checkpoint(folder, config, episodes_for(config))


class _Interruption(Exception):
    pass


def make_run(run: ShortRun, scratch: Path, out: Path, device: str) -> None:
    config = run.config()
    episodes, parent = episodes_for(config), starting_weights(scratch, run.model)

    def interrupt(step: int) -> None:
        if run.interrupted and step == config.training.save_every:
            raise _Interruption

    with suppress(_Interruption):
        train(config, episodes, out, parent=parent, cpu=device == "cpu", on_save=interrupt)
    if run.interrupted:
        train(config, episodes, out, resume=True, parent=parent, cpu=device == "cpu")


def _outcome(folder: Path, start: Checkpoint) -> list[torch.Tensor]:
    """The gradients' running mean, the memory, what the average has moved, and its validation."""
    state, _ = read_tensors(folder / RESUME_FILE)
    before, after = (read_tensors(path / WEIGHTS_FILE)[0] for path in (start.path, folder))
    names = [key.removeprefix("weight/") for key in sorted(state) if key.startswith("weight/")]
    # Adam makes whole steps of a gradient that is only rounding noise, so those weigh little here.
    moved = [(after[n] - before[n]) * state[f"exp_avg_sq/{n}"].mean().sqrt() for n in names]
    means = [state[f"exp_avg/{n}"] for n in names if f"basis/{n}" not in state]
    validation = torch.tensor([load_checkpoint(folder).info.validation_loss])
    parts = means, [state["carried"]], moved, [validation]
    return [torch.cat([tensor.flatten() for tensor in part]) for part in parts]


def difference(folder: Path, plain: Path, start: Checkpoint) -> float:
    """The largest relative difference between the outcomes of two runs."""
    pairs = zip(_outcome(folder, start), _outcome(plain, start), strict=True)
    return float(torch.stack([(a - b).norm() / b.norm() for a, b in pairs]).max())


def main(scratch: str, device: str, *names: str) -> None:
    with blocks.also_on_cpu(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        for name in names:
            make_run(RUNS[name], Path(scratch), Path(scratch) / name, device)
            (Path(scratch) / f"{name}.done").touch()
    torch.distributed.destroy_process_group()


if __name__ == "__main__":
    main(*sys.argv[1:])
