"""`tfp replay` on real bags and a tiny untrained network."""

import errno
import json
import logging
import os
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml

import sample_takes as takes
from tfp_core.bags import BagWriter, TakeInfo, message_definition
from tfp_core.bags.definitions import types_from
from tfp_core.checkpoint import CheckpointInfo, Statistics, load_checkpoint, save_checkpoint
from tfp_core.config import TaskConfig
from tfp_core.policy import Policy
from tfp_core.runner import Runner
from tfp_core.sensing.observation import Observation
from tfp_training.cli import main
from tfp_training.data.loading import load_episode

MEMORY_STATE = "tfp_msgs/msg/MemoryState"
MEMORY_STATE_TEXT = (Path(__file__).parents[2] / "tfp_msgs/msg/MemoryState.msg").read_text()
MARKUP = "<img src=x onerror=alert(1)>\"'[red]{{7*7}}"


def make_checkpoint(folder, trained_on=(), kind="tfp", ablation=None):
    model = {
        "backbone": {"conv_channels": [4], "width": 8, "blocks": 1, "heads": 1, "feedforward": 8},
        "memory": {
            "kind": kind,
            "ablation": ablation,
            "channels": 6,
            "tau_min_s": 0.1,
            "tau_max_s": 6,
        },
    }
    config = TaskConfig.model_validate({**takes.SETTINGS, "model": model})
    mean, scale = (0.5, 0.02), (0.4, 0.01)
    statistics = Statistics(
        state_mean=mean, state_scale=scale, action_mean=mean, action_scale=scale
    )
    torch.manual_seed(0)
    weights = {
        k: v + 0.05 * torch.randn_like(v) if v.ndim > 1 else v
        for k, v in Policy(config, statistics).state_dict().items()
    }
    info = CheckpointInfo(
        config=config,
        statistics=statistics,
        cadence_s=(0.1, 0.1),
        origin="real",
        trained_on=trained_on,
    )
    save_checkpoint(folder, info, weights)
    return folder


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("takes")
    takes.write_take(folder / "first")
    takes.write_take(folder / "second", takes.messages(hold_s=2.5), outcome="failure")
    return folder


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory, data):
    fingerprint = load_episode(data / "first", takes.CONFIG).fingerprint
    return make_checkpoint(tmp_path_factory.mktemp("checkpoint"), (fingerprint,))


@pytest.fixture
def replay(checkpoint, capsys):
    def run(*arguments, status=0, checkpoint=checkpoint):
        assert main(["replay", str(checkpoint), *map(str, arguments)]) == status
        out, err = capsys.readouterr()
        return err if status else json.loads(out) if "--json" in arguments else out

    return run


def test_json_holds_the_runners_own_answers_and_marks_each_take(replay, checkpoint, data):
    first, second = replay(data, "--json", "--seed", 3)["episodes"]
    assert (first["path"], first["split"]) == (str(data / "first"), "trained_on")
    assert second["split"] == "held_out"
    assert first["action_mae"] > 0
    assert [wait["timed"] for wait in first["waits"]] == [True]

    runner, episode = (
        Runner(load_checkpoint(checkpoint), 3),
        load_episode(second["path"], takes.CONFIG),
    )
    expected = [runner.query(episode.observation(index)) for index in range(len(episode))]
    assert second["queries"] == [
        {"stamp_ns": q.stamp_ns, "dt_s": q.dt_s, "action": q.chunk.positions[0].tolist()}
        for q in expected
    ]


def test_held_out_judges_only_the_takes_that_were_not_trained_on(replay, data):
    assert "was trained on all 1" in replay(data, "--held-out", status=2)  # the other one failed
    result = replay(data, "--held-out", "--include", "failed", "--json")
    assert [episode["path"] for episode in result["episodes"]] == [str(data / "second")]
    assert result["summary"]["trained_on"] is None
    assert "flatter the policy" in replay(data / "first")


