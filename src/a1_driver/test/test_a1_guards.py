import numpy as np
import pytest

from a1_driver.links.status import describe
from a1_fake_arm import TRACKER_START_POSE, Desk
from tfp_core.errors import TfpError
from tfp_core.motion import ChunkRefused
from tfp_sim import a1

pytestmark = pytest.mark.nodeless

JOINT1 = np.eye(7)[0]


def test_it_starts_locked_and_sends_the_arm_nothing():
    desk = Desk()
    desk.run(1)
    assert desk.controller.state == "locked" and desk.controller.condition.motor_codes == (64,) * 7
    with pytest.raises(ChunkRefused, match="not enabled"):
        desk.send()
    with pytest.raises(ChunkRefused, match="not enabled"):
        desk.teleoperate(a1.HOME)
    with pytest.raises(TfpError, match="not enabled"):
        desk.controller.go_to("home", desk.now)
    assert desk.arm.commands == [] and desk.bridge.gate.stroke_mm is None


def test_the_trackers_start_up_move_never_reaches_the_arm():
    desk = Desk()
    with pytest.raises(TfpError, match="no feedback"):
        desk.controller.enable(desk.now)
    desk.run(0.06)
    with pytest.raises(TfpError, match="tracker's output is still"):
        desk.controller.enable(desk.now)
    desk.enabled().assert_holds()
    assert np.abs(np.array(desk.poses) - a1.HOME).max() < 0.001
    assert desk.controller.condition.motor_codes == (0,) * 7


def test_chunks_are_followed_on_time_despite_lag_empty_feedback_and_millimetres():
    desk = Desk(lag_s=0.08, guards={"actuation_delay_s": 0.1}).enabled()
    desk.controller.submit(desk.chunk([0.6, 0, 0, 0, 0, 0, 0.03], seconds=3), desk.now)
    desk.run(2)
    assert desk.controller.state == "following"
    assert desk.plant.position[0] == pytest.approx(0.4, abs=0.002)
    desk.run(1.5)
    assert desk.controller.condition.feedback.position[6] == pytest.approx(a1.HOME[6] + 0.03)


def test_a_first_target_far_from_the_arm_is_refused():
    desk = Desk().enabled()
    far = desk.chunk(0 * JOINT1)
    far.positions[:, 1] += 0.3
    with pytest.raises(ChunkRefused, match=r"arm_joint2 0\.30 rad from the measured"):
        desk.controller.submit(far, desk.now)
    with pytest.raises(ChunkRefused, match="from the measured"):
        desk.teleoperate(far.positions[0])
    desk.assert_holds()


def mute(key):
    return lambda desk: desk.arm.muted.add(key)


def set_code(motor, code):
    return lambda desk: desk.arm.codes.__setitem__(motor, code)


FAULTS = [
    (mute("joint_states"), "no valid feedback", 0.3),
    (lambda desk: setattr(desk.arm, "serial_fails", True), "feedback is empty", 0.3),
    (lambda desk: setattr(desk, "delay_ms", 600), "stamped over 0.25 s ago", 0.1),
    (mute("gripper_stroke"), "no gripper feedback", 0.3),
    (mute("arm_status"), "no motor status", 1.1),
    (mute("tracker_output"), "tracker went silent", 0.3),
    (lambda desk: desk.arm.restart_tracker(), "did it restart", 0.05),
    (set_code(1, 4096 + 16), "arm_joint2 reports sustained high current, overcurrent", 0.15),
    (set_code(6, 8), "gripper reports position jump", 0.15),
    (lambda desk: desk.bridge.note_rivals(["eeTracker"]), "eeTracker also publishes", 0.05),
]


@pytest.mark.parametrize(("provoke", "reason", "within_s"), FAULTS)
def test_a_fault_in_mid_motion_latches_a_hold_until_the_next_enable(provoke, reason, within_s):
    desk = Desk().in_motion()
    provoke(desk)
    assert desk.until(lambda: desk.controller.state == "fault") <= within_s
    assert reason in desk.controller.reason
    desk.assert_holds()
    assert np.abs(np.array(desk.poses) - a1.HOME)[:, 1:].max() < 0.001
    desk.assert_smooth()

    desk.arm.muted, desk.arm.serial_fails, desk.arm.codes = set(), False, [0] * 7
    desk.bridge.note_rivals([])
    desk.delay_ms = 0
    desk.controller.stop("a stop does not hide the fault")
    desk.assert_holds()
    with pytest.raises(ChunkRefused, match=reason):
        desk.send(episode_id="two")
    before = desk.enabled().plant.position
    desk.send(change=-0.1, episode_id="two")
    desk.run(2)
    assert desk.plant.position == pytest.approx(before - 0.1 * JOINT1, abs=0.002)


