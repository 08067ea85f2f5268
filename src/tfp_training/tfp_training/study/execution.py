"""Doing a study's runs: collect, train, try. Each stage picks up where it was interrupted."""

from __future__ import annotations

import hashlib
import json
import shlex
import time
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from tfp_core.checkpoint import Checkpoint, load_checkpoint
from tfp_core.config import TaskConfig
from tfp_core.errors import TfpError
from tfp_core.runner import Runner
from tfp_sim.collection import record_take, scene_for, takes_by_seed
from tfp_training.data.episode import Episode
from tfp_training.data.loading import load_dataset
from tfp_training.evaluation import Moment, open_scene, run_trials
from tfp_training.locking import locked
from tfp_training.progress import progress
from tfp_training.study.design import Run, Study, Trials
from tfp_training.study.records import (
    Conditions,
    Record,
    Trial,
    pending,
    read_record,
    record_path,
    write_record,
)
from tfp_training.training.run import CannotResume, train

_VALIDATION_TAG = "loss/validation"


def _validation_loss(checkpoint: Path) -> dict[int, float]:
    """From the run's TensorBoard files, which span every interruption."""
    events = EventAccumulator(str(checkpoint / "tensorboard")).Reload()
    if _VALIDATION_TAG not in events.Tags()["scalars"]:
        return {}
    return {event.step: float(f"{event.value:.4g}") for event in events.Scalars(_VALIDATION_TAG)}


def takes_folder_name(config: TaskConfig) -> str:
    """The same for all configs that would record the same takes."""
    streams = config.observation_topics, config.robot.action_topics
    cameras = [(camera.name, camera.compressed) for camera in config.cameras]
    goals = [config.goals, config.holds_s] if config.goals else []
    recorded = json.dumps([config.scene, config.instruction, streams, cameras, *goals])
    return f"{config.name}_{hashlib.sha256(recorded.encode()).hexdigest()[:8]}"


class Worker:
    """Results go to `out`; demonstrations and checkpoints, which can be made again, to `work`.

    Any number of workers may share both folders.
    """

    def __init__(self, study: Study, out: Path, work: Path, cpu: bool = False) -> None:
        self._study, self._out, self._work, self._cpu = study, out, work, cpu
        self._takes: dict[tuple[Path, int], list[Path]] = {}

    def complete(self, run: Run) -> list[Record]:
        """Do what is left of `run`, unless another worker is at it. Returns the new results."""
        folder = self._work / self._study.name / run.name
        if not pending(self._out, run):
            return []
        with locked(folder) as ours:
            if not ours or not pending(self._out, run):
                return []
            episodes = self._episodes(run)
            began_s = time.process_time()
            try:
                checkpoint = self._train(run, episodes, folder / "checkpoint")
            except CannotResume as error:
                raise TfpError(
                    f"{error.cause}. Remove it, or give the study a new name."
                ) from error
            training_s = time.process_time() - began_s
            plain = record_path(self._out, run, "")
            if plain.exists() and read_record(plain).checkpoint != checkpoint.identity:
                raise TfpError(
                    f"{plain}: is of other weights than {checkpoint.path}, so an intervention "
                    "would not compare with it. Move it away, or give --out a new folder."
                )
            return [
                self._record(run, name, checkpoint, training_s) for name in pending(self._out, run)
            ]

    def _collect(self, config: TaskConfig, folder: Path, count: int) -> list[Path]:
        with locked(folder, wait=True):
            takes = takes_by_seed(folder, config.name)
            if missing := [seed for seed in range(count) if seed not in takes]:
                with scene_for(config) as scene, progress(f"{config.name} take", count) as update:
                    for done, seed in enumerate(missing, start=count - len(missing) + 1):
                        takes[seed], _ = record_take(scene, config, folder, seed)
                        update(done, "")
        return [takes[seed] for seed in range(count)]

    def _episodes(self, run: Run) -> Sequence[Episode]:
        folder = self._work / "data" / takes_folder_name(run.config)
        wanted = folder, self._study.tasks[run.task].demonstrations
        if wanted not in self._takes:
            self._takes[wanted] = self._collect(run.config, *wanted)
        return load_dataset(self._takes[wanted], run.config).episodes

    def _train(self, run: Run, episodes: Sequence[Episode], folder: Path) -> Checkpoint:
        selection = ["--task", run.task, "--method", run.method, "--seed", str(run.seed)]
        with progress(f"{run.name} step", run.config.training.steps) as update:
            train(
                run.config,
                episodes,
                folder,
                resume=True,
                cpu=self._cpu,
                command=shlex.join(["tfp", "study", self._study.name, *selection]),
                report=lambda step, _: update(step, ""),
            )
        return load_checkpoint(folder)

    def _try(self, run: Run, checkpoint: Checkpoint, settings: Trials) -> list[Trial]:
        first, count = self._study.first_scene, self._study.tasks[run.task].trials
        runner = Runner(
            checkpoint, first, settings.clock_scale, settings.fixed_dt_s, settings.clear_memory
        )
        forget_at = None if settings.forget_at is None else Moment.parse(settings.forget_at)
        trials: list[Trial] = []
        with (
            closing(open_scene(runner.config)) as scene,
            progress(f"{run.name} trial", count * len(settings.schedules)) as update,
        ):
            for schedule in settings.schedules:
                for outcome in run_trials(
                    scene, runner, schedule, count, first, forget_at, settings.stop_when_lost
                ):
                    measured = outcome.quantities.items()
                    trial = Trial(
                        schedule=schedule,
                        scene=scene.seed,
                        success=outcome.success,
                        reason="" if outcome.success else outcome.reason,
                        quantities_s={k: s if s is None else round(s, 4) for k, s in measured},
                    )
                    trials.append(trial)
                    update(len(trials), schedule)
        return trials

    def _record(
        self, run: Run, intervention: str, checkpoint: Checkpoint, training_s: float
    ) -> Record:
        began_s = time.process_time()
        trials = self._try(run, checkpoint, run.trials[intervention])
        cpu_s = {"trials": round(time.process_time() - began_s, 1)}
        takes = sorted({*checkpoint.info.trained_on, *checkpoint.info.held_out})
        record = Record(
            task=run.task,
            method=run.method,
            seed=run.seed,
            intervention=intervention,
            conditions=Conditions.of(self._study, run, intervention),
            checkpoint=checkpoint.identity,
            data=hashlib.sha256("".join(takes).encode()).hexdigest()[:16],
            validation_loss={} if intervention else _validation_loss(checkpoint.path),
            cpu_s=cpu_s if intervention else {"training": round(training_s, 1), **cpu_s},
            trials=tuple(trials),
        )
        write_record(record_path(self._out, run, intervention), record)
        return record
