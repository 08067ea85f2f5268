"""The guided first power, against the real driver node and an arm that has weight."""

import os
import select
import subprocess
from types import SimpleNamespace

import numpy as np
import pytest
import typer
import yaml
from typer.testing import CliRunner

from a1_driver.rig import A1Rig
from a1_live_bench import TFP, Bench
from driver_graph import Graph, details
from tfp_driver.calibration import exposure
from tfp_driver.commands import calibrate
from tfp_driver.rig import load_rig, save_rig
from tfp_ros.cameras import Frame
from tfp_sim import a1

FOLDED = [0.0] * 6 + [0.012]
HIGH = [0.5, 1.0, -1.0, 0, 0, 0, 0.012]


def at(*place):
    return a1.Kinematics().reach(place, a1.HOME).tolist()


class Operator:
    def __init__(self, bench):
        self.bench, self.graph, self.screen, self.read = bench, bench.graph, "", 0
        command = [*TFP, "calibrate", bench.rig, "--first-power"]
        self.guide = self.graph.run(
            *(*command, "--namespace", self.graph.namespace),
            env={**bench.environment, "PYTHONUNBUFFERED": "1"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )

    def sees(self, *texts):
        """Returns the one that came."""

        def shown():
            if select.select([self.guide.stdout], [], [], 0)[0]:
                new = os.read(self.guide.stdout.fileno(), 4096).decode()
                print(new, end="")
                self.screen += new
            return next((text for text in texts if text in self.screen[self.read :]), None)

        text = self.graph.until(shown)
        self.read = self.screen.index(text, self.read) + len(text)
        return text

    def answers(self, question, typed="", holding=None):
        self.sees(question)
        if holding is not None:
            self.bench.order(hand=holding)
            self.graph.until(lambda: near(self.graph, holding, 0.001))
        self.types(typed)

    def types(self, typed=""):
        os.write(self.guide.stdin.fileno(), f"{typed}\n".encode())


def near(graph, pose, within):
    return np.abs(graph.last("joint_states") - pose).max() < within


def test_hands_are_on_a_limp_arm_only_and_it_moves_only_with_its_box_known(tmp_path_factory):
    with Graph() as graph:
        bench = Bench(graph, tmp_path_factory.mktemp("a1"), "ros2", cube=True)
        rig = yaml.safe_load(bench.rig.read_text())
        rig["guards"] |= {"home_speed_rad_s": 1.0, "home_lift_m": 0.0}
        rig["calibrated"] = ["arm", "cameras", "timing"]  # These have tests of their own.
        bench.rig.write_text(yaml.safe_dump(rig))
        bench.start_driver()
        operator = Operator(bench)
        operator.answers("Is the base bolted down", "y")
        graph.until(lambda: graph.heard["joint_states"])
        operator.answers("Did the arm move?", "no")
        operator.answers("onto its stops", holding=[0, 0.3, *FOLDED[2:]])
        operator.answers("but joint 2 does not")
        operator.answers("onto its stops", holding=FOLDED)
        operator.answers("the gap between the fingers?", "yes")
        operator.answers("bare fingertips")
        operator.answers("on the table", holding=at(0.25, 0.1, 0.0244))
        for place in ((0.2, -0.2, 0.1), (0.3, 0.2, 0.26)):
            operator.answers("to an extreme", holding=at(*place))
        operator.answers("to an extreme", "done")
        operator.answers("opening at home", "10")
        operator.answers("as every episode starts", holding=a1.HOME.tolist())
        operator.sees("could not go to its home pose")
        for pose in (FOLDED, at(0.4, -0.2, 0.1), HIGH):
            operator.answers("to an extreme", holding=pose)
        operator.answers("to an extreme", "done")
        operator.answers("let go of it", holding=FOLDED)

        operator.answers("Restart the robot")  # The operator forgets to.
        operator.sees("has another table, box or pose")
        assert graph.interrupt(bench.driver) == 0
        bench.start_driver()
        digest = load_rig(bench.rig).geometry_digest()
        graph.until(lambda: details(graph.status)["geometry"] == digest and graph.ready())
        # A busy computer may fail the check of the joints' rate.
        while operator.sees("will stiffen", "try again") == "try again":
            operator.types()
        assert not bench.news["commanded"]
        operator.answers("everyone clear", "y")
        operator.answers("Stop it with space", "y")
        graph.until(lambda: graph.status.moving)
        graph.trigger("stop")
        operator.answers("the stop key works", "y")

        operator.answers("Load a tool", "y")
        operator.answers("opens its gripper", "y")
        operator.sees("THE GRIPPER WILL CLOSE")
        graph.until(lambda: near(graph, [*a1.HOME[:6], 0.03], 0.005))
        assert graph.next_status().state == "locked"
        operator.answers("fingers clear", "y")
        operator.sees("The gripper is at 10.0 mm")
        operator.answers("to its park pose", "y")
        operator.answers("The arm is parked")
        operator.answers("stiff or loose", "loose")
        operator.sees("THIS ARM FALLS")
        operator.sees("Now cut the arm's power")
        assert operator.guide.wait() == 0 and near(graph, [*FOLDED[:6], 0.01], 0.02)
        assert load_rig(bench.rig).table_height_m == pytest.approx(0.02, abs=0.001)


def run(path, typed, *options):
    app = typer.Typer()
    app.command()(calibrate.command)
    return CliRunner().invoke(app, [str(path), *options], "".join(f"{line}\n" for line in typed))


@pytest.fixture
def path(tmp_path):
    cameras = {"static": {"kind": "external"}, "wrist": {"kind": "usb", "device": "/dev/null"}}
    save_rig(
        A1Rig(link="ros2", cameras=cameras, calibrated=("arm", "cameras")), tmp_path / "r.yaml"
    )
    return tmp_path / "r.yaml"


def test_nobody_is_asked_to_carry_an_arm_that_has_been_enabled(path, monkeypatch):
    robot = SimpleNamespace(require_ready=lambda: None, detail={"held": "true"}.get)
    monkeypatch.setattr(calibrate, "Robot", lambda *_: robot)
    result = run(path, ["n", "y", "no"], "--first-power")
    assert "must not be moved by hand" in result.output and "Fold the arm" not in result.output


def test_an_arm_that_moves_as_the_sdk_starts_ends_the_guide(path):
    result = run(path, ["n", "y", "yes"], "--first-power")
    assert "wired straight to the arm" in str(result.exception)


@pytest.mark.parametrize(
    ("mains_hz", "grey_per_ms", "exposure_s", "remark"),
    [
        (50, 11, 0.01, ""),
        (60, 7, 0.01667, ""),
        (50, 20, 0.01, ""),  # 5 ms is nearer to mid-grey, but would flicker.
        (50, 45, 0.0025, "may flicker"),
        (50, 2, 0.02, "is dark"),
    ],
)
def test_exposure_is_chosen_by_trial(path, monkeypatch, mains_hz, grey_per_ms, exposure_s, remark):
    def open_source(section, reset):
        """The first frames still have the exposure from before."""
        greys = iter([0] * 5 + [min(section.exposure_s * 1000 * grey_per_ms, 255)] * 50)
        return SimpleNamespace(
            read=lambda: Frame(np.full((4, 4, 3), next(greys), np.uint8), 0, 0), close=lambda: None
        )

    monkeypatch.setattr(exposure, "open_source", open_source)
    result = run(path, [mains_hz, 4000, "", 500, ""], "--step", "exposure")
    assert result.exit_code == 0 and remark in result.output
    assert "'static' in its own driver" in result.output and "to 33.3333 milli" in result.output
    wrist = load_rig(path).cameras["wrist"]
    assert (wrist.exposure_s, wrist.white_balance_k) == (exposure_s, 4000)