def test_terminal_escapes_in_names_are_written_out(checkpoint, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(logging.root, "handlers", [])  # so that the command sets up its own
    escape = "\x1b]0;title\x07\x9b2J"
    good = write_rollout(tmp_path / f"a{escape}", checkpoint)
    bad = takes.write_take(tmp_path / f"b{escape}", takes.messages(wrist=[]))
    report = tmp_path / f"c{escape}.html"
    arguments = [checkpoint, good, bad, "--recorded-stamps", "--report", report]
    assert main(["replay", *map(str, arguments)]) == 0
    printed = "".join(capsys.readouterr())
    assert not set("\x1b\x07\x9b") & set(printed)
    assert all(f"{name}\\x1b]0;title" in printed for name in "abc")


def test_a_full_disk_costs_neither_the_figures_nor_the_earlier_report(
    checkpoint, data, tmp_path, capsys, monkeypatch
):
    def no_space(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    report = tmp_path / "report.html"
    command = ["replay", str(checkpoint), str(data / "first"), "--report", str(report)]
    assert main(command) == 0
    earlier, _ = report.read_bytes(), capsys.readouterr()
    monkeypatch.setattr(os, "fsync", no_space)
    assert main([*command, "--seed", "1"]) == 2
    out, err = capsys.readouterr()
    assert "Action error, trained on" in out
    assert f"{report}: " in err and "No space left on device" in err
    assert list(tmp_path.iterdir()) == [report] and report.read_bytes() == earlier


def test_options_retime_the_take(replay, data):
    def queries(*options):
        return replay(data / "first", "--json", *options)["episodes"][0]["queries"][1:]

    assert {query["dt_s"] for query in queries("--schedule", "5hz", "--clock-scale", 2)} == {0.4}
    assert {query["dt_s"] for query in queries("--schedule", "dropout", "--fixed-dt", 0.3)} == {0.3}
    assert queries("--clear-memory") != queries()


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


def test_the_report_is_self_contained_and_text_from_bags_stays_text(replay, tmp_path):
    bag = takes.write_take(tmp_path / f"a{MARKUP}", instruction=f"b{MARKUP}")
    other = takes.write_take(tmp_path / f"c{MARKUP}", takes.messages(wrist=[]))
    printed = replay(bag, other, "--report", tmp_path / "new/report.html")
    assert "Timing failed: 0 of 1" in printed
    page = Page(tmp_path / "new/report.html")
    assert all(f"{prefix}{MARKUP}" in page.text for prefix in "abc")
    for tag, attributes in page.tags:
        assert tag not in ("script", "link", "iframe")
        assert not {"onerror", "href"} & set(attributes)
        assert attributes.get("src", "data:").startswith("data:")
    described = [
        attributes.get("alt", attributes.get("aria-label", "")) for _, attributes in page.tags
    ]
    for part in ("static at", "wrist at", "lift", "Interval", "Write gain"):
        assert any(text.startswith(part) for text in described)


@pytest.mark.parametrize(("kind", "ablation"), [("s4d_dt", None), ("tfp", "learned_gate")])
def test_a_memory_without_time_constants_gets_a_report(replay, data, tmp_path, kind, ablation):
    other = make_checkpoint(tmp_path / "other", kind=kind, ablation=ablation)
    replay(data / "first", "--report", tmp_path / "report.html", checkpoint=other)
    assert ("no write gains" in Page(tmp_path / "report.html").text) == (ablation is None)


def test_a_report_replaces_only_a_report(replay, data, tmp_path):
    report = tmp_path / "report.html"
    replay(data / "first", "--report", report)
    replay(
        data / "first", "--report", report, checkpoint=make_checkpoint(tmp_path / "c", kind="none")
    )
    assert "no write gains" in Page(report).text
    report.write_text("my notes")
    assert "is not a replay report" in replay(data, "--report", report, status=2)
    assert "is not a folder" in replay(data, "--report", report / "inside.html", status=2)
    assert "is a folder" in replay(data, "--report", tmp_path, status=2)
    assert report.read_text() == "my notes"


def test_another_config_may_change_topics_but_not_inputs(replay, tmp_path):
    bag = takes.write_take(tmp_path / "bag", takes.messages(commands=[]))
    assert "joint_commands" in replay(bag, status=2)
    task = tmp_path / "task.yaml"
    robot = {"joints": list(takes.JOINTS), "action_source": "future_states"}
    task.write_text(yaml.safe_dump({**takes.SETTINGS, "robot": robot}))
    assert replay(bag, "--task", task, "--json")["episodes"][0]["action_mae"] > 0
    assert "the checkpoint takes cameras static 32x24" in replay(
        bag, "--task", "tea_steeping", status=2
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--schedule", "jiter"], "Did you mean 'jitter'"),
        (["--clock-scale", "nan"], "positive number"),
        (["--recorded-stamps"], "holds no memory_state"),
        (["--recorded-stamps", "--schedule", "5hz"], "Give only one"),
        (["--include", "failed"], "is for --held-out"),
        (["no_such_bag"], "no_such_bag"),
    ],
)
def test_bad_input_is_named(replay, data, options, message):
    assert message in replay(data, *options, status=2)


def write_rollout(path, checkpoint, lost=None):
    """A live run that skipped frames and paired older messages than offline alignment would."""
    store = types_from(((MEMORY_STATE, MEMORY_STATE_TEXT),))
    kinds, runner = store.types, Runner(load_checkpoint(checkpoint))
    with BagWriter(path, TakeInfo.for_task(takes.CONFIG, origin="real", source="policy")) as bag:
        for topic, kind, log_time_ns, data in takes.messages(3.0):
            bag.add_topic(topic, kind)
            bag.write(topic, log_time_ns, data)
        definition = message_definition(MEMORY_STATE, {MEMORY_STATE: MEMORY_STATE_TEXT})
        bag.add_topic("memory_state", MEMORY_STATE, definition)
        for index, t in enumerate([0.3, 0.4, 0.7, 0.8, 1.3, 1.5]):
            images = {"static": takes.picture(t), "wrist": takes.picture(t - 0.1)}
            query = runner.query(Observation(takes.ns(t), images, np.array(takes.pose(t - 0.04))))
            stamps = [
                kinds["builtin_interfaces/msg/Time"](*divmod(takes.ns(t - age_s), 10**9))
                for age_s in (0, 0.1, 0.04)
            ]
            message = kinds[MEMORY_STATE](
                kinds["std_msgs/msg/Header"](stamps[0], ""),
                *("episode", index, list(takes.CONFIG.observation_topics), stamps, query.dt_s),
                *(query.state, query.time_constants_s, query.write_gains, 0.0, 0.0, []),
            )
            if index != lost:
                bag.write(
                    "memory_state", takes.ns(t), bytes(store.serialize_cdr(message, MEMORY_STATE))
                )
    return path


def test_recorded_stamps_recompute_the_live_memory(replay, checkpoint, tmp_path):
    bag = write_rollout(tmp_path / "rollout", checkpoint)
    (episode,) = replay(bag, "--recorded-stamps", "--json")["episodes"]
    assert [query["dt_s"] for query in episode["queries"]] == [0.1, 0.1, 0.3, 0.1, 0.5, 0.2]
    assert episode["recorded"]["max_dt_difference_s"] == 0
    assert episode["recorded"]["max_memory_difference"] < 1e-6
    assert "over 6 live queries, Δ differs by at most 0 s" in replay(bag, "--recorded-stamps")

    (scaled,) = replay(bag, "--recorded-stamps", "--json", "--clock-scale", 2)["episodes"]
    assert scaled["recorded"]["max_dt_difference_s"] == 0.5
    assert scaled["recorded"]["max_memory_difference"] > 1e-3


def test_a_rollout_that_cannot_be_recomputed_says_why(replay, checkpoint, tmp_path):
    bag = write_rollout(tmp_path / "rollout", checkpoint, lost=2)
    assert "query 2 is missing" in replay(bag, "--recorded-stamps", status=2)
    other = make_checkpoint(tmp_path / "other", kind="none")
    assert "had 6 channels" in replay(bag, "--recorded-stamps", status=2, checkpoint=other)
