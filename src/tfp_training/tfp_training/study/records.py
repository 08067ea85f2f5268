"""The raw results: a file for each set of trials, with all that produced them."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Literal

from pydantic import Field

from tfp_core.atomic import replacing
from tfp_core.bags.take import Stored, parse_stored
from tfp_core.config import TaskConfig, validate
from tfp_core.config.section import differences
from tfp_core.errors import TfpError
from tfp_training.study.design import Run, Study, Trials, make_run

RECORD_FORMAT = 1
TRIALS_FOLDER = "trials"


class Trial(Stored):
    schedule: str
    scene: int
    success: bool
    reason: str = ""  # of a failure
    quantities_s: dict[str, float | None] = Field(default_factory=dict)


class Conditions(Stored):
    """What must be the same for two records to be of one experiment."""

    config: TaskConfig
    demonstrations: int
    first_scene: int
    scenes: int
    evaluation: Trials

    @classmethod
    def of(cls, study: Study, run: Run, intervention: str) -> Conditions:
        task = study.tasks[run.task]
        return cls(
            config=run.config,
            demonstrations=task.demonstrations,
            first_scene=study.first_scene,
            scenes=task.trials,
            evaluation=run.trials[intervention],
        )


class Record(Stored):
    format: Literal[1] = 1
    task: str
    method: str
    seed: int
    intervention: str = ""
    conditions: Conditions
    checkpoint: str  # its identity
    data: str  # a digest of the demonstrations
    validation_loss: dict[int, float] = Field(default_factory=dict)  # by step
    cpu_s: dict[str, float] = Field(default_factory=dict)  # by stage, since the last interruption
    trials: tuple[Trial, ...] = Field(min_length=1)


def record_path(out: Path, run: Run, intervention: str) -> Path:
    return out / TRIALS_FOLDER / f"{run.name}{intervention and '.'}{intervention}.json"


def pending(out: Path, run: Run) -> list[str]:
    """The run's sets of trials that have no result yet."""
    return [name for name in run.trials if not record_path(out, run, name).exists()]


def write_record(path: Path, record: Record) -> None:
    """JSON with a line for each trial, so that version control shows which of them changed."""
    head = record.model_dump(mode="json", exclude={"trials"})
    lines = [f" {json.dumps(key)}: {json.dumps(value)}," for key, value in head.items()]
    trials = ",\n".join(f"  {t.model_dump_json(exclude_defaults=True)}" for t in record.trials)
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as scratch:
        scratch.write_text("\n".join(["{", *lines, ' "trials": [', trials, " ]", "}\n"]), "utf-8")


def read_record(path: Path) -> Record:
    return validate(Record, parse_stored(path.read_bytes(), RECORD_FORMAT, str(path)), path)


def read_records(study: Study, out: Path) -> list[Record]:
    """Every result under `out`. It is an error if one was made under other conditions."""
    records = []
    for path in sorted((out / TRIALS_FOLDER).glob("*.json")):
        record = read_record(path)
        remedy = "Move it away, or give --out a new folder."
        known = record.task in study.tasks and record.method in study.methods
        run = make_run(study, record.task, record.method, record.seed) if known else None
        if run is None or record.intervention not in run.trials:
            raise TfpError(f"{path}: is not part of study '{study.name}'. {remedy}")
        if path != record_path(out, run, record.intervention):
            raise TfpError(
                f"{path}: is a copy of another result, which would count twice. {remedy}"
            )
        wanted = Conditions.of(study, run, record.intervention)
        if changes := differences(record.conditions.model_dump(), wanted.model_dump()):
            raise TfpError(f"{path}: is of another experiment: {'; '.join(changes)}. {remedy}")
        records.append(record)
    return records
