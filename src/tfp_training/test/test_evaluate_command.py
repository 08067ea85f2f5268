import json

import pytest

from tfp_core.checkpoint import load_checkpoint
from tfp_core.runner import Runner
from tfp_core.shipped import CHECKPOINT_DIR
from tfp_training.cli import main
from tfp_training.confidence import wilson_interval
from tfp_training.evaluation import open_scene, run_trials
from tiny_policies import random_checkpoint


def evaluate(capsys, *arguments, checkpoint="tea_steeping"):
    assert main(["evaluate", checkpoint, "--json", *arguments]) == 0
    return json.loads(capsys.readouterr().out)["results"]


def test_the_shipped_checkpoint_steeps_under_every_schedule(capsys):
    results = evaluate(capsys, "--trials", "2")
    assert [result["schedule"] for result in results] == ["10hz", "5hz", "jitter", "dropout"]
    for result in results:
        assert result["successes"] == result["trials"] == 2
        assert result["event_times_s"] == pytest.approx([3.0, 3.0], abs=0.15)


@pytest.mark.parametrize(("scale", "low_s", "high_s"), [("0.5", 4.5, 7.5), ("2", 1.0, 2.2)])
def test_the_immersion_follows_the_supplied_clock(capsys, scale, low_s, high_s):
    results = evaluate(
        capsys, "--schedule", "10hz", "jitter", "--trials", "1", "--clock-scale", scale
    )
    assert [low_s < result["event_times_s"][0] < high_s for result in results] == [True, True]


@pytest.mark.parametrize(
    ("checkpoint", "quantities"),
    [
        ("button_press", ["press"]),
        ("delayed_passage", ["wait"]),
        ("interception", ["chase"]),
        ("staged_heating", ["preheating", "cooking"]),
        ("counting_pick_and_place", []),
        ("object_swapping", []),
        ("water_pouring", []),
    ],
)
def test_each_other_shipped_checkpoint_does_its_task(capsys, checkpoint, quantities):
    (result,) = evaluate(capsys, "--schedule", "jitter", "--trials", "2", checkpoint=checkpoint)
    assert result["successes"] >= 1 and list(result["quantities_s"]) == quantities


def test_forgetting_the_cue_loses_the_passage_and_forgetting_before_it_does_not(capsys):
    def successes(moment):
        arguments = "--schedule", "5hz", "--trials", "1", "--forget-at", moment
        return evaluate(capsys, *arguments, checkpoint="delayed_passage")[0]["successes"]

    assert (successes("start+0.2"), successes("cue+4")) == (1, 0)


def test_stopping_a_lost_trial_changes_no_verdict():
    runner = Runner(load_checkpoint("button_press"), clock_scale=0.6)
    with open_scene(runner.config) as scene:
        (whole,), (cut,) = (
            run_trials(scene, runner, "5hz", 1, stop_when_lost=stop) for stop in (False, True)
        )
    assert whole.reason == cut.reason == "the press was too long" and cut.done
    assert whole.quantities["press"] > 3.5 and cut.quantities["press"] is None


def test_shipped_checkpoints_are_small():
    assert 0 < max(path.stat().st_size for path in CHECKPOINT_DIR.glob("*/*")) < 4_000_000


def test_bad_input_is_one_message(tmp_path, capsys):
    random_checkpoint(tmp_path)
    for arguments, message in [
        (["tea_steeping", "--schedule", "10hz", "jiter"], "Did you mean 'jitter'?"),
        (["tea_steeping", "--forget-at", "entered-tea"], "is not a moment"),
        (["tea_steeping", "--forget-at", "enter_tea+1"], "Did you mean 'entered_tea'?"),
        (["pi05_tiny"], "tfp run record task:=pi05_tiny"),
        ([str(tmp_path)], "has no simulator scene"),
    ]:
        assert main(["evaluate", *arguments]) == 2
        assert message in capsys.readouterr().err


def test_wilson_interval():
    assert wilson_interval(19, 20) == pytest.approx((0.7639, 0.9911), abs=1e-4)
    assert wilson_interval(0, 50) == pytest.approx((0.0, 0.0713), abs=1e-4)
