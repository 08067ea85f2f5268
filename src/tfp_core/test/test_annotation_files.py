"""annotations.json as people type it."""

import errno
import json
import os

import pytest

from tfp_core.bags.annotations import (
    Annotations,
    Trim,
    read_annotations,
    set_outcome,
    write_annotations,
)
from tfp_core.errors import TfpError


def read(folder, text, encoding="utf-8"):
    (folder / "annotations.json").write_text(text, encoding)
    return read_annotations(folder)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"Outcome": "failure"}', "unknown key 'Outcome'. Did you mean 'outcome'"),
        ('{"outcome": "success", "OUTCOME ": "failure"}', "Did you mean 'outcome'"),
        ('{"outcom": "failure"}', "Did you mean 'outcome'"),
        ('{"event": []}', "Did you mean 'events'"),
        ('{"format": 2, "discard": true}', "Did you mean 'discarded'"),
        ('{"format": 2, "trim": {"start_ns": 5, "end_ns": 5}}', "must come after"),
        ('{"outcome": "failure", "outcome": "success"}', "'outcome' has two values"),
        ('{"outcome": "failed"}', "outcome: Input should be"),
        ('{"events": [{"name": "in", "Stamp_ns": 5}]}', "events.0.stamp_ns"),
    ],
)
def test_what_would_lose_a_verdict_is_refused(tmp_path, text, message):
    with pytest.raises(TfpError, match=f"annotations.json: .*{message}"):
        read(tmp_path, text)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_another_key_is_named_once_and_the_rest_counts(tmp_path, caplog, encoding):
    for _ in range(2):
        assert read(tmp_path, '{"outcome": "failure", "why": "wet"}', encoding).outcome == "failure"
    assert caplog.text.count("the key 'why' is ignored") == 1


def test_a_full_disk_is_one_message_and_keeps_the_old_verdict(tmp_path, monkeypatch):
    def no_space(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    set_outcome(tmp_path, "failure")
    monkeypatch.setattr(os, "fsync", no_space)
    with pytest.raises(TfpError, match="cannot be written: No space left"):
        set_outcome(tmp_path, "success")
    assert (read_annotations(tmp_path).outcome, len(list(tmp_path.iterdir()))) == ("failure", 1)


def test_a_released_file_keeps_its_meaning_and_its_remarks_survive_an_edit(tmp_path, caplog):
    released = read(tmp_path, '{"format": 1, "discarded": true, "Trim": "later", "why": "wet"}')
    assert released == Annotations()
    assert 'It needs "format": 2' in caplog.text
    write_annotations(tmp_path, released.updated(trim=Trim(start_ns=5)))
    stored = json.loads((tmp_path / "annotations.json").read_text())
    assert (stored["why"], stored["remark on Trim"], stored["discarded"]) == ("wet", "later", False)
    assert read_annotations(tmp_path).trim == Trim(start_ns=5)


@pytest.mark.parametrize(
    "edit",
    [
        {"discarded": True},
        {"trim": {"end_ns": 9}},
        {"removed_events": [{"name": "", "stamp_ns": 1}]},
    ],
)
def test_only_edits_that_an_earlier_release_would_ignore_raise_the_format(tmp_path, edit):
    path = tmp_path / "annotations.json"
    write_annotations(tmp_path, Annotations(**edit))
    assert json.loads(path.read_text())["format"] == 2
    write_annotations(tmp_path, Annotations(format=2))
    released = {"format": 1, "events": [], "outcome": "unknown", "outcome_by": "person"}
    assert json.loads(path.read_text()) == released
