"""An operator at a terminal takes the arm in the middle of the hold, and hands it back."""

import contextlib
import json
import sys

import numpy as np
import pytest

pytest.importorskip("rclpy")
pytest.importorskip("pyte")

from driver_graph import Graph
from operator_terminal import OperatorTerminal
from tfp_bringup import plan
from tfp_bringup.trials.results import Verdict
from tfp_core.bags import Bag
from tfp_core.bags.quality import assess_take
from tfp_core.errors import TfpError
from tfp_core.sensing.stamps import stamp_ns, to_ns
from tfp_msgs.msg import SimOutcome
from tfp_ros import qos
from tfp_ros.status import control_of
from tfp_sim import a1
from tfp_training.cli import main as tfp

PATIENT = ["speed:=0.5", "silence_limit_s:=30", "slow_query_limit:=0"]


def correct(graph, terminal):
    graph.listen(SimOutcome, "sim/outcome", qos.LATCHED)
    outcomes = graph.heard["sim/outcome"]

    def let_pass(seconds):
        until_ns = stamp_ns(graph.status.header.stamp) + to_ns(seconds)
        graph.until(lambda: stamp_ns(graph.status.header.stamp) >= until_ns)

    graph.until(lambda: outcomes and "entered_tea" in outcomes[-1].event_names)
    let_pass(0.5)
    terminal.type("a")
    graph.until(lambda: graph.status.source == "teleop")
    assert control_of(graph.status) == "operator"
    let_pass(0.4)
    terminal.type("p")  # while the key's step still lingers
    graph.until(lambda: graph.status.source == "policy")
    graph.until(lambda: terminal.process.poll() is not None)


def test_a_hold_that_spans_a_take_over_is_still_timed(tmp_path, capsys):
    command = [sys.executable, "-m", "tfp_training", "run", "tea_steeping", "teleop:=keyboard"]
    with Graph() as graph:
        command += [f"output:={tmp_path}", f"namespace:={graph.namespace}", *PATIENT]
        with contextlib.closing(OperatorTerminal(command, rows=60)) as terminal:
            correct(graph, terminal)
            assert terminal.process.returncode == 0, terminal.text
            assert "You have the arm" in terminal.text
            assert "completed with 1 take-over" in terminal.text

    results = json.loads((tmp_path / "trials_001.json").read_text())
    (trial,) = results["trials"]
    assert results["summary"][0]["successes"] == 0
    assert [trial["verdict"][key] for key in ("success", "completed")] == [False, True]

    with Bag(trial["bag"]) as bag:
        take = bag.take
        commands = [bag.decode(message) for message in bag.messages(["/joint_commands"])]
    (takeover,) = take.takeovers
    events = {event.name: event.stamp_ns for event in take.events}
    assert events["entered_tea"] < takeover.start_ns < takeover.end_ns < events["left_tea"]
    assert take.outcome == "success" and take.checkpoint == "tea_steeping"
    assert take.quantities_s["immersion"] == pytest.approx(3, abs=0.5)
    assert not assess_take(trial["bag"]).redo

    stamps_ns = np.array([stamp_ns(command.header.stamp) for command in commands])
    tool = a1.tool_position(np.array([command.position for command in commands]))
    start, end = tool[np.searchsorted(stamps_ns, takeover.span_ns)]
    assert end[1] - start[1] == pytest.approx(0.005, abs=0.003)  # the one key's step

    assert tfp(["replay", "tea_steeping", trial["bag"], "--recorded-stamps", "--json"]) == 0
    (episode,) = json.loads(capsys.readouterr().out)["episodes"]
    assert episode["recorded"]["max_memory_difference"] < 1e-4
    assert any(takeover.start_ns < q["stamp_ns"] < takeover.end_ns for q in episode["queries"])


def test_teleoperation_starts_only_when_asked_for():
    assert "teleop" not in [node.executable for node in plan("button_press", {}).nodes]
    nodes = {node.executable: node for node in plan("button_press", {"teleop": "gamepad"}).nodes}
    assert nodes["teleop"].parameters["takes_over"]
    with pytest.raises(TfpError, match="tfp calibrate-leader"):
        plan("button_press", {"teleop": "leader", "leader_calibration": "none.yaml"})


def test_a_failure_stays_one_after_a_take_over():
    verdict = Verdict(False, "out of time").with_takeovers(2)
    assert (verdict.success, verdict.completed, verdict.takeovers) == (False, False, 2)
    assert str(verdict) == "Failure: out of time, despite 2 take-overs"
