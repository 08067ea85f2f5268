"""From a failed trial to a corrected one, in the simulator."""

import json

import pytest

from tfp_core.bags import Bag, find_bags
from tfp_core.bags.quality import assess_take
from tfp_core.checkpoint import load_checkpoint
from tfp_core.runner import Runner
from tfp_sim.scenes.tea import TeaSteeping
from tfp_training.cli import main
from tfp_training.evaluation import open_scene, record_correction


def only_take(folder):
    (path,) = find_bags(folder)
    with Bag(path) as bag:
        return bag.take


def test_a_saved_trial_is_replayed_as_a_rollout_with_its_cause(tmp_path, capsys):
    trials, report = tmp_path / "trials", tmp_path / "report.html"
    hurried = ["evaluate", "tea_steeping", "--schedule=10hz", "--trials=1", "--clock-scale=2"]
    assert main([*hurried, "--json"]) == 0
    unsaved = capsys.readouterr().out
    assert main([*hurried, "--json", f"--save={trials}"]) == 0
    assert capsys.readouterr().out == unsaved
    take, cause = only_take(trials), "the immersion was too short"
    assert (take.kind, take.outcome, take.reason, take.seed) == ("rollout", "failure", cause, 10**6)

    assert main(["replay", "tea_steeping", str(trials), "--json", f"--report={report}"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["summary"]["attempts"]["failures"] == {cause: 1}
    assert result["summary"]["held_out"] is None and result["episodes"][0]["waits"] == []
    page = report.read_text().partition("<body>")[2]
    assert f"failure: {cause}" in page and "demonstration" not in page


@pytest.mark.parametrize(
    ("task", "clock_scale", "cause"),
    [("tea_steeping", 2, "the lift is early"), ("tea_steeping_so101", 0.5, "the lift is late")],
)
def test_the_corrector_saves_a_mistimed_hold(tmp_path, task, clock_scale, cause):
    runner = Runner(load_checkpoint(task), clock_scale=clock_scale)
    with open_scene(runner.config) as scene:
        path, outcome = record_correction(scene, runner, runner.config, tmp_path, 7)
    take = only_take(tmp_path)
    assert outcome.success and take.kind == "correction" and cause in take.notes[-1]
    assert take.events[0].stamp_ns < take.takeovers[-1].start_ns < take.events[1].stamp_ns
    assert not assess_take(path, runner.config).redo


def test_an_attempt_that_needs_no_help_is_not_kept(tmp_path):
    runner = Runner(load_checkpoint("tea_steeping"))
    with open_scene(runner.config) as scene:
        path, outcome = record_correction(scene, runner, runner.config, tmp_path, 7)
    assert path is None and outcome.success and not list(tmp_path.iterdir())


def test_a_policy_is_led_to_a_cup_that_stands_where_none_did(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(TeaSteeping, "cup_area_m", ((0.35, -0.19), (0.36, -0.18)))
    command = ["collect", "tea_steeping", "--correct=tea_steeping", "--episodes=1"]
    assert main([*command, f"--out={tmp_path}"]) == 0
    assert "1 (1 successful)" in capsys.readouterr().out
    take = only_take(tmp_path)
    assert take.takeovers[0].start_ns < take.events[0].stamp_ns < take.takeovers[0].end_ns

    assert main(["replay", "tea_steeping", str(tmp_path), "--json"]) == 0
    summary = json.loads(capsys.readouterr().out)["summary"]
    assert (summary["attempts"]["successes"], summary["attempts"]["corrected"]) == (0, 1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["button_press", "--correct=button_press"], "has no scripted corrector"),
        (["tea_steeping", "--correct=tea_steeping_so101"], "has no joint"),
        (["tea_steeping", "--correct=tea_steeping", "--sloppy"], "Leave it out"),
    ],
)
def test_what_cannot_be_corrected_is_refused(tmp_path, capsys, arguments, message):
    assert main(["collect", *arguments, f"--out={tmp_path}"]) == 2
    assert message in capsys.readouterr().err and not list(tmp_path.iterdir())
