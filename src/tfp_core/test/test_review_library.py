"""The review without its page."""

import contextlib
import errno
import json
import os
import shutil
import threading
import time

import cv2
import numpy as np
import pytest

from sample_takes import CONFIG, STATIC, frames, messages, ns, ticks, write_foreign, write_take
from tfp_core.bags import BagWriter, TakeInfo
from tfp_core.bags.annotations import Trim, read_annotations, set_outcome
from tfp_core.bags.survey import survey_bags
from tfp_core.errors import TfpError
from tfp_core.review import Library, edits, timeline, wording
from tfp_core.review.discovery import take_id
from tfp_core.review.reader import Reader
from tfp_core.review.recording import read_recording


def settled(library, condition=lambda entries: True):
    """The entries by name, once none is being checked and `condition` holds."""
    deadline = time.monotonic() + 120
    while True:
        library.watch()
        listing = library.listing
        entries = {entry.found.name: entry for entry in listing.entries.values()}
        is_checking = any(entry.is_checking for entry in entries.values())
        if listing.is_scanned and not is_checking and condition(entries):
            return entries
        assert time.monotonic() < deadline, entries
        time.sleep(0.02)


@pytest.fixture
def review():
    with contextlib.ExitStack() as stack:
        yield lambda *given, **more: stack.enter_context(contextlib.closing(Library(given, **more)))


def shown_s(library, entry, camera, frame):
    """The time that a sample take's picture shows."""
    jpeg = np.frombuffer(library.picture(entry.id, camera, frame), np.uint8)
    return pytest.approx(cv2.imdecode(jpeg, cv2.IMREAD_COLOR)[..., 2].mean() / 30, abs=0.05)


def test_verdicts_are_those_of_inspect_also_from_the_cache(tmp_path, review, monkeypatch):
    paths = [
        write_take(tmp_path / f"take_{number}", messages(7.5, hold_s))
        for number, hold_s in enumerate([3, 3, 3, 3, 3.7, 1.0], start=8)
    ]
    set_outcome(paths[0], "failure")
    expected = [(r.problems, r.reasons, r.holds) for r in survey_bags(paths).reports]
    assert any("outlier" in text for text in expected[4][0])
    for _ in range(2):
        entries = settled(review(tmp_path)).values()
        assert [(e.report.problems, e.report.reasons, e.report.holds) for e in entries] == expected
        assert wording.summary(entries) == [("3 of 6 takes usable", "")]
        monkeypatch.setattr(Reader, "read", lambda *_: "it was read again")


def test_every_kind_of_bag_gives_the_frame_that_is_asked_for(tmp_path, review):
    for kind in ("mcap", "sqlite", "ros1-lz4", "zstd-file", "zstd-message", "split"):
        write_foreign(tmp_path / kind, kind, messages(3))
    burst = [(*row[:2], ns(3), row[3]) for row in frames(STATIC, ticks(10, 3))]
    write_take(tmp_path / "one_log_time", messages(3, static=burst))
    killed = next(write_take(tmp_path / "killed", messages(3)).glob("*.mcap"))
    os.truncate(killed, killed.stat().st_size - 100)
    os.utime(killed, (1, 1))
    library = review(tmp_path)
    entries = settled(library)
    assert len(entries) == 8 and "is cut off" in " ".join(entries["killed"].report.reasons)
    for name, entry in entries.items():
        last = len(entry.recording.stamps_ns) - 1
        for camera, frame in ((0, last), (0, 0), (1, 12)):
            assert shown_s(library, entry, camera, frame) == frame / 10, name
        joints = {j["name"]: j for j in timeline.playback(entry.recording)["joints"]}
        assert joints["lift"]["state"][0] == 0 and joints["grip"]["command"][-1] == 0.02


def test_other_peoples_bags_are_listed_and_played(review):
    if not (folder := os.environ.get("TFP_TEST_BAGS")):
        pytest.skip("TFP_TEST_BAGS is not set")
    library = review(folder)
    entries = settled(library).values()
    assert [entry.error for entry in entries if entry.error] == []
    playable = [entry for entry in entries if entry.is_playable]
    assert any(entry.recording.cameras for entry in playable)
    for entry in playable:
        json.dumps(timeline.playback(entry.recording), allow_nan=False)
        for camera in range(len(entry.recording.cameras)):
            assert library.picture(entry.id, camera, 0).startswith(b"\xff\xd8")


