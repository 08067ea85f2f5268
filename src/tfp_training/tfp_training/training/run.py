"""A whole training run in its output folder: start or resume, step, validate, save."""

from __future__ import annotations

import json
import logging
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

import torch
from accelerate import Accelerator
from accelerate.utils import broadcast_object_list
from torch import Tensor
from torch.utils.tensorboard import SummaryWriter

from tfp_core.checkpoint import Checkpoint, CheckpointInfo, load_checkpoint, save_checkpoint
from tfp_core.checkpoint.store import WEIGHTS_FILE
from tfp_core.checkpoint.weights import load_weights, read_tensors
from tfp_core.config import TaskConfig, TrainingConfig
from tfp_core.config.section import differences
from tfp_core.errors import TfpError
from tfp_core.policy import Policy
from tfp_core.shipped import CHECKPOINT_DIR
from tfp_training.data.episode import Episode
from tfp_training.locking import locked
from tfp_training.training.footprint import gigabytes
from tfp_training.training.hesitations import without_hesitations
from tfp_training.training.preparation import describe, split, with_recorded_lag
from tfp_training.training.processes import make_accelerator
from tfp_training.training.recorded_size import recorded_size
from tfp_training.training.soap import REFRESH_STEPS
from tfp_training.training.trainer import RESUME_FORMAT, Trainer, learning_rate
from tfp_training.training.validation import (
    BEST_FOLDER,
    best_step,
    has_turned_up,
    overfitting_advice,
)

RESUME_FILE = "resume.safetensors"

# These divide the work without changing its result, so a run may resume with others.
_DIVISION = {"episodes_per_pass", "activation_checkpointing", "shard", "workers"}
# Reading a loss makes a GPU wait, so it is done for several steps at once, when soap waits anyway.
GPU_LOG_STEPS = REFRESH_STEPS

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


def _starting_point(config: TaskConfig, parent: Checkpoint) -> Checkpoint:
    """In the first release `tea_steeping` named the plain weights. Configs for those get them."""
    if parent.path == CHECKPOINT_DIR / "tea_steeping":
        plain = load_checkpoint(CHECKPOINT_DIR / "tea_steeping_plain")
        if config.model.backbone == plain.info.config.model.backbone:
            _log.warning(
                "This config's model is that of tea_steeping_plain, so training starts from those "
                "weights. To start from the shipped tea_steeping, extend tea_steeping_robust."
            )
            return plain
    return parent


def _has(settings: Any, dotted: str) -> bool:
    key, _, rest = dotted.partition(".")
    # The keys under `goals` are the user's own, and no release adds one.
    return key in settings and (not rest or key == "goals" or _has(settings[key] or {}, rest))


def _resumed_info(
    path: Path, given: TaskConfig, info: CheckpointInfo, repeats: list[int]
) -> CheckpointInfo:
    """The saved run's description, if this invocation would continue that very run."""
    _, metadata = read_tensors(path)
    if metadata.get("format") != RESUME_FORMAT:
        raise TfpError(f"{path}: has format {metadata.get('format')}. If it is newer, update TFP.")
    saved = CheckpointInfo.model_validate_json(metadata["info"])
    # A task may gain a scene between releases, and training does not read it.
    unread: dict[str, Any] = {"scene": True, "scene_options": True, "training": {*_DIVISION}}
    if "segment_length" not in given.training.model_fields_set:  # it was chosen for the user
        unread["training"].add("segment_length")
    found = differences(
        saved.config.model_dump(exclude=unread), info.config.model_dump(exclude=unread)
    )
    # The run cannot have had a setting that is newer than its file, whatever the config now says.
    stored = json.loads(metadata["info"])["config"]
    newer = [change for change in found if not _has(stored, change.partition(" ")[0])]
    changes = [change for change in found if change not in newer]
    if (saved.trained_on, saved.held_out) != (info.trained_on, info.held_out):
        changes.append("the episodes, their split or --init differ")
    elif json.loads(metadata.get("repeats", "[]")) != repeats:
        changes.append("the takes' weights differ")
    if changes:
        raise CannotResume(path.parent, changes)
    if newer:
        _log.warning(
            "%s: is older than some settings, and goes on as it began: %s.",
            path.parent,
            "; ".join(change.partition(", and is now")[0] for change in newer),
        )
    division = info.config.training.model_dump(include=_DIVISION)
    training = saved.config.training.model_copy(update=division)
    return saved.model_copy(
        update={"config": saved.config.model_copy(update={"training": training})}
    )


def _save(out: Path, policy: Policy, trainer: Trainer, accelerator: Accelerator) -> None:
    """Write the present averaged weights, and keep them as the best if validation says so."""
    average = trainer.average()
    if not accelerator.is_main_process:
        return
    step = trainer.step
    losses = trainer.validation_losses
    info = trainer.info.model_copy(update={"validation_loss": losses.get(step)})
    weights = {**policy.stored_weights(), **average}
    is_best = step in losses and best_step(losses) == step
    for folder in (out, out / BEST_FOLDER) if is_best else (out,):
        save_checkpoint(folder, info, weights, step, policy.backbone.base_fingerprint())


