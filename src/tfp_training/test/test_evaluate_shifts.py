import json

from tfp_core.bags import Bag, find_bags
from tfp_training.cli import main

ONE_TRIAL = ["evaluate", "tea_steeping", "--trials=1"]


def test_each_shift_is_a_row_and_a_saved_take_names_it(tmp_path, capsys):
    arguments = ["--schedule", "5hz", "--shift", "none", "noise+dim", f"--save={tmp_path}"]
    assert main([*ONE_TRIAL, *arguments, "--json"]) == 0
    results = json.loads(capsys.readouterr().out)["results"]
    assert [(r["shift"], r["schedule"]) for r in results] == [("none", "5hz"), ("dim+noise", "5hz")]
    assert results[0]["event_times_s"] != results[1]["event_times_s"]
    named = []
    for path in find_bags(tmp_path):
        with Bag(path) as bag:
            named.append([note for note in bag.take.notes if note.startswith("shift")])
    assert named == [[], ["shift: dim+noise"]]


def test_the_table_names_the_shift(capsys):
    assert main([*ONE_TRIAL, "--schedule=5hz", "--shift=blur"]) == 0
    heading, row, *_ = capsys.readouterr().out.splitlines()
    assert (heading.split()[:2], row.split()[:2]) == (["Shift", "Schedule"], ["blur", "5hz"])


def test_a_shift_that_cannot_be_made_is_one_message(capsys):
    for arguments, message in [
        (["tea_steeping", "--shift", "camera"], "Did you mean 'cameras'?"),
        (["tea_steeping", "--shift", "dim", "nois"], "Did you mean 'noise'?"),
        (["tea_steeping", "--schedule=5hz", "--shift", "dim", "nois"], "Did you mean 'noise'?"),
        (["tea_steeping", "--shift=dim", "--schedule", "5hz", "jiter"], "Did you mean 'jitter'?"),
        (["tea_steeping", "--shift", ""], "There is no shift ''"),
        (["pusht", "--shift", "dim"], "--shift is for the simulator's scenes"),
    ]:
        assert main(["evaluate", *arguments]) == 2
        assert message in capsys.readouterr().err


def test_the_shipped_checkpoint_steeps_under_three_shifts_at_once(capsys):
    arguments = ["--trials=2", "--schedule=5hz", "--shift=cameras+dim+neighbour", "--json"]
    assert main(["evaluate", "tea_steeping", *arguments]) == 0
    assert json.loads(capsys.readouterr().out)["results"][0]["successes"] == 2