def test_a_failed_write_or_anothers_edit_loses_nothing(tmp_path, review, monkeypatch):
    def no_space(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    take = write_take(tmp_path / "take")
    library = review(take)
    id_ = settled(library)["take"].id
    library.edit(id_, edits.add_mark(ns(1.5)))
    library.edit(id_, edits.add_mark(ns(1.5)))  # a double click
    library.edit(id_, edits.trim(end_ns=ns(5.5)))
    saved = read_annotations(take)
    assert (len(saved.events), saved.trim) == (1, Trim(end_ns=ns(5.5)))
    with monkeypatch.context() as full:
        full.setattr(os, "fsync", no_space)
        with pytest.raises(TfpError, match="No space left"):
            library.edit(id_, edits.set_discarded(True))
        with pytest.raises(TfpError, match="No space left"):
            library.undo(id_)
    with pytest.raises(TfpError, match="must end after it starts"):
        library.edit(id_, edits.trim(start_ns=ns(5.6)))
    assert read_annotations(take) == saved and library.history.last(take) == "the trim"
    assert settled(library)["take"].report.duration_s == 5.5

    set_outcome(take, "failure")
    with pytest.raises(TfpError, match="another program has changed it"):
        library.undo(id_)
    library.edit(id_, edits.set_discarded(True))
    assert read_annotations(take) == saved.updated(
        outcome="failure", outcome_by="person", discarded=True
    )

    (take / "annotations.json").write_text("{ half typed")
    with pytest.raises(TfpError, match="not valid JSON"):
        library.edit(id_, edits.set_outcome("success"))
    assert (take / "annotations.json").read_text() == "{ half typed"
    shutil.rmtree(take)
    with pytest.raises(TfpError, match="moved or deleted"):
        library.edit(id_, edits.set_outcome("success"))
    assert list(tmp_path.iterdir()) == []


def test_a_take_that_is_being_recorded_is_neither_read_nor_edited(tmp_path, review):
    path = tmp_path / "later" / "take"
    library = review(path.parent, busy=lambda: path)
    assert settled(library) == {}
    with BagWriter(path, TakeInfo.for_task(CONFIG, origin="real", source="teleop")):
        entry = settled(library, bool)["take"]
        assert wording.verdict(entry).word == "recording" and entry.recording is None
        with pytest.raises(TfpError, match="being recorded"):
            library.edit(entry.id, edits.set_discarded(True))


def test_while_a_take_is_recorded_only_the_one_that_is_shown_is_read(tmp_path, review):
    write_take(tmp_path / "a", messages(1))
    shown = take_id(write_take(tmp_path / "b", messages(1)))
    busy = [tmp_path / "c"]
    library = review(tmp_path, busy=lambda: busy[0])
    while not any(entry.recording for entry in library.listing.entries.values()):
        library.watch()
        if library.listing.is_scanned and all(e.take for e in library.listing.entries.values()):
            library.watch(shown)
        time.sleep(0.02)
    assert [entry.is_checking for entry in library.listing.entries.values()] == [True, False]
    busy[0] = None
    assert settled(library)["a"].is_playable


def test_trials_are_scored_by_checkpoint_and_help_is_no_success(tmp_path, review):
    def trial(bag, success, **verdict):
        return {"checkpoint": "a", "bag": bag, "verdict": {"success": success, **verdict}}

    write_take(tmp_path / "t_1", source="policy", outcome="failure")
    helped = [{"start_ns": ns(1), "end_ns": ns(2)}]
    write_take(tmp_path / "t_2", source="policy", checkpoint="b", takeovers=helped)
    write_take(tmp_path / ".discarded" / "t_3", source="policy", checkpoint="b")
    listed = [trial("/elsewhere/t_1", False, reason="missed", seed=7), trial(None, True)]
    (tmp_path / "trials_001.json").write_text(json.dumps({"format": 1, "trials": listed}))
    (tmp_path / "trials_002.json").write_text("[")
    library = review(tmp_path)
    entries = settled(library)
    assert [(row["verdict"], row["detail"]) for row in map(wording.row, entries.values())] == [
        ("failure", "seed 7 · missed"),
        ("corrected", "6.0 s · completed with 1 take-over"),
        ("discarded", "6.0 s"),
        ("success", ""),
    ]
    assert "trials_002.json: is not valid JSON" in library.listing.problems[0]
    assert [line[0] for line in wording.summary(entries.values())[:2]] == ["a: 1 of 2", "b: 0 of 1"]
    library.edit(entries["t_1"].id, edits.set_outcome("success"))
    library.bring_back(entries["t_3"].id)
    scores = wording.summary(settled(library).values())
    assert [line[0] for line in scores[:2]] == ["a: 2 of 2", "b: 1 of 2"]
    assert (tmp_path / "t_3").is_dir()


def test_trials_show_their_verdicts_and_the_chosen_one_opens_while_another_is_read(
    tmp_path, review, monkeypatch
):
    def read(_, request):
        if request.path.name == "a_long":
            began.set()
            assert finish.wait(120)
        return read_recording(request)

    began = threading.Event()
    finish = threading.Event()
    monkeypatch.setattr(Reader, "read", read)
    monkeypatch.setattr("tfp_core.review.library._SLOW_READ_S", 0)
    for name in ("a_long", "b_other", "c_chosen"):
        write_take(tmp_path / name, messages(1), source="policy", outcome="failure", reason="wet")
    library = review(tmp_path)
    chosen = take_id(tmp_path / "c_chosen")
    try:
        while not began.wait(0.02):
            library.watch()
        entries = library.listing.entries
        while not (entries[chosen].is_playable and all(e.take for e in entries.values())):
            library.watch(chosen)
            time.sleep(0.02)
            entries = library.listing.entries
    finally:
        finish.set()
    assert [entry.is_checking for entry in entries.values()] == [True, True, False]
    assert {wording.verdict(entry) for entry in entries.values()} == {("failure", "bad", "wet")}


def test_a_name_that_is_not_unicode_can_be_sent(tmp_path, review):
    write_take(tmp_path / "take", messages(1)).rename(tmp_path / os.fsdecode(b"caf\xe9"))
    [entry] = settled(review(tmp_path)).values()
    assert entry.is_playable
    assert (
        b"udce9"
        in json.dumps([wording.row(entry), wording.facts(entry)], ensure_ascii=False).encode()
    )
