import json

import pytest

from tfp_core.shipped import CHECKPOINT_DIR
from tfp_training.cli import main
from tfp_training.confidence import wilson_interval
from tiny_policies import random_checkpoint


def evaluate(capsys, *arguments):
    assert main(["evaluate", "tea_steeping", "--json", *arguments]) == 0
    return json.loads(capsys.readouterr().out)["results"]


def test_the_shipped_checkpoint_steeps_under_every_schedule(capsys):
    results = evaluate(capsys, "--trials", "2")
    assert [result["schedule"] for result in results] == ["10hz", "5hz", "jitter", "dropout"]
    for result in results:
        assert result["successes"] == result["trials"] == 2
        assert result["event_times_s"] == pytest.approx([3.0, 3.0], abs=0.5)


@pytest.mark.parametrize(("scale", "low_s", "high_s"), [("0.5", 4.5, 7.5), ("2", 1.0, 2.2)])
def test_the_immersion_follows_the_supplied_clock(capsys, scale, low_s, high_s):
    results = evaluate(
        capsys, "--schedule", "10hz", "jitter", "--trials", "1", "--clock-scale", scale
    )
    assert [low_s < result["event_times_s"][0] < high_s for result in results] == [True, True]


def test_shipped_checkpoints_are_small():
    assert 0 < max(path.stat().st_size for path in CHECKPOINT_DIR.glob("*/*")) < 4_000_000


def test_bad_input_is_one_message(tmp_path, capsys):
    random_checkpoint(tmp_path)
    for arguments, message in [
        (["tea_steeping", "--schedule", "10hz", "jiter"], "Did you mean 'jitter'?"),
        (["water_pouring"], "tfp run record task:=water_pouring"),
        ([str(tmp_path)], "has no simulator scene"),
    ]:
        assert main(["evaluate", *arguments]) == 2
        assert message in capsys.readouterr().err


def test_wilson_interval():
    assert wilson_interval(19, 20) == pytest.approx((0.7639, 0.9911), abs=1e-4)
    assert wilson_interval(0, 50) == pytest.approx((0.0, 0.0713), abs=1e-4)
