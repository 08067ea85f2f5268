"""Which takes `tfp train` learns from."""

import json

import pytest

from sample_takes import (
    COMMANDS,
    CONFIG,
    SETTINGS,
    WRIST,
    frames,
    joints,
    messages,
    pose,
    ticks,
    write_take,
)
from tfp_core.errors import TfpError
from tfp_training.cli import main
from tfp_training.data.loading import load_dataset

GOOD = ["good0", "good1", "good2", "good3"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("takes")
    for name in GOOD:
        write_take(folder / name, messages(6, 3 + int(name[-1]) / 50))
    write_take(folder / "other_hold", messages(8, 5), holds_s=[5.0])
    write_take(folder / "other_task", task="pour")
    degrees = joints(COMMANDS, ticks(50), move=lambda t: [57.3 * pose(t)[0], 0.02])
    write_take(folder / "redo_degrees", messages(commands=degrees))
    write_take(folder / "redo_gap", messages(wrist=frames(WRIST, ticks(10, 2))))
    write_take(folder / "redo_hold", quantities_s={"immersion": 4.0})
    write_take(folder / "redo_outlier", messages(6, 2.1))
    return folder


def used(folder, *include, config=CONFIG):
    return [
        episode.path.name for episode in load_dataset(folder, config, include, vet=True).episodes
    ]


def test_training_leaves_out_exactly_what_inspect_says_to_redo(folder, capsys):
    main(["inspect", str(folder), "--json"])
    redo = [
        path.rpartition("/")[2] for path in json.loads(capsys.readouterr().out)["summary"]["redo"]
    ]
    assert redo[-4:] == ["redo_degrees", "redo_gap", "redo_hold", "redo_outlier"]
    assert used(folder) == used(folder) == GOOD  # also once they are cached
    assert used(folder, "redo") == GOOD + redo[-4:]


def test_takes_of_another_task_or_hold_are_left_out_or_else_named(folder, caplog):
    skipped = {p.name: why for p, why in load_dataset(folder, CONFIG, vet=True).skipped}
    assert skipped["other_task"].startswith("it is a take of 'pour', not of 'dip' (include 'other_")
    assert skipped["other_hold"].startswith("it was recorded for holds of 5 s, not holds of 3 s")
    assert used(folder, "other_tasks") == [*GOOD, "other_hold", "other_task"]
    assert caplog.text.count("is used, although it") == 2


def test_a_renamed_config_takes_one_task_with_a_warning_but_not_two(folder, caplog):
    renamed = CONFIG.model_copy(update={"name": "my_dip"})
    assert used([folder / name for name in GOOD], config=renamed) == GOOD
    assert "The takes are of 'dip', and the config is 'my_dip'" in caplog.text
    with pytest.raises(TfpError, match="No usable take"):
        used(folder, config=renamed)


def test_the_command_refuses_them_and_names_the_flag(folder, tmp_path, capsys):
    (tmp_path / "task.yaml").write_text(json.dumps(SETTINGS))
    arguments = ["train", str(tmp_path / "task.yaml"), "--out", str(tmp_path / "run"), "--steps=1"]
    assert main([*arguments, f"--data={folder}/redo_gap", f"--data={folder}/other_hold"]) == 2
    errors = capsys.readouterr().err
    assert "a gap of 4.00 s" in errors and "(include 'redo' to use it)" in errors
    assert "(include 'other_tasks' to use it)" in errors


def test_if_no_take_has_the_hold_they_are_used_and_each_miss_is_said(folder, caplog):
    assert used([folder / "redo_hold", folder / "redo_gap"]) == ["redo_hold"]
    assert "is used, although: the hold lasted 4.00 s, not 3 ± 0.5 s" in caplog.text


def test_a_misspelt_verdict_is_no_success(tmp_path, capsys):
    path = write_take(tmp_path / "take", messages(1))
    (path / "annotations.json").write_text('{"Outcome": "failure"}')
    with pytest.raises(TfpError, match=r"unknown key 'Outcome'\. Did you mean 'outcome'"):
        load_dataset(path, CONFIG)
    main(["inspect", str(path), "--json"])
    [report] = json.loads(capsys.readouterr().out)["bags"]
    assert report["outcome"] == "unknown" and "unknown key 'Outcome'" in report["problems"][0]
