"""A whole training run in its output folder: start or resume, step, validate, save."""

from __future__ import annotations

import json
import logging
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import torch
from accelerate import Accelerator
from accelerate.state import AcceleratorState
from accelerate.utils import broadcast_object_list
from torch.utils.tensorboard import SummaryWriter

from tfp_core.checkpoint import Checkpoint, CheckpointInfo, load_checkpoint, save_checkpoint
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
from tfp_training.training.validation import (
    BEST_FOLDER,
    best_step,
    has_turned_up,
    overfitting_advice,
)

RESUME_FILE = "resume.safetensors"

Report = Callable[[int, dict[str, float]], None]

_log = logging.getLogger(__name__)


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
        for scratch in out.glob("**/.*.partial"):
            scratch.unlink()
        yield


def _resumed_info(path: Path, info: CheckpointInfo, repeats: list[int]) -> CheckpointInfo:
    """The saved run's description, if this invocation would continue that very run."""
    _, metadata = read_tensors(path)
    if metadata.get("format") != RESUME_FORMAT:
        raise TfpError(f"{path}: has format {metadata.get('format')}. If it is newer, update TFP.")
    saved = CheckpointInfo.model_validate_json(metadata["info"])
    # A task may gain a scene between releases, and training does not read it.
    unread = {"scene", "scene_options"}
    changes = differences(
        saved.config.model_dump(exclude=unread), info.config.model_dump(exclude=unread)
    )
    if (saved.trained_on, saved.held_out) != (info.trained_on, info.held_out):
        changes.append("the episodes, their split or --init differ")
    elif json.loads(metadata.get("repeats", "[]")) != repeats:
        changes.append("the takes' weights differ")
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


def _save(out: Path, policy: Policy, trainer: Trainer) -> None:
    """Write the present averaged weights, and keep them as the best if validation says so."""
    step = trainer.step
    losses = trainer.validation_losses
    info = trainer.info.model_copy(update={"validation_loss": losses.get(step)})
    weights = {**policy.stored_weights(), **trainer.average}
    is_best = step in losses and best_step(losses) == step
    for folder in (out, out / BEST_FOLDER) if is_best else (out,):
        save_checkpoint(folder, info, weights, step, policy.backbone.base_fingerprint())


def _is_whole(out: Path) -> bool:
    try:
        read_tensors(load_checkpoint(out).path / WEIGHTS_FILE)
    except TfpError:
        return False
    return True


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
    hold_out: Collection[str] = (),
    weights: Mapping[str, int] | None = None,
) -> CheckpointInfo:
    """Train `config`'s policy on `episodes`, keeping a whole checkpoint in `out` throughout.

    `parent` gives the starting weights for fine-tuning. `report` gets each step and its figures.
    `hold_out` names the validation episodes by fingerprint, in place of a random share. `weights`
    says, also by fingerprint, how many times as often as the others an episode is drawn.
    """
    check_output(out, resume)
    accelerator = make_accelerator(config, cpu)
    recipe = config.training
    main = accelerator.is_main_process
    training, validation = split(episodes, config, hold_out)
    info = describe(config, training, validation, command, parent.info if parent else None)
    repeats = [weights.get(episode.fingerprint, 1) for episode in training] if weights else []
    if set(repeats) == {1}:
        repeats = []
    state_path = out / RESUME_FILE
    # One process decides, since the file appears as soon as the run begins.
    (resuming,) = broadcast_object_list([state_path.exists()])
    if resuming:
        info = _resumed_info(state_path, info, repeats)

    torch.manual_seed(recipe.seed)
    policy = Policy(info.config, info.statistics)
    if parent is not None:
        load_weights(policy, parent.path / WEIGHTS_FILE)
    elif not resuming:
        policy.backbone.load_pretrained()
    trainer = Trainer(policy, info, training, accelerator, repeats)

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
            if trainer.step and not _is_whole(out):
                _log.warning("%s: the checkpoint is missing or damaged. Writing it again.", out)
                _save(out, policy, trainer)
        warned = False
        while trainer.step < recipe.steps:
            figures = {"learning_rate": learning_rate(trainer.step, recipe)}
            figures["loss/training"] = trainer.learn(trainer.next_batch())
            if trainer.step % recipe.save_every == 0 or trainer.step == recipe.steps:
                if main:
                    if validation:
                        figures["loss/validation"] = trainer.validate(validation)
                    _save(out, policy, trainer)
                    if not warned and has_turned_up(losses := trainer.validation_losses):
                        _log.warning("%s", overfitting_advice(losses, config, out))
                        warned = True
                trainer.save_state(state_path)
            if main:
                for name, value in figures.items():
                    writer.add_scalar(name, value, trainer.step)
                if report is not None:
                    report(trainer.step, figures)
    accelerator.wait_for_everyone()
    last = {"step": trainer.step, "validation_loss": trainer.validation_losses.get(trainer.step)}
    return info.model_copy(update=last)
