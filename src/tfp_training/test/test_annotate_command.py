import contextlib
import json
import os
import pty
import select
import subprocess
import sys
import termios

import pytest

from sample_takes import ns, write_take
from tfp_core.bags.annotations import read_annotations
from tfp_core.bags.marks import Marks
from tfp_core.bags.quality import assess_take
from tfp_training.annotation.marking import Frames
from tfp_training.annotation.screen import Screen
from tfp_training.cli import main


@pytest.fixture
def annotate(tmp_path, capsys):
    def annotate(*arguments):
        assert main(["annotate", str(tmp_path), "--json", *arguments]) == 0
        (take,) = json.loads(capsys.readouterr().out)["takes"]
        return take["holds_s"], take["outcome"]

    return annotate


def test_marks_decide_the_outcome_and_leave_the_recording_alone(tmp_path, annotate):
    take = write_take(tmp_path / "take", outcome="unknown")
    recorded = {path: path.read_bytes() for path in take.iterdir()}
    assert annotate("--mark", "enter=1.52s", "--mark", "45") == ([3.0], "success")
    assert read_annotations(take).events[0].model_dump() == {"name": "enter", "stamp_ns": ns(1.5)}
    assert annotate("--mark", "15", "--mark", "51") == ([3.6], "failure")
    assert "the hold lasted 3.60 s, not 3 ± 0.5 s" in assess_take(take).reasons
    assert annotate("--outcome", "success") == ([3.6], "success")
    assert annotate("--clear") == ([], "unknown")
    assert {path: path.read_bytes() for path in take.iterdir()} == recorded


def test_good_timing_does_not_redeem_a_failed_take(tmp_path, annotate):
    write_take(tmp_path / "take", outcome="failure")
    assert annotate("--mark", "15", "--mark", "45") == ([3.0], "failure")


def test_three_events_bound_two_holds_in_a_row(tmp_path, annotate):
    write_take(tmp_path / "take", holds_s=[3, 2])
    assert annotate("--mark", "0", "--mark", "30", "--mark", "50") == ([3.0, 2.0], "success")


@pytest.mark.parametrize(
    ("marks", "cause"),
    [
        (["15", "61"], "from 0 to 60"),
        (["1.5", "45"], "cannot mark '1.5'"),
        (["nans", "45"], "cannot mark 'nans'"),
        (["15"], "its start and its end"),
        (["15", "1.5s"], "on different frames"),
        ([], "needs a terminal"),
    ],
)
def test_bad_marks_write_nothing(tmp_path, capsys, marks, cause):
    take = write_take(tmp_path / "take")
    assert main(["annotate", str(take), *(f"--mark={mark}" for mark in marks)]) == 2
    assert cause in capsys.readouterr().err
    assert read_annotations(take) is None


def test_takes_are_marked_by_keyboard_in_a_terminal(tmp_path):
    first, second = (write_take(tmp_path / name, outcome="unknown") for name in ("a", "b"))
    ours, theirs = pty.openpty()
    modes, shown = termios.tcgetattr(theirs), bytearray()
    command = [sys.executable, "-m", "tfp_training", "annotate", str(tmp_path)]
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path), "COLORTERM": "truecolor"}

    def wait_for(text):
        while text.encode() not in shown:
            assert select.select([ours], [], [], 60)[0], shown[-500:]
            shown.extend(os.read(ours, 1 << 16))

    process = subprocess.Popen(command, stdin=theirs, stdout=theirs, env=environment)
    try:
        wait_for("frame 0/60")
        os.write(ours, b"\x1b[A" + b"\x1b[C" * 5 + b" ")
        wait_for("*start 1.50 s")
        wait_for("38;2;45;80;160")  # the picture of that moment
        os.write(ours, b"\x1b[A" * 3 + b"\x1b[D \n")
        wait_for("b (2/2)")
        os.write(ours, b" q")
        wait_for("a: success (held 2.90 s)")
        assert process.wait(60) == 0
        assert termios.tcgetattr(theirs) == modes
    finally:
        process.kill()
        os.close(ours)
        os.close(theirs)
    assert [event.stamp_ns for event in read_annotations(first).events] == [ns(1.5), ns(4.4)]
    assert read_annotations(second) is None


def test_tab_moves_on_to_the_next_recorded_event_after_a_mark(tmp_path):
    take = write_take(tmp_path / "take", events={"enter": ns(1.5), "leave": ns(4.5)})
    with contextlib.closing(Frames(take, None)) as frames:
        marks = Marks.load(take, frames.take, None)
        screen = Screen(frames, marks, "take")
        visited = []
        for key in ("right", " ", "\t", " ", "\t", "\t"):
            screen.press(key)
            visited.append(screen.frame)
    assert visited == [16, 16, 45, 45, 15, 16]
    assert marks.holds_s == (2.9,)


def test_escapes_in_a_name_do_not_reach_the_terminal(tmp_path, capsys):
    write_take(tmp_path / "take\x1b[2J")
    assert main(["annotate", str(tmp_path), "--show"]) == 0
    assert main(["annotate", str(tmp_path / "absent\x1b[2J"), "--show"]) == 2
    shown = "".join(capsys.readouterr())
    assert "\x1b" not in shown and shown.count(r"\x1b[2J") == 2
