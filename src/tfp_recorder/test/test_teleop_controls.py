"""Each way of driving, against the driver's own motion code, in simulated time."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from driven_arm import DT_S, LB, RB, DrivenArm
from tfp_core.arm import Kinematics
from tfp_core.errors import TfpError
from tfp_recorder.parameters import TeleopSettings
from tfp_recorder.teleop.gamepad import Gamepad
from tfp_recorder.teleop.leader import LeaderPose, TopicLeader
from tfp_sim import a1

LIMITS = a1.A1.limits


@pytest.mark.parametrize(("key", "axis"), [("w", 0), ("a", 1), ("r", 2)])
def test_one_press_is_one_step(key, axis):
    arm = DrivenArm()
    start = arm.tool
    arm.press(key)
    arm.run(1.5)
    assert arm.tool - start == pytest.approx(0.005 * np.eye(3)[axis], abs=3e-4)
    assert not arm.control.engaged


def test_a_held_key_moves_in_a_line_and_keeps_the_tool_s_direction():
    arm = DrivenArm()
    kinematics = Kinematics(a1.A1)
    start, rotation = kinematics.tool_pose(arm.joints)
    arm.run(2, lambda: arm.press("a"))
    arm.run(1)
    assert arm.tool - start == pytest.approx([0, 0.158, 0], abs=2e-3)
    assert kinematics.tool_pose(arm.joints)[1] == pytest.approx(rotation, abs=5e-3)


def hold_keys(arm, seconds, keys):
    arm.run(seconds, lambda: arm.control.hold(keys, arm.now_s))


def test_held_keys_move_together_and_only_until_their_release():
    arm = DrivenArm()
    start = arm.tool
    hold_keys(arm, 1, ["a", "f", "not a jog key"])
    hold_keys(arm, 1, [])
    assert arm.tool - start == pytest.approx([0, 0.075, -0.075], abs=1e-3)
    arm.control.hold(["r"], arm.now_s)  # a tap that is over before the next step
    hold_keys(arm, 1, [])
    assert arm.tool[2] - start[2] == pytest.approx(-0.0735, abs=5e-4)


def test_held_keys_count_as_let_go_within_300_ms_of_silence():
    arm = DrivenArm()
    hold_keys(arm, 0.5, ["a"])
    arm.run(0.28)
    last = arm.targets[-1]
    arm.run(1)
    assert arm.joints == pytest.approx(last, abs=1e-4) and not arm.control.engaged


def test_a_key_that_is_held_through_a_stop_must_be_pressed_again():
    arm = DrivenArm()
    arm.enabled = False
    hold_keys(arm, 0.1, ["f"])
    arm.enabled = True
    hold_keys(arm, 0.5, ["f"])
    assert not arm.targets
    hold_keys(arm, 0.1, [])
    hold_keys(arm, 0.1, ["f"])
    assert arm.control.engaged


def test_a_pad_drives_beside_the_keyboard_while_its_dead_man_is_held():
    arm = DrivenArm()
    start = arm.tool
    arm.hold_pad(0.5, up=-1)
    assert not arm.targets
    arm.grip()
    arm.hold_pad(0.4, [LB], up=-1)
    arm.hold_pad(0.5, [LB])
    assert arm.tool - start == pytest.approx([0, 0, -0.06], abs=2e-3)
    arm.hold_pad(0.04)
    assert not arm.control.engaged


def test_a_burst_of_delayed_keys_is_worth_two_steps():
    arm = DrivenArm()
    start = arm.tool
    for _ in range(200):
        arm.press("f")
    arm.run(2)
    assert arm.tool[2] - start[2] == pytest.approx(-0.01, abs=5e-4)


def test_keys_pressed_while_the_arm_is_locked_are_forgotten():
    arm = DrivenArm()
    arm.enabled = False
    arm.run(0.1, lambda: arm.press("f"))
    arm.enabled = True
    arm.run(1)
    assert not arm.targets


def test_jogging_slides_along_the_table_and_stores_no_motion():
    arm = DrivenArm(teleop="gamepad")
    arm.grip()
    arm.hold_pad(4, [LB], up=-1)
    low = arm.tool
    assert 0 < low[2] < 0.005
    arm.hold_pad(0.2, [LB], up=1)
    arm.hold_pad(0.5, [LB])
    assert arm.tool - low == pytest.approx([0, 0, 0.03], abs=2e-3)


def test_jogging_leaves_the_folded_pose():
    arm = DrivenArm(np.zeros(7), teleop="gamepad")
    start = arm.tool
    arm.grip()
    arm.hold_pad(1, [LB], forward=1, up=1)
    arm.hold_pad(0.5, [LB])
    # The wrist is singular here, so keeping the tool's direction costs some speed.
    x, y, z = arm.tool - start
    assert min(x, z) > 0.075 and abs(y) < 0.02


def test_a_jog_does_not_run_away_from_an_arm_that_is_stuck():
    arm = DrivenArm()
    arm.follower.track = lambda *_: None
    arm.run(3, lambda: arm.press("w"))
    assert 0.1 < np.abs(arm.targets[-1] - a1.HOME).max() <= 0.15


@settings(max_examples=8)
@given(st.lists(st.tuples(*[st.sampled_from([-1, 0, 1])] * 5, st.booleans()), max_size=4))
def test_any_stick_movement_stays_within_the_limits(moves):
    arm = DrivenArm(teleop="gamepad", jog_speed_m_s=0.5, jog_turn_rad_s=2)
    arm.grip()
    for left, forward, turn, up, grip, tilt in moves:
        sticks = {"left": left, "forward": forward, "turn": turn, "up": up, "cross_up": grip}
        arm.hold_pad(1.5, [LB, RB] if tilt else [LB], **sticks)
    targets = np.array(arm.targets)
    assert (targets >= LIMITS.lower).all() and (targets <= LIMITS.upper).all()
    assert (np.abs(np.diff(targets, axis=0)) <= LIMITS.velocity * DT_S).all()


def test_the_gamepad_drives_only_while_the_dead_man_is_held():
    arm = DrivenArm(teleop="gamepad")
    arm.hold_pad(0.5, forward=1)
    assert not arm.targets
    arm.hold_pad(0.5, [LB], forward=0.1, left=math.nan)  # a stick at rest is never quite centred
    assert arm.joints == pytest.approx(a1.HOME)
    start = arm.tool
    arm.hold_pad(0.5, [LB], forward=1)
    arm.hold_pad(1, forward=1)
    assert 0.06 < arm.tool[0] - start[0] <= 0.075


@pytest.mark.parametrize("cause", ["unplugged", "locked"])
def test_after_an_interruption_the_dead_man_must_be_pressed_afresh(cause):
    arm = DrivenArm(teleop="gamepad")
    arm.grip()
    arm.hold_pad(0.3, [LB], forward=1)
    if cause == "unplugged":
        arm.run(0.32)
    else:
        arm.enabled = False
        arm.hold_pad(0.1, [LB], forward=1)
        arm.enabled = True
    assert not arm.control.engaged
    sent = len(arm.targets)
    arm.hold_pad(0.5, [LB], forward=1)
    arm.hold_pad(0.1, [LB])
    assert len(arm.targets) == sent
    arm.grip()


def test_buttons_act_once_and_the_risky_ones_not_while_driving():
    pad = Gamepad("xbox")
    assert pad.update([], [1], 0) == ["take"]
    assert pad.update([], [1], 0) == []
    assert pad.update([], [0, 1, 0, 0, 1, 0, 1], 0) == ["stop"]
    assert pad.update([0] * 6 + [1, 0], [], 0) == ["failure"]
    assert Gamepad("sdl").update([], [0, 0, 0, 0, 1], 0) == ["discard"]


def test_the_gamepad_engages_only_with_its_sticks_centred():
    arm = DrivenArm(teleop="gamepad")
    arm.hold_pad(0.1)
    arm.hold_pad(0.5, [LB], up=1)  # as a resting trigger reads
    assert (arm.targets, arm.control.hint) == ([], "centre the sticks")
    arm.hold_pad(0.1, [LB])
    assert arm.control.engaged


@pytest.mark.parametrize(
    ("layout", "axes", "buttons"),
    [
        ("xbox", 8, 15),  # joy_node with a Bluetooth Xbox pad, whose LB is 6 and RB is 7
        ("xbox", 8, 16),
        ("xbox", 6, 21),  # game_controller_node
        ("playstation", 8, 11),
        ("sdl", 8, 15),
    ],
)
def test_joy_from_a_pad_with_other_numbers_presses_nothing(layout, axes, buttons):
    pad = Gamepad(layout)
    state = ([0.0] * axes, [i in (6, 7) for i in range(buttons)])
    assert pad.update(*state, 0) == []
    assert not pad.connected(0)
    assert "gamepad_layout:=sdl" in pad.misfit(*state)


@settings(max_examples=10)
@given(st.lists(st.floats(-10, 10), min_size=6, max_size=6), st.floats(0, 1))
def test_engaging_a_leader_in_any_pose_moves_nothing(angles, opening):
    arm = DrivenArm(teleop="leader")
    arm.lead(0.1, angles, opening)
    arm.press("c")
    arm.lead(0.2, angles, opening)
    assert np.array(arm.targets) == pytest.approx(np.tile(a1.HOME, (10, 1)))


def engaged_leader(angles=0.0, opening=0.5):
    arm = DrivenArm(teleop="leader")
    arm.lead(0.1, angles, opening)
    arm.press("c")
    arm.lead(0.1, angles, opening)
    return arm


def test_the_clutch_lets_the_leader_move_alone_and_a_wrap_is_no_jump():
    arm = engaged_leader(math.tau - 0.05)
    arm.lead(1, 0.05)
    arm.press("c")
    arm.lead(1, 2.0)
    arm.press("c")
    arm.lead(0.1, 2.0)
    arm.lead(1, 2.1)
    assert (arm.joints - a1.HOME)[:6] == pytest.approx([0.2] * 6, abs=1e-3)


def test_the_gripper_meets_the_leader_and_does_not_creep():
    arm = engaged_leader(opening=0.9)
    for _ in range(20):
        arm.lead(DT_S, 0, 0.91)
        arm.lead(DT_S, 0, 0.9)
    assert arm.joints[6] == pytest.approx(a1.HOME[6], abs=1.2e-3)
    for opening in (0, 1, 0.5):
        arm.lead(1, 0, opening)
        assert arm.joints[6] == pytest.approx(0.06 * opening, abs=1e-4)


@pytest.mark.parametrize("fault", ["unplugged", "jumped"])
def test_a_faulty_leader_holds_the_arm_until_the_clutch_is_engaged_again(fault):
    arm = engaged_leader()
    if fault == "unplugged":
        arm.run(0.4)
    arm.lead(1, 0.2 if fault == "unplugged" else 1.0)
    assert not arm.control.engaged and arm.joints == pytest.approx(a1.HOME)
    assert ("jumped" in arm.control.hint) == (fault == "jumped")


def test_letting_go_stops_an_arm_that_has_not_caught_up():
    arm = engaged_leader()
    arm.run(0.8, lambda: arm.control.move(LeaderPose(np.zeros(6), (0.5,)), arm.now_s))
    arm.lead(0.1, 0.5)
    arm.press("c")
    arm.lead(1, 0.5)
    assert 0 < arm.joints[0] < 0.1


def test_a_held_key_is_a_dead_man():
    arm = DrivenArm(teleop="leader", deadman="key")
    for _ in range(20):
        arm.lead(0.04, 0)
        arm.press("c")
    assert arm.control.engaged
    arm.lead(0.3, 0)
    assert not arm.control.engaged


def test_any_joint_state_can_lead():
    positions = dict(zip("gfedcba", (1.5, 6, 5, 4, 3, 2, 1), strict=True))

    def pose(**options):
        return TopicLeader(a1.A1, TeleopSettings(**options)).pose(positions)

    led = pose(
        leader_joints="a,b,c,d,e,f,g", leader_signs="1,-1,1,1,1,1", leader_gripper_range="2,0"
    )
    assert (led.angles.tolist(), led.openings) == ([1, -2, 3, 4, 5, 6], (0.25,))
    assert pose(leader_joints="a,b,c,d,e,f").openings == ()
    with pytest.raises(TfpError, match=r"for x \(found: g, f.*leader_joints"):
        pose(leader_joints="a,b,c,d,e,x")
    with pytest.raises(TfpError, match="leader_joints has 5 names"):
        pose(leader_joints="a,b,c,d,e")
    with pytest.raises(TfpError, match="leader_signs needs 6 values"):
        pose(leader_signs="1,-1")
