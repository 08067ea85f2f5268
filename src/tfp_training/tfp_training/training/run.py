"""A whole training run in its output folder: start or resume, step, validate, save."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import torch
from accelerate import Accelerator
from accelerate.state import AcceleratorState
from accelerate.utils import broadcast_object_list
from torch.utils.tensorboard import SummaryWriter

from tfp_core.checkpoint import Checkpoint, CheckpointInfo, save_checkpoint
from tfp_core.checkpoint.store import WEIGHTS_FILE
from tfp_core.checkpoint.weights import load_weights, read_tensors
from tfp_core.config import TaskConfig
from tfp_core.config.section import differences
from tfp_core.errors import TfpError
from tfp_core.policy import Policy
from tfp_training.data.episode import Episode
from tfp_training.locking import locked
from tfp_training.training.preparation import describe, split
from tfp_training.training.trainer import RESUME_FORMAT, Trainer, learning_rate

RESUME_FILE = "resume.safetensors"

Report = Callable[[int, dict[str, float]], None]


class CannotResume(TfpError):
    """The folder holds a run of other settings or data."""

    def __init__(self, out: Path, changes: Sequence[str]) -> None:
        self.cause = f"{out}: cannot resume, because {'; '.join(changes)}"
        super().__init__(
            f"{self.cause}. Repeat the original command with --resume, or start from these "
            f"weights with --init {out}."
        )


def check_output(out: Path, resume: bool) -> None:
    """Refuse a folder whose content the run would overwrite."""
    if out.exists() and not out.is_dir():
        raise TfpError(f"{out}: is a file. Give --out a new folder.")
    # A run that was killed before its first save leaves scratch files at most.
    content = [p for p in out.glob("*") if p.suffix != ".partial"]
    if not content:
        return
    if not (out / RESUME_FILE).exists():
        raise TfpError(f"{out}: is not empty and holds no run to resume. Give --out a new folder.")
    if not resume:
        raise TfpError(f"{out}: already holds a run. Add --resume, or give --out a new folder.")


@contextmanager
def _claimed(out: Path) -> Iterator[None]:
    with locked(out) as ours:
        if not ours:
            raise TfpError(f"{out}: another run is training there now. Stop it first.")
        for scratch in out.glob(".*.partial"):
            scratch.unlink()
        yield


def _resumed_info(path: Path, info: CheckpointInfo) -> CheckpointInfo:
    """The saved run's description, if this invocation would continue that very run."""
    _, metadata = read_tensors(path)
    if metadata.get("format") != RESUME_FORMAT:
        raise TfpError(f"{path}: has format {metadata.get('format')}. If it is newer, update TFP.")
    saved = CheckpointInfo.model_validate_json(metadata["info"])
    # A task may gain a scene between releases, and training does not read it.
    then, now = (each.config.model_dump(exclude={"scene"}) for each in (saved, info))
    changes = differences(then, now)
    if (saved.trained_on, saved.held_out) != (info.trained_on, info.held_out):
        changes.append("the episodes, their split or --init differ")
    if changes:
        raise CannotResume(path.parent, changes)
    return saved


def make_accelerator(config: TaskConfig, cpu: bool = False) -> Accelerator:
    precision = config.training.precision
    cpu = cpu or not torch.cuda.is_available()
    if cpu and precision == "fp16":
        raise TfpError("training.precision fp16 needs a GPU. On the CPU use bf16 or fp32.")
    # Accelerate remembers its first settings for the life of the process.
    AcceleratorState._reset_state()
    return Accelerator(cpu=cpu, mixed_precision="no" if precision == "fp32" else precision)


def train(
    config: TaskConfig,
    episodes: Sequence[Episode],
    out: Path,
    *,
    resume: bool = False,
    parent: Checkpoint | None = None,
    cpu: bool = False,
    command: str = "",
    report: Report | None = None,
) -> CheckpointInfo:
    """Train `config`'s policy on `episodes`, keeping a whole checkpoint in `out` throughout.

    `parent` gives the starting weights for fine-tuning. `report` gets each step and its figures.
    """
    check_output(out, resume)
    accelerator = make_accelerator(config, cpu)
    recipe, main = config.training, accelerator.is_main_process
    training, validation = split(episodes, config)
    info = describe(config, training, validation, command, parent.info if parent else None)
    state_path = out / RESUME_FILE
    # One process decides, since the file appears as soon as the run begins.
    (resuming,) = broadcast_object_list([state_path.exists()])
    if resuming:
        info = _resumed_info(state_path, info)

    torch.manual_seed(recipe.seed)
    policy = Policy(info.config, info.statistics)
    if parent is not None:
        load_weights(policy, parent.path / WEIGHTS_FILE)
    trainer = Trainer(policy, info, training, accelerator)

    with ExitStack() as stack:
        if main:
            stack.enter_context(_claimed(out))
        if resuming:
            trainer.load_state(state_path)
        else:
            trainer.save_state(state_path)
        if main:
            writer = SummaryWriter(str(out / "tensorboard"), purge_step=trainer.step + 1)
            stack.enter_context(closing(writer))
        while trainer.step < recipe.steps:
            figures = {"learning_rate": learning_rate(trainer.step, recipe)}
            figures["loss/training"] = trainer.learn(trainer.next_batch())
            if trainer.step % recipe.save_every == 0 or trainer.step == recipe.steps:
                if main:
                    weights = {**policy.stored_weights(), **trainer.average}
                    base = policy.backbone.base_fingerprint()
                    save_checkpoint(out, info, weights, trainer.step, base)
                    if validation:
                        figures["loss/validation"] = trainer.validate(validation)
                trainer.save_state(state_path)
            if main:
                for name, value in figures.items():
                    writer.add_scalar(name, value, trainer.step)
                if report is not None:
                    report(trainer.step, figures)
    accelerator.wait_for_everyone()
    return info
