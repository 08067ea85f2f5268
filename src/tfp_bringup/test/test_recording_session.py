"""From keys in a terminal, through the whole simulated graph, to a policy trained on the takes."""

import contextlib
import json
import math
import os
import sys
import termios

import numpy as np
import pytest

pytest.importorskip("rclpy")
pytest.importorskip("pyte")

from operator_terminal import OperatorTerminal
from tfp_bringup import plan
from tfp_core.bags import Bag, find_bags
from tfp_core.errors import TfpError
from tfp_sim import a1
from tfp_training.cli import main as tfp

ENTER = "\r"
BACKSPACE = "\x7f"
CTRL_C = "\x03"


def height_mm(terminal):
    return int(terminal.until(r" z (\d+) grip")[1])


def dip(terminal):
    """Three centimetres down, a marker, and two back up."""
    start_mm = height_mm(terminal)
    while height_mm(terminal) > start_mm - 30:
        terminal.until("Driving", holding="f")
    terminal.do("m", r"Hold 1: +(\d\.\d s █|NOW)")
    while height_mm(terminal) < start_mm - 10:
        terminal.until("Driving", holding="r")


def record_two_takes(terminal):
    terminal.until(r"(?s)Holding: press a jog key.*Enter starts a take.*states +100\.0 Hz")
    for number in (1, 2):
        terminal.do(ENTER, rf"(?s)REC take 000{number}.*Steep the tea")
        dip(terminal)
        # The dip is no steeping, which the verdict says; the operator's word still counts.
        terminal.do(ENTER, "has not seen the task finished")
        terminal.do(ENTER, rf"tea_steeping_000{number}: REDO: it has 0 holds")
    terminal.do(BACKSPACE, r"(?s)0 of 50 takes, 1 to redo.*Discarded tea_steeping_0002")
    terminal.do("z", r"(?s)0 of 50 takes, 2 to redo.*Brought back")
    terminal.do("v", "(?s)static 160x120.*▀▀▀")
    terminal.do("v", "(?s)static input.*take 0001: .*▀▀▀")

    os.write(terminal.device, b"".join(b"[WARN] another node says %d\n" % n for n in range(40)))
    terminal.do(" ", "Arm locked")
    lines = terminal.text.splitlines()
    assert "0 of 50 takes" in lines[0] and "another node" not in "".join(lines[:-3])
    assert "another node says 39" in "".join(lines[-3:])
    terminal.do("e", "Holding: press a jog key")

    terminal.type(CTRL_C)
    assert terminal.process.wait(60) == 130
    assert termios.tcgetattr(terminal.device)[3] & termios.ECHO
    assert not terminal.screen.cursor.hidden and "Traceback" not in terminal.text


def test_keyboard_takes_train_and_replay(tmp_path, capsys):
    data = tmp_path / "data"
    run = tmp_path / "run"
    command = [sys.executable, "-m", "tfp_training", "run", "record", f"output:={data}"]
    command += ["seed:=5", "view:=none", "namespace:=session"]
    with contextlib.closing(OperatorTerminal(command)) as terminal:
        record_two_takes(terminal)

    seeds = []
    for path in find_bags([data]):
        with Bag(path) as bag:
            take = bag.take
            states = [bag.decode(m).position for m in bag.messages(["/joint_states"])]
        assert (take.origin, take.source, take.outcome) == ("simulated", "teleop", "success")
        assert [event.name for event in take.events].count("marker") == 1
        reach = np.ptp(a1.tool_position(np.array(states)), axis=0)
        assert reach[2] > 0.025 and reach[:2].max() < 0.005
        seeds.append(take.seed)
    assert seeds == [6, 7]

    assert tfp(["train", "tea_steeping", f"--data={data}", f"--out={run}", "--steps=3"]) == 0
    capsys.readouterr()
    assert tfp(["replay", str(run), str(data), "--json"]) == 0
    episodes = json.loads(capsys.readouterr().out)["episodes"]
    assert len(episodes) == 2
    for episode in episodes:
        assert math.isfinite(episode["action_mae"]) and len(episode["queries"]) >= 5
        assert np.median([query["dt_s"] for query in episode["queries"]]) == pytest.approx(0.1, 0.1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"task": "../../elsewhere"}, "neither a config file nor a shipped task"),
        ({"robot": "a1"}, "needs rig"),
        ({"robot": "a1", "speed": 0.5}, "belongs to the simulator"),
        ({"teleop": "leader", "leader_calibration": "none.yaml"}, "tfp calibrate-leader"),
    ],
)
def test_bad_arguments_are_refused_before_any_node_starts(arguments, message):
    with pytest.raises(TfpError, match=message):
        plan("record", arguments)