def test_it_cannot_be_enabled_while_the_cause_remains():
    desk = Desk()
    desk.arm.codes[2] = 1 << 14
    with pytest.raises(TfpError, match="arm_joint3 reports winding too hot"):
        desk.enabled()
    with pytest.raises(TfpError, match=r"arm_joint6 reads 2\.500 rad"):
        Desk([*a1.HOME[:5], 2.5, 0.01]).enabled()
    with pytest.raises(TfpError, match="reads 100 mm, which a G1 cannot"):
        Desk([*a1.HOME[:6], 0.1]).enabled()


def test_a_g2_has_its_own_stroke_and_harmless_bit():
    desk = Desk([*a1.HOME[:6], 0.1], gripper={"model": "G2"})
    desk.arm.codes[6] = 8
    desk.enabled().assert_holds()
    assert desk.controller.enabled and desk.bridge.gate.stroke_mm == pytest.approx(100)
    assert describe(64 + (1 << 25)) == "command timeout, unknown bit 25"


def test_feedback_just_outside_the_limits_is_held_just_inside():
    desk = Desk([0, -0.02, 0.01, 0, 0, 0, 0]).enabled()
    assert desk.controller.enabled and desk.commands[-1][1:3].tolist() == [0, 0]


def test_a_collision_faults_and_stops_pushing_but_a_blocked_gripper_does_not():
    desk = Desk().enabled()
    desk.plant.lowest[6], desk.plant.highest[0] = 0.01, 0.05
    desk.send(joint=6, change=-0.012)
    desk.run(2)
    assert desk.controller.enabled
    desk.send()
    desk.until(lambda: desk.controller.state == "fault")
    assert "tracking error: arm_joint1" in desk.controller.reason
    desk.assert_holds()
    assert desk.commands[-1][[0, 6]] == pytest.approx([0.05, 0], abs=1e-3)
    desk.assert_smooth()


@pytest.mark.parametrize("fall_rad", [0.15, 0.8])
def test_an_arm_that_fell_without_power_is_not_jerked_back(fall_rad):
    desk = Desk().enabled()
    desk.arm.serial_fails = True
    desk.run(2)
    desk.plant.highest[1] = desk.plant.lowest[1] = sunk = a1.HOME[1] + fall_rad
    desk.arm.serial_fails = False
    desk.run(0.1)
    count = len(desk.arm.commands)
    desk.run(2)
    assert len(desk.arm.commands) == count
    desk.enabled()
    assert [c["p_des"][1] for c in desk.arm.commands[count:]][:3] == pytest.approx([sunk] * 3, 0.01)


def test_a_stop_slows_within_limits_keeps_the_grip_and_locks():
    desk = Desk().in_motion()
    desk.controller.stop("stopped by request")
    desk.assert_holds()
    desk.assert_smooth()
    assert desk.bridge.gate.stroke_mm == pytest.approx(a1.HOME[6] * 1000)
    with pytest.raises(ChunkRefused, match="stopped by request"):
        desk.send(episode_id="two")


def sagging(sag_rad):
    desk = Desk().enabled()
    for sag in np.linspace(0, sag_rad, 20):
        desk.plant.sag[1] = sag
        desk.step()
    return desk


def test_enabling_again_does_not_let_a_sagging_arm_sink():
    desk = sagging(0.12)
    held = desk.commands[-1]
    for _ in range(3):
        desk.controller.stop("")
        assert desk.enabled().commands[-1] == pytest.approx(held)
    assert desk.controller.enabled


def test_a_gap_in_feedback_does_not_end_the_hold_of_a_sagging_arm():
    desk = sagging(0.12)
    desk.arm.muted = {"joint_states"}
    desk.run(1.2)
    desk.arm.muted = set()
    desk.assert_holds()


def test_the_command_does_not_follow_an_overloaded_arm_down():
    desk = sagging(0.27)
    desk.run(3)
    desk.assert_holds()
    assert desk.controller.state == "fault" and desk.commands[-1][1] < a1.HOME[1] + 0.28
    assert desk.controller.workspace.clearance(desk.commands[-1]) > -0.002

    desk = sagging(0.27)
    desk.until(lambda: desk.controller.moving)
    desk.controller.stop("")
    desk.assert_holds()
    assert desk.controller.state == "fault" and desk.commands[-1][1] < a1.HOME[1] + 0.02


@pytest.mark.parametrize("delay_s", [0.0, 0.1])
def test_a_collision_at_full_speed_ends_in_a_hold_that_does_not_push(delay_s):
    box = {"lower_m": (-1, -1, 0), "upper_m": (1, 1, 1)}
    desk = Desk(box=box, guards={"actuation_delay_s": delay_s}).enabled()
    desk.plant.highest[0] = 0.3
    desk.send(change=2.25)
    desk.run(2)
    desk.assert_holds()
    assert "tracking error" in desk.controller.reason
    assert desk.arm.commands[-1]["p_des"] == pytest.approx(desk.plant.position[:6], abs=0.002)
    desk.enabled().send(change=-0.2, episode_id="two")
    desk.run(2)
    assert desk.plant.position[0] == pytest.approx(0.1, abs=0.002)


