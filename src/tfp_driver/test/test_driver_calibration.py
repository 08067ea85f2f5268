"""`tfp calibrate` on any arm, with the controller behind it and no ROS between them."""

import contextlib

import numpy as np
import pytest
import typer
import yaml
from typer.testing import CliRunner

from driver_desk import ARMS, STARTS, URDFS, Desk
from tfp_core.arm import Kinematics
from tfp_driver.calibration import STEPS
from tfp_driver.calibration.shifts import Signal, sway, swayed_joints
from tfp_driver.commands import calibrate
from tfp_driver.rig import load_arm_of, load_rig


class DeskRobot:
    """The operator puts the arm in each of `poses` in turn. A restart reads the rig anew."""

    def __init__(self, name, path, poses):
        self.desk = Desk(name)
        self._name = name
        self._path = path
        self._poses = list(poses)

    def pose(self):
        if self._poses:
            assert not self.desk.link.sent, "hands are on an arm that has been enabled"
            self.desk.plant.position = np.array(self._poses.pop(0))
        return self.desk.plant.position

    def detail(self, key):
        controller = self.desk.controller
        held = str(controller.grant != 0).lower()
        return {"held": held, "pose": controller.pose, "geometry": "old"}[key]

    def require_ready(self):
        self.desk.run(0.1)

    def require_rig(self, rig):
        if self.desk.rig.box != rig.box:
            keys = load_rig(self._path).model_dump(exclude={"arm"})
            self.desk = Desk(self._name, self.desk.plant.position, lag_s=0.07, **keys)

    def examine(self, rig, path):
        return []

    def stiffen(self):
        self.desk.enabled()

    def go_to(self, destination):
        """The operator stops the first motion."""
        desk = self.desk.enabled()
        first = not hasattr(self, "stopped")
        self.stopped = True
        desk.controller.go_to(destination, desk.now)
        desk.until(lambda: desk.controller.moving if first else desk.controller.pose)
        desk.controller.stop("")
        return not first

    def set_grippers(self, positions):
        desk = self.desk.enabled()
        goal = np.append(desk.commands[-1][: -len(positions)], positions)
        desk.controller.submit(desk.chunk(goal - desk.commands[-1], 1), desk.now)
        desk.run(1.5)
        desk.controller.stop("")

    def record_sway(self, cameras):
        desk = self.desk.enabled()
        arm = desk.controller.arm
        desk.controller.submit(sway(arm, desk.commands[-1], desk.now.ros_ns), desk.now)
        joint = swayed_joints(arm)[0]
        signals = (Signal(), Signal())
        for _ in range(860):
            desk.step()
            for signal, poses in zip(signals, (desk.commands, desk.poses), strict=True):
                signal.add(desk.now.ros_ns, poses[-1][joint] / arm.scales[joint])
        desk.controller.stop("")
        return *signals, {}


@pytest.fixture
def run(monkeypatch, tmp_path):
    def run(name, typed, *options, poses=()):
        path = tmp_path / "rig.yaml"
        if not path.exists():
            (tmp_path / "arm.urdf").write_text(URDFS[name])
            arm = {"urdf": "arm.urdf", **ARMS[name]}
            guards = {"home_speed_rad_s": 1.0, "home_lift_m": 0.0}
            path.write_text(yaml.safe_dump({"arm": arm, "link": "sim", "guards": guards}))
        robot = DeskRobot(name, path, poses)
        monkeypatch.setattr(calibrate, "observe", lambda *_: contextlib.nullcontext())
        monkeypatch.setattr(calibrate, "Robot", lambda *_: robot)
        app = typer.Typer()
        app.command()(calibrate.command)
        result = CliRunner().invoke(app, [str(path), *options], "\n".join(typed) + "\n")
        return result, robot, path

    return run


@pytest.mark.parametrize("name", ["five", "seven", "pair"])
def test_first_power_takes_a_bare_rig_to_a_calibrated_one(name, run):
    arm = Desk(name).controller.arm
    home = np.array(STARTS[name])
    pan, lift = np.eye(len(home))[:2]
    low = home + 0.5 * lift
    park = home + 0.2 * lift
    poses = [low, low + pan, home - pan - lift, home, park, home, park]
    typed = ["300"] * len(arm.tools) + ["y", "", "", "", "", "", "done", "", "", "", ""]
    typed += ["y"] * 4 + ["y"] * 3 * bool(arm.grippers) + ["y", ""]
    result, robot, path = run(name, typed, "--first-power", poses=poses)
    assert result.exit_code == 0, result.output
    assert "try again" not in result.output and "Now cut the arm's power" in result.output
    assert ("THE GRIPPER WILL CLOSE" in result.output) == bool(arm.grippers)
    rig = load_rig(path)
    arm = load_arm_of(rig, path)
    assert rig.calibrated == STEPS and rig.guards_off(arm) == {}
    assert {tool.offset_m for tool in arm.tools} == {(0, 0, 0.3)}
    lowest_m = min(Kinematics(arm, tool).locate(low)[2] for tool in arm.tools)
    assert rig.table_height_m == pytest.approx(lowest_m, abs=1e-4)
    assert arm.home == pytest.approx(home) and rig.workspace(arm).clearance(home) > 0
    assert rig.guards.actuation_delay_s == pytest.approx(0.08, abs=0.002)
    assert robot.desk.plant.position == pytest.approx(park, abs=1e-3)


def test_the_sway_moves_the_first_joint_of_each_arm_and_a_rail_by_centimetres():
    for name, travels in (("pair", [0.2, 0, 0.2, 0, 0, 0]), ("rail", [0.04, 0, 0, 0, 0])):
        chunk = sway(Desk(name).controller.arm, STARTS[name], 0)
        assert np.ptp(chunk.positions, axis=0) == pytest.approx(travels, rel=0.15)


@pytest.mark.parametrize(
    ("name", "step", "cause"),
    [
        ("five", "load", "no gripper"),
        ("seven", "load", "no home"),
        ("five", "power-off", "no park"),
    ],
)
def test_a_step_that_the_rig_cannot_do_moves_nothing(name, step, cause, run):
    result, robot, _ = run(name, ["y"], "--step", step)
    assert cause in str(result.exception) and robot.desk.link.sent == []