def _plan(trainer: Trainer, accelerator: Accelerator) -> str:
    recipe, processes = trainer.info.config.training, accelerator.num_processes
    device = accelerator.device
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else device.type.upper()
    weights = trainer.footprint.weights(recipe, processes)
    activations = trainer.footprint.activations(recipe, processes)
    free = f", of {gigabytes(trainer.free_bytes)} free" if trainer.free_bytes else ""
    return (
        f"On {f'{processes} x ' * (processes > 1)}{name}, expect {gigabytes(weights)} for the "
        f"weights and their optimiser and {gigabytes(activations)} for activations{free}."
    )


@contextmanager
def _explaining_memory() -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise TfpError(
            f"The GPU's memory ran out ({'.'.join(str(error).split('.')[1:3]).strip()}). Lower "
            "training.episodes_per_pass, or set training.activation_checkpointing=true or, with "
            "several GPUs, training.shard=true. You can add them with --resume."
        ) from error


def _steps(trainer: Trainer, at_once: int) -> Iterator[tuple[int, dict[str, float]]]:
    """Train to the end, and give each step with its figures. A step that saves is given at once."""
    recipe = trainer.info.config.training
    losses: list[Tensor] = []
    while trainer.step < recipe.steps:
        losses.append(trainer.learn(trainer.next_batch()))
        if trainer.step % at_once == 0 or _saves(trainer.step, recipe):
            for step, loss in enumerate(trainer.read(losses), trainer.step - len(losses) + 1):
                yield (
                    step,
                    {"learning_rate": learning_rate(step - 1, recipe), "loss/training": loss},
                )
            losses.clear()


def _saves(step: int, recipe: TrainingConfig) -> bool:
    return step % recipe.save_every == 0 or step == recipe.steps


def _is_whole(out: Path) -> bool:
    try:
        read_tensors(load_checkpoint(out).path / WEIGHTS_FILE)
    except TfpError:
        return False
    return True


@_explaining_memory()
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
    say: Callable[[str], None] | None = None,
    on_save: Callable[[int], None] | None = None,
) -> CheckpointInfo:
    """Train `config`'s policy on `episodes`, keeping a whole checkpoint in `out` throughout.

    `parent` gives the starting weights for fine-tuning. `report` gets each step and its figures.
    `hold_out` names the validation episodes by fingerprint, in place of a random share. `weights`
    says, also by fingerprint, how many times as often as the others an episode is drawn. `say` is
    told the device and the memory that the run expects to need. `on_save` gets each saved step,
    on every process.
    """
    check_output(out, resume)
    accelerator = make_accelerator(config, cpu)
    recipe = config.training
    main = accelerator.is_main_process
    if parent is not None:
        parent = _starting_point(config, parent)
    training, validation = split(episodes, config, hold_out)
    lagging = with_recorded_lag(config, training)
    training, validation = (without_hesitations(part, lagging) for part in (training, validation))
    info = describe(config, training, validation, command, parent.info if parent else None)
    repeats = [weights.get(episode.fingerprint, 1) for episode in training] if weights else []
    if set(repeats) == {1}:
        repeats = []
    state_path = out / RESUME_FILE
    # One process decides, since the file appears as soon as the run begins.
    (resuming,) = broadcast_object_list([state_path.exists()])
    if resuming:
        info = _resumed_info(state_path, config, info, repeats)
    elif config.model.lockstep:
        info = info.model_copy(update={"recorded_size": recorded_size(training, config)})

    torch.manual_seed(recipe.seed)
    policy = Policy(info.config, info.statistics)
    if parent is not None:
        load_weights(policy, parent.path / WEIGHTS_FILE)
    elif not resuming:
        policy.backbone.load_pretrained()
    if say is not None and policy.backbone.pooling_key() is not None:
        say("Filling the cache of the frozen model's features, where it lacks a take.")
    trainer = Trainer(policy, info, training, accelerator, repeats)
    if say is not None:
        say(_plan(trainer, accelerator))

    with ExitStack() as stack:
        stack.callback(trainer.close)
        if main:
            stack.enter_context(_claimed(out))
        if resuming:
            trainer.load_state(state_path)
        else:
            trainer.save_state(state_path)
        if main:
            writer = SummaryWriter(str(out / "tensorboard"), purge_step=trainer.step + 1)
            stack.enter_context(closing(writer))
        (damaged,) = broadcast_object_list([main and trainer.step > 0 and not _is_whole(out)])
        if damaged:
            _log.warning("%s: the checkpoint is missing or damaged. Writing it again.", out)
            _save(out, policy, trainer, accelerator)
        warned = False
        at_once = 1 if accelerator.device.type == "cpu" else GPU_LOG_STEPS
        for step, figures in _steps(trainer, at_once):
            if _saves(step, recipe):
                if validation and (main or trainer.sharded):
                    figures["loss/validation"] = trainer.validate(validation)
                _save(out, policy, trainer, accelerator)
                if main and not warned and has_turned_up(losses := trainer.validation_losses):
                    _log.warning("%s", overfitting_advice(losses, config, out))
                    warned = True
                trainer.save_state(state_path)
            if main:
                for name, value in figures.items():
                    writer.add_scalar(name, value, step)
                if report is not None:
                    report(step, figures)
            if on_save is not None and _saves(step, recipe):
                accelerator.wait_for_everyone()
                on_save(step)
    accelerator.wait_for_everyone()
    last = {"step": trainer.step, "validation_loss": trainer.validation_losses.get(trainer.step)}
    return info.model_copy(update=last)