def test_one_wild_reading_does_not_move_the_hold():
    desk = Desk().enabled()
    desk.bridge.gate.measure((a1.HOME + JOINT1)[:6], desk.ms / 1000)
    desk.assert_holds()
    assert np.abs(np.array(desk.poses) - a1.HOME).max() < 0.001


def test_a_takeover_keeps_the_grip_until_the_operators_target_reaches_it():
    desk = Desk().enabled()
    for asked_m, expected_m in ((0.059, 0.012), (0.03, 0.012), (0.002, 0.002), (0.04, 0.04)):
        desk.run(0.8, lambda asked_m=asked_m: desk.teleoperate([*a1.HOME[:6], asked_m]))
        assert desk.commands[-1][6] == pytest.approx(expected_m, abs=1e-4)
        assert ("grip is kept" in desk.controller.reason) == (asked_m != expected_m)


@pytest.mark.parametrize("seed", range(4))
def test_the_tool_stays_in_the_box_and_above_the_table(seed):
    desk, rng = Desk(table_height_m=0.08).enabled(), np.random.default_rng(seed)
    workspace, limits, reasons = desk.controller.workspace, desk.controller.arm.limits, set()
    desk.teleoperate(a1.HOME)
    for _ in range(12):
        target = limits.clip(a1.HOME + rng.uniform(-1.5, 1.5, 7) * [1, 1, 1, 1, 1, 1, 0])
        desk.run(rng.uniform(0.2, 1.2), lambda target=target: desk.teleoperate(target))
        reasons.add(desk.controller.reason)
    assert min(workspace.clearance(command) for command in desk.commands) > -0.002
    assert any("edge of the rig's box" in reason for reason in reasons)
    desk.assert_smooth()


def test_homing_is_slow_lifts_first_and_moves_the_gripper_last():
    low = a1.Kinematics().reach([0.35, 0.2, 0.04], [*a1.HOME[:6], 0.04])
    desk = Desk(low).enabled()
    seconds = desk.controller.go_to("home", desk.now)
    with pytest.raises(ChunkRefused, match="homing has the arm"):
        desk.send()
    assert desk.until(lambda: desk.controller.state != "homing") == pytest.approx(seconds, abs=0.1)
    assert desk.controller.pose == "home"
    commands = np.array(desk.commands)
    assert commands[-1] == pytest.approx(a1.HOME, abs=1e-3)
    assert np.abs(np.diff(commands[:, :6], axis=0)).max() / 0.01 < 0.31
    tool = a1.tool_position(commands)
    sideways = np.hypot(*(tool[:, :2] - [0.35, 0.2]).T) > 0.005
    assert tool[sideways.argmax(), 2] > 0.135
    closing = commands[:, 6] < 0.0399
    assert commands[closing.argmax(), :6] == pytest.approx(a1.HOME[:6], abs=1e-3)


def test_homing_from_the_folded_pose_and_parking_again_keep_the_grip():
    desk = Desk(np.zeros(7)).enabled()
    for destination, pose in (("home", a1.HOME), ("park", np.eye(7)[6] * a1.HOME[6])):
        desk.controller.go_to(destination, desk.now)
        desk.until(lambda: desk.controller.state != "homing")
        assert desk.plant.position == pytest.approx(pose, abs=1e-3)


def test_homing_refuses_a_way_that_leaves_the_box():
    box = {"lower_m": (0, -0.5, 0), "upper_m": (0.25, 0.5, 0.6)}
    desk = Desk(a1.HOME + 1.2 * JOINT1, box=box, home_rad=(a1.HOME - 1.2 * JOINT1)[:6]).enabled()
    with pytest.raises(TfpError, match="outside the rig's box"):
        desk.controller.go_to("home", desk.now)
    desk.assert_holds()


@pytest.mark.parametrize(
    "change",
    [
        {"p_des": [np.nan] * 6},
        {"p_des": [0.0] * 5},
        {"p_des": TRACKER_START_POSE.tolist()},
        {"kp": [1e4] * 6},
        {"kd": [-1.0] * 6},
        {"t_ff": [400.0] * 6},
        {"v_des": []},
        {"mode": 3},
    ],
)
def test_a_bad_output_of_the_tracker_is_never_forwarded(change):
    desk = Desk().in_motion()
    count = len(desk.arm.commands)
    desk._deliver("tracker_output", {**desk.arm.commands[-1], **change})
    assert len(desk.arm.commands) == count
    desk.assert_holds()
    assert desk.controller.state == "fault" and "joint tracker" in desk.controller.reason
