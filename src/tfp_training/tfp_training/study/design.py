"""A study's config, and the runs that it stands for."""

from __future__ import annotations

import logging
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import Field, NonNegativeInt, PositiveInt, field_validator, model_validator

from tfp_core.config import Section, TaskConfig, load_config, read_yaml, validate
from tfp_core.config.task import Name
from tfp_core.config.training import MAX_SEED
from tfp_core.errors import TfpError, suggest
from tfp_core.paths import expand_home
from tfp_core.shipped import CONFIG_DIR
from tfp_sim.collection import FIRST_EVALUATION_SEED
from tfp_sim.scenes import SCENES
from tfp_sim.schedules import SCHEDULES
from tfp_training.evaluation import Moment

STUDY_FORMAT = 1
STUDY_DIR = CONFIG_DIR / "studies"

_log = logging.getLogger(__name__)


def _require_known(what: str, names: Collection[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            raise ValueError(f"there is no {what} '{name}'. {suggest(name, known)}")


class Trials(Section):
    """How a checkpoint is tried."""

    schedules: tuple[str, ...] = Field(
        tuple(SCHEDULES), min_length=1, description="Observation schedules."
    )
    clock_scale: float = Field(1.0, gt=0, description="Multiplies the memory's intervals.")
    fixed_dt_s: float | None = Field(None, gt=0, description="Replaces the measured intervals.")
    clear_memory: bool = Field(False, description="Zero the memory before every query.")
    forget_at: str | None = Field(None, description="Zero it once, as in `pressed+1.5`.")
    stop_when_lost: bool = Field(
        False, description="End a trial once it is too late, without measuring how late."
    )

    @field_validator("schedules")
    @classmethod
    def _schedules_exist(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        _require_known("schedule", names, SCHEDULES)
        return tuple(dict.fromkeys(names))


class Intervention(Trials):
    """More trials of a trained method, with its weights frozen."""

    method: str = Field(description="Whose checkpoints to use.")
    seeds: tuple[NonNegativeInt, ...] = Field(
        (0,), description="Which of them. Default: seed 0, or else the method's first."
    )
    tasks: tuple[str, ...] | None = Field(None, description="Default: all of the method's.")


class Task(Section):
    """A task with a simulator scene."""

    config: str | None = Field(None, description="A config file. Default: the shipped task.")
    demonstrations: int = Field(
        ge=2, le=FIRST_EVALUATION_SEED, description="Scripted takes, from scene 0 on."
    )
    trials: PositiveInt = Field(50, description="Test scenes for each schedule and seed.")
    overrides: tuple[str, ...] = Field((), description="Config changes for every method.")


class Method(Section):
    """A row of the tables."""

    label: str = Field("", description="Its name in tables and figures.")
    seeds: tuple[NonNegativeInt, ...] = Field(
        (0,), description="Training seeds. With none, it runs only when asked for by name."
    )
    tasks: tuple[str, ...] | None = Field(None, description="Default: all of them.")
    overrides: tuple[str, ...] = Field((), description="The config changes that make this method.")


class Study(Section):
    """The content of a study's file."""

    format: Literal[1] = Field(1, description="Version of this file's format.")
    name: Name = Field(description="Names the study's folders.")
    first_scene: int = Field(
        0, ge=0, le=MAX_SEED, description="The first test scene, as for `tfp evaluate --seed`."
    )
    overrides: tuple[str, ...] = Field((), description="Config changes for every run.")
    evaluation: Trials = Trials()
    tasks: dict[Name, Task] = Field(min_length=1)
    methods: dict[Name, Method] = Field(min_length=1)
    interventions: dict[Name, Intervention] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _names_are_defined(self) -> Study:
        _require_known("method", [i.method for i in self.interventions.values()], self.methods)
        _require_known(
            "task", [t for m in self.methods.values() for t in m.tasks or ()], self.tasks
        )
        for intervention in self.interventions.values():
            _require_known("task", intervention.tasks or (), self.tasks)
        return self

    def seeds_of(self, intervention: str) -> tuple[int, ...]:
        """The training seeds whose checkpoints an intervention is tried on."""
        given = self.interventions[intervention]
        trained = self.methods[given.method].seeds
        if "seeds" in given.model_fields_set or 0 in trained:
            return given.seeds
        return (0, *trained[:1])  # 0 is what `--seed 0`, or naming a method without seeds, trains

    def label(self, method: str) -> str:
        return self.methods[method].label or method


@dataclass(frozen=True)
class Run:
    """One training, and the trials of its checkpoint: under "" the plain ones."""

    task: str
    method: str
    seed: int
    config: TaskConfig
    trials: dict[str, Trials]

    @property
    def name(self) -> str:
        return f"{self.task}.{self.method}.{self.seed}"


def shipped_studies() -> list[str]:
    return sorted(path.stem for path in STUDY_DIR.glob("*.yaml"))


def _warn_of_unreached_interventions(study: Study) -> None:
    for name, given in study.interventions.items():
        method = study.methods[given.method]
        seeds = given.seeds if "seeds" in given.model_fields_set else ()
        missing = [f"seed {seed}" for seed in seeds if seed not in (method.seeds or (0,))]
        missing += [
            f"task {t}" for t in given.tasks or () if t not in (method.tasks or study.tasks)
        ]
        if missing:
            _log.warning(
                "Intervention '%s' asks for %s of method '%s', which the study does not train. "
                "That part runs only if you name it on the command line.",
                *(name, ", ".join(missing), given.method),
            )


def load_study(name_or_path: str | Path) -> Study:
    """A shipped study by name, or a file. A task's `config` may be relative to the file."""
    path = expand_home(name_or_path)
    if not path.is_file():
        if str(name_or_path) not in shipped_studies():
            raise TfpError(
                f"'{name_or_path}' is neither a study file nor a shipped study. "
                f"{suggest(str(name_or_path), shipped_studies())}"
            )
        path = STUDY_DIR / f"{name_or_path}.yaml"
    data = read_yaml(path)
    if isinstance(version := data.get("format"), int) and version > STUDY_FORMAT:
        raise TfpError(f"{path}: has study format {version}, which needs a newer release of TFP.")
    study = validate(Study, data, path)
    _warn_of_unreached_interventions(study)
    tasks = {
        name: task.model_copy(update={"config": str(path.parent / task.config)})
        for name, task in study.tasks.items()
        if task.config and (path.parent / task.config).is_file()
    }
    return study.model_copy(update={"tasks": {**study.tasks, **tasks}})


def make_run(study: Study, task: str, method: str, seed: int) -> Run:
    """Raises for every fault that the configs can show, so that none appears hours later."""
    changes = study.overrides + study.tasks[task].overrides + study.methods[method].overrides
    config = load_config(study.tasks[task].config or task, [*changes, f"training.seed={seed}"])
    if config.scene is None or config.scene not in SCENES:
        raise TfpError(
            f"Task '{task}' needs a simulator scene, but has '{config.scene}'. "
            f"{suggest(str(config.scene), SCENES)}"
        )
    trials = {"": study.evaluation}
    for name, given in study.interventions.items():
        applies = given.method == method and task in (given.tasks or study.tasks)
        if applies and seed in study.seeds_of(name):
            trials[name] = Trials(**given.model_dump(include=set(Trials.model_fields)))
    for settings in trials.values():
        if settings.forget_at is not None:
            Moment.parse(settings.forget_at).check(SCENES[config.scene])
    return Run(task, method, seed, config, trials)


def plan_runs(
    study: Study,
    tasks: Collection[str] = (),
    methods: Collection[str] = (),
    seeds: Collection[int] = (),
) -> list[Run]:
    """The grid, or the part that is named. Every method's first seed comes before any second."""
    try:
        _require_known("task", tasks, study.tasks)
        _require_known("method", methods, study.methods)
    except ValueError as error:
        raise TfpError(f"In study '{study.name}' {error}") from error
    cells = []
    for name, method in study.methods.items():
        if methods and name not in methods:
            continue
        usual = method.seeds or ((0,) if methods else ())
        chosen = seeds if seeds and usual else usual
        for turn, seed in enumerate(dict.fromkeys(chosen)):
            for task in dict.fromkeys(tasks or method.tasks or study.tasks):
                if methods or task in (method.tasks or study.tasks):
                    cells.append((turn, task, name, seed))
    return [make_run(study, *cell[1:]) for cell in sorted(cells, key=lambda cell: cell[0])]
