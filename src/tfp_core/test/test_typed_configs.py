"""Settings as people type them, and files that ask for too much."""

import json

import pytest

from tfp_core.checkpoint import load_checkpoint
from tfp_core.config import load_config, read_yaml
from tfp_core.errors import TfpError
from tiny_policies import random_checkpoint


def load(tmp_path, text):
    (tmp_path / "task.yaml").write_text(f"extends: tea_steeping\n{text}\n")
    return load_config(tmp_path / "task.yaml")


def test_leading_zeros_are_decimal(tmp_path):
    config = load(
        tmp_path,
        "training: {steps: 0500}\nmax_duration_s: 030\n"
        "cameras: [{name: 007, topic: image, size: [096, 072]}]",
    )
    assert (config.training.steps, config.max_duration_s) == (500, 30.0)
    assert (config.cameras[0].name, config.cameras[0].size) == ("007", (96, 72))
    assert load_config("tea_steeping", ["training.steps=0500"]).training.steps == 500


@pytest.mark.parametrize("text", ["no", "on", "2026-01-02", "12:30", "048122071136"])
def test_text_stays_text(tmp_path, text):
    assert load(tmp_path, f"instruction: {text}").instruction == text


@pytest.mark.parametrize(("word", "value"), [("yes", True), ("on", True), ("no", False)])
def test_a_switch_takes_the_words_of_yaml_1_1(tmp_path, word, value):
    assert load(tmp_path, f"training: {{compile: {word}}}").training.compile is value


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("training: {steps: 10.000}", "training.steps: must be a whole number"),
        ("training: {steps: '10.000'}", "training.steps: must be a whole number"),
        ("training: {steps: true}", "training.steps: must be a number, but got true"),
        ("training: {state_noise: yes}", "training.state_noise: .*'yes'"),
        ("training: {state_noise: true}", "training.state_noise: must be a number"),
        ("holds_s: [3, true]", "holds_s: must be a number"),
        ("max_duration_s: 1:30", "max_duration_s: .*'1:30'"),
        ("training: {seed: 99999999999999999999}", "training.seed: .*less than or equal to"),
        ("model: {backbone: {blocks: 100000}}", "blocks: .*less than or equal to 64"),
        ("model: {backbone: {blocks: 64, width: 2048}}", "the limit is 300,000,000"),
        ("model: {memory: {kind: s4d, channels: 4096}}", "the limit is 65,536"),
        ("model: {backbone: {kind: pi05, sizes: {layers: 9999}}}", "layers: .*equal to 64"),
        ("training: {compile: !!bool perhaps}", "not valid YAML"),
        ("? [[a], {b: c}]\n: 1", "not valid YAML"),
        ("a: " + "[" * 3000 + "]" * 3000, "nested over 32 deep"),
        ("holds_s: [" + "1," * 400_000 + "]", "holds over 10,000 values"),
    ],
    ids=lambda value: value[:40],
)
def test_a_doubtful_value_is_refused_by_name(tmp_path, text, message):
    with pytest.raises(TfpError, match=message):
        load(tmp_path, text)


def test_merge_keys_still_merge(tmp_path):
    (tmp_path / "a.yaml").write_text("a: &a {x: 1, y: 2}\nb: {<<: *a, y: 3}")
    assert read_yaml(tmp_path / "a.yaml")["b"] == {"x": 1, "y": 3}


def test_a_name_may_begin_with_a_tilde(tmp_path):
    (tmp_path / "task.yaml").write_text("extends: ~tea.yaml")
    with pytest.raises(TfpError, match=r"'~tea\.yaml' is neither a config file nor"):
        load_config(tmp_path / "task.yaml")
    with pytest.raises(TfpError, match="'~tea' is neither a folder nor"):
        load_checkpoint("~tea")
    (tmp_path / "~tea.yaml").write_text("extends: tea_steeping")
    assert load_config(tmp_path / "task.yaml").name == "tea_steeping"


def test_a_checkpoint_cannot_ask_for_a_vast_network(tmp_path):
    path = random_checkpoint(tmp_path).path / "checkpoint.json"
    stored = json.loads(path.read_text())
    stored["config"]["model"]["backbone"]["blocks"] = 100_000
    path.write_text(json.dumps(stored))
    with pytest.raises(TfpError, match=r"checkpoint\.json: .*blocks: .*less than or equal to 64"):
        load_checkpoint(tmp_path)
