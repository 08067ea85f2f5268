"""A plug-in memory or backbone through the commands, with no change to the suite."""

import json

import pytest
import yaml

from sample_plugins import installed
from sample_takes import SETTINGS, messages, write_take
from tfp_core.checkpoint import load_checkpoint
from tfp_training.cli import main
from tfp_training.study.records import read_record
from tiny_policies import BACKBONE


@pytest.fixture(autouse=True)
def lab(tmp_path):
    with installed(tmp_path / "site"):
        yield


def test_plug_ins_train_fine_tune_and_replay(tmp_path):
    for index in range(3):
        write_take(tmp_path / "takes" / f"take_{index}", messages(3 + index / 5, hold_s=0.4))
    model = {
        "backbone": {"kind": "regression", "hidden": 10},
        "memory": {"kind": "stopwatch", "channels": 6, "range_s": 4},
    }
    training = {"steps": 40, "save_every": 40, "warmup_steps": 0, "learning_rate": 0.02}
    task = tmp_path / "task.yaml"
    task.write_text(json.dumps({**SETTINGS, "model": model, "training": training}))
    data = str(tmp_path / "takes")
    train = ["train", str(task), "--data", data, "--cpu", "--out"]
    assert main([*train, str(tmp_path / "start"), "--steps", "1"]) == 0
    assert main([*train, str(tmp_path / "run"), "--init", str(tmp_path / "start")]) == 0
    start = load_checkpoint(tmp_path / "start")
    run = load_checkpoint(tmp_path / "run")
    assert run.info.validation_loss < start.info.validation_loss / 2
    assert run.info.config.model.memory.range_s == 4
    assert not run.policy.memory.rate_head.weight.equal(start.policy.memory.rate_head.weight)
    report = tmp_path / "report.html"
    assert main(["replay", str(run.path), data, "--report", str(report)]) == 0
    assert "take_0" in report.read_text()


def test_a_study_trains_and_evaluates_a_plug_in_memory(tmp_path):
    design = {
        "name": "mine",
        "overrides": [
            f"model.backbone={json.dumps(BACKBONE)}",
            "model.memory.time_constants=softplus",  # as the shipped studies set for every method
            "training.steps=2",
        ],
        "evaluation": {"schedules": ["5hz"]},
        "tasks": {"interception": {"demonstrations": 2, "trials": 1}},
        "methods": {
            "mine": {"overrides": ["model.memory.kind=stopwatch", "model.memory.range_s=3"]}
        },
    }
    (tmp_path / "study.yaml").write_text(yaml.safe_dump(design))
    places = ["--out", str(tmp_path / "out"), "--work", str(tmp_path / "work")]
    assert main(["study", str(tmp_path / "study.yaml"), *places, "--cpu"]) == 0
    record = read_record(tmp_path / "out" / "trials" / "interception.mine.0.json")
    memory = record.conditions.config.model.memory
    assert (memory.kind, memory.range_s, len(record.trials)) == ("stopwatch", 3, 1)
