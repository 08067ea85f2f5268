"""Training, inspect and export honour what a review wrote."""

import json

import numpy as np
import pytest
import yaml

from sample_takes import (
    COMMANDS,
    CONFIG,
    SETTINGS,
    STATIC,
    frames,
    joints,
    messages,
    ns,
    ticks,
    write_take,
)
from tfp_core.bags import TakeEvent, find_bags
from tfp_core.bags.annotations import (
    Annotations,
    Trim,
    read_annotations,
    set_outcome,
    write_annotations,
)
from tfp_core.bags.quality import assess_take
from tfp_core.errors import TfpError
from tfp_training.cli import main
from tfp_training.data.loading import load_dataset, load_episode


def trim(take, start_s, end_s, **more):
    kept = Trim(start_ns=ns(start_s), end_ns=ns(end_s))
    write_annotations(take, Annotations(trim=kept, **more))


def events(name, *times_s):
    return tuple(TakeEvent(name=name, stamp_ns=ns(time_s)) for time_s in times_s)


def test_a_trim_cuts_frames_and_labels_even_of_a_cached_take_and_can_be_taken_back(tmp_path):
    take = write_take(tmp_path / "take")
    whole = load_episode(take, CONFIG)
    trim(take, 0.7, 5.2)
    cut = load_episode(take, CONFIG)
    np.testing.assert_array_equal(cut.stamps_ns, whole.stamps_ns[7:53])
    np.testing.assert_array_equal(cut.images["wrist"], whole.images["wrist"][7:53])
    np.testing.assert_array_equal(cut.states, whole.states[7:53])
    times_ns = np.array([ns(0.6), ns(0.7), ns(5.2), ns(5.3)])
    actions, labelled = cut.actions_at(times_ns)
    assert labelled.tolist() == [False, True, True, False]
    np.testing.assert_allclose(actions[1:3], whole.actions_at(times_ns)[0][1:3])
    assert assess_take(take).duration_s == pytest.approx(4.5)
    write_annotations(take, Annotations())
    assert load_episode(take, CONFIG).fingerprint == whole.fingerprint != cut.fingerprint


def test_a_command_from_before_the_trim_still_stands_at_its_start(tmp_path):
    on_change = joints(COMMANDS, [t for t in ticks(50) if not 1.5 < t < 4.5])
    take = write_take(tmp_path / "take", messages(commands=on_change))
    trim(take, 2.0, 6.0)
    actions, labelled = load_episode(take, CONFIG).actions_at(np.array([ns(2.0), ns(4.0)]))
    assert labelled.all() and actions[:, 0].tolist() == [1.0, 1.0]


def test_trimming_off_a_fault_mends_the_take(tmp_path):
    stalled = frames(STATIC, [t for t in ticks(10, 8) if not 6.0 < t < 7.0])
    take = write_take(tmp_path / "take", messages(8.0, static=stalled))
    assert "a gap of 1.00 s" in assess_take(take).reasons[0]
    trim(take, 0.0, 6.0)
    assert assess_take(take).problems == []
    assert load_dataset(take, CONFIG, vet=True).skipped == []


@pytest.mark.parametrize(
    ("end_s", "marks", "reason"),
    [(3.0, (), "no hold was found"), (4.0, events("", 1.5, 4.5), "the trim cuts off a mark")],
)
def test_a_trim_through_the_hold_keeps_the_take_out(tmp_path, end_s, marks, reason):
    write_take(tmp_path / "whole")
    measured = {"events": {"in": ns(1.5), "out": ns(4.5)}, "quantities_s": {"dip": 3.0}}
    take = write_take(tmp_path / "cut", **measured)
    trim(take, 0.0, end_s, events=marks)
    assert reason in assess_take(take).reasons[0]
    [(skipped, why)] = load_dataset(tmp_path, CONFIG, vet=True).skipped
    assert skipped == take and reason in why


def test_a_trim_outside_the_take_is_named(tmp_path):
    take = write_take(tmp_path / "take")
    trim(take, 20, 30)
    assert "the trim keeps none of it" in assess_take(take).reasons[0]
    with pytest.raises(TfpError, match="the trim keeps none of it"):
        load_episode(take, CONFIG)


def test_a_removed_marker_no_longer_times_the_hold(tmp_path):
    take = write_take(tmp_path / "take", events=events("marker", 0.2, 1.5, 4.5))
    write_annotations(take, Annotations(removed_events=events("marker", 0.2)))
    holds = assess_take(take).holds
    assert (holds.durations_s, holds.source, holds.exact) == ((3.0,), "markers", True)


def test_a_discarded_take_is_left_out_whatever_is_included_and_is_not_to_redo(tmp_path, capsys):
    write_take(tmp_path / "a")
    take = write_take(tmp_path / "b")
    write_annotations(take, Annotations(discarded=True))
    [(skipped, why)] = load_dataset(tmp_path, CONFIG, ["failed", "redo"], vet=True).skipped
    assert skipped == take and "discarded in review" in why
    assert main(["inspect", str(tmp_path), "--json"]) == 0
    summary = json.loads(capsys.readouterr().out)["summary"]
    assert (summary["redo"], summary["discarded"]) == ([], [str(take)])
    assert main(["annotate", str(tmp_path), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["judged"] == 1


def test_other_tools_keep_a_reviews_edits(tmp_path):
    take = write_take(tmp_path / "take")
    trim(take, 0.2, 5.8, discarded=True, removed_events=events("marker", 1))
    before = read_annotations(take)
    set_outcome(take, "failure")
    assert main(["annotate", str(take), "--mark", "15", "--mark", "45"]) == 0
    assert read_annotations(take) == before.updated(outcome="failure", events=events("", 1.5, 4.5))


def test_export_carries_every_edit(tmp_path):
    pytest.importorskip("pyarrow")
    takes = tmp_path / "takes"
    trim(
        write_take(takes / "a", outcome="failure"),
        0.3,
        5.7,
        outcome="success",
        events=events("", 1.5, 4.4),
    )
    write_annotations(write_take(takes / "b"), Annotations(discarded=True))
    (task := tmp_path / "task.yaml").write_text(yaml.safe_dump(SETTINGS))
    exported = str(tmp_path / "exported")
    assert main(["export", str(takes), "--task", str(task), "--out", exported, "--lossless"]) == 0
    assert main(["import", exported, "--out", str(tmp_path / "back")]) == 0
    [path] = find_bags(tmp_path / "back")
    report = assess_take(path, CONFIG)
    assert (report.outcome, report.holds_s) == ("success", (2.9,))
    assert report.duration_s == pytest.approx(5.4)
