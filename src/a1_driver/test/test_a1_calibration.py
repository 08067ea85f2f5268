import numpy as np
import pytest
import typer
from typer.testing import CliRunner

from a1_fake_arm import MS, Desk
from tfp_core.errors import TfpError
from tfp_driver.calibration import STEPS
from tfp_driver.calibration.shifts import Signal, actuation_lag_s, camera_offset_s, sway
from tfp_driver.commands import calibrate
from tfp_driver.rig import load_rig
from tfp_sim import a1

pytestmark = pytest.mark.nodeless


def swayed(lag_s, stuck=False):
    desk = Desk(lag_s=lag_s).enabled()
    if stuck:
        desk.plant.lowest[0] = desk.plant.highest[0] = 0
    desk.controller.submit(sway(a1.A1, desk.commands[-1], desk.now.ros_ns), desk.now)
    commanded, measured = Signal(), Signal()
    for _ in range(860):
        desk.step()
        commanded.add(desk.now.ros_ns, desk.commands[-1][0])
        feedback = desk.controller.condition.feedback
        measured.add(feedback.stamp_ns, feedback.position[0])
    return commanded, measured


def filmed(measured, late_s, sees=True):
    """A bar that slides with the joint, under flicker and noise."""
    rng, frames, columns = np.random.default_rng(0), Signal(), np.linspace(-0.3, 0.3, 200)
    for stamp_ns, angle in list(zip(measured.stamps_ns, measured.values, strict=True))[::3]:
        picture = 100 * np.exp(-(((columns - angle * sees) / 0.05) ** 2))
        frames.add(
            stamp_ns + round(late_s * 1000) * MS, picture + rng.normal(9 * rng.random(), 2, 200)
        )
    return frames


@pytest.fixture(scope="module")
def recording():
    return swayed(0.1)


def test_100_ms_of_lag_is_measured(recording):
    # The fake's tracker and servos each take one more 10 ms step.
    assert actuation_lag_s(*swayed(0.0)) == pytest.approx(0.02, abs=0.002)
    assert actuation_lag_s(*recording) == pytest.approx(0.12, abs=0.002)


@pytest.mark.parametrize("late_s", [0, 0.045, 0.6, -0.9])
def test_a_cameras_offset_is_measured(recording, late_s):
    frames = filmed(recording[1], late_s)
    assert camera_offset_s("wrist", frames, recording[1]) == pytest.approx(-late_s, abs=0.005)


def test_nothing_is_made_up_from_a_stuck_arm_or_a_blind_camera(recording):
    with pytest.raises(TfpError, match="did not follow"):
        actuation_lag_s(*swayed(0.0, stuck=True))
    for frames in (filmed(recording[1], 0, sees=False), filmed(recording[1], 2.5)):
        with pytest.raises(TfpError, match="'wrist' did not see the sway"):
            camera_offset_s("wrist", frames, recording[1])


@pytest.fixture
def run(monkeypatch, recording, tmp_path):
    """Run the command against a robot that the operator has put in each of `poses` in turn."""

    def run(typed, *options, poses=(), blind=False):
        class Robot:
            pose = iter(poses).__next__

            def __init__(self, *_):
                pass

            def applied_offset_s(self, camera):
                return 0.01 if camera == "wrist" else 0.0

            def record_sway(self, cameras):
                late = filmed(recording[1], 0.05, not blind)
                return *recording, {"static": filmed(recording[1], 0), "wrist": late}

        monkeypatch.setattr(calibrate, "Robot", Robot)
        app = typer.Typer()
        app.command()(calibrate.command)
        return CliRunner().invoke(
            app, [str(tmp_path / "rig.yaml"), *options], "\n".join(typed) + "\n"
        )

    return run


ARM = ["ros3", "ros2", "", "G2", "95"]
CAMERAS = ["", "0123", "usb", "/dev/video2"]


def test_the_steps_fill_a_new_rig(run, tmp_path):
    places = ([0.3, 0, 0.03], [0.2, -0.2, 0.1], [0.4, 0.2, 0.2], [0.3, 0, 0.15])
    poses = [a1.Kinematics().reach(place, a1.HOME) for place in places]
    result = run([*ARM, *CAMERAS, "", "", "", "done", "", "y"], poses=poses)
    assert result.exit_code == 0, result.output
    rig = load_rig(tmp_path / "rig.yaml")
    assert (rig.link, rig.gripper.model, rig.cameras["static"].device) == ("ros2", "G2", "0123")
    assert rig.table_height_m == pytest.approx(0.01)
    assert rig.box.lower_m == pytest.approx((0.18, -0.22, 0.01))
    assert rig.box.upper_m == pytest.approx((0.42, 0.22, 0.2))
    assert rig.home_rad == pytest.approx(poses[-1][:6], abs=1e-4)
    assert rig.guards.actuation_delay_s == pytest.approx(0.12, abs=0.002)
    assert rig.cameras["wrist"].stamp_offset_s == pytest.approx(-0.04, abs=0.005)
    assert rig.calibrated == STEPS and "is calibrated" in run([]).output


def test_an_abandoned_or_failed_step_keeps_what_was_done(run, tmp_path):
    assert run([*ARM, *CAMERAS]).exit_code != 0
    assert load_rig(tmp_path / "rig.yaml").calibrated == ("arm", "cameras")
    before = (tmp_path / "rig.yaml").read_text()
    assert run(["n"], "--step", "timing").exit_code != 0
    assert (tmp_path / "rig.yaml").read_text() == before

    result = run([], "--step", "timing", "--yes", blind=True)
    rig = load_rig(tmp_path / "rig.yaml")
    assert "'wrist' did not see" in str(result.exception)
    assert rig.guards.actuation_delay_s > 0.1 and "timing" not in rig.calibrated
    assert (tmp_path / "rig.yaml.1.bak").read_text() == before
