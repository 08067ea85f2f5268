"""The guards on arms of five and seven joints, on two arms at once, and on a rail."""

import numpy as np
import pytest

from driver_desk import ARMS, STARTS, Desk
from tfp_core.arm import Kinematics
from tfp_core.errors import TfpError
from tfp_core.motion import ChunkRefused

pytestmark = pytest.mark.nodeless

every_arm = pytest.mark.parametrize("name", ARMS)


@every_arm
def test_nothing_is_sent_before_the_first_enable_which_starts_where_the_arm_then_is(name):
    desk = Desk(name)
    desk.run(0.3)
    with pytest.raises(ChunkRefused, match=r"not enabled.*call driver/enable"):
        desk.send()
    desk.plant.position[1] += 0.5
    desk.run(0.1)
    assert desk.controller.state == "locked" and desk.link.sent == []
    by_hand = desk.plant.position
    assert desk.enabled().link.sent[0].position == pytest.approx(by_hand)


@every_arm
def test_a_chunk_is_followed_on_time_by_every_joint(name):
    desk = Desk(name, lag_s=0.05, guards={"actuation_delay_s": 0.06}).enabled()
    change = 0.08 * desk.controller.arm.scales
    desk.controller.submit(desk.chunk(change, seconds=2), desk.now)
    desk.run(1)
    assert desk.plant.position == pytest.approx(STARTS[name] + change / 2, abs=2e-4)
    assert desk.link.sent[-1].velocity == pytest.approx(change / 2, abs=1e-3)


@every_arm
def test_home_and_park_are_refused_without_their_poses(name):
    desk = Desk(name).in_motion()
    for pose in ("home", "park"):
        with pytest.raises(TfpError, match=f"no {pose} pose; give it {pose}_rad"):
            desk.controller.go_to(pose, desk.now)
    assert desk.controller.state == "following"


@every_arm
def test_homing_is_slow_and_sets_the_grippers_last_and_parking_keeps_them(name):
    arm = Desk(name).controller.arm
    home = STARTS[name] + np.where(np.arange(len(arm.scales)) < arm.dof, 0.2, 0.05) * arm.scales
    park = STARTS[name][: arm.dof]
    desk = Desk(name, home_rad=home.tolist(), park_rad=park).enabled()
    desk.controller.go_to("home", desk.now)
    desk.until(lambda: desk.controller.pose == "home")
    commands = np.array(desk.commands)
    assert commands[-1] == pytest.approx(home, abs=1e-3)
    speeds = np.abs(np.diff(commands, axis=0)) / 0.01 / arm.scales
    assert speeds[:, : arm.dof].max() < 0.33
    gripping = (np.abs(commands - commands[0])[:, arm.dof :] > 1e-3).any(axis=1)
    assert np.abs(commands[gripping] - home)[:, : arm.dof].max(initial=0) < 1e-3
    desk.controller.go_to("park", desk.now)
    desk.until(lambda: desk.controller.pose == "park")
    assert desk.commands[-1] == pytest.approx([*park, *home[arm.dof :]], abs=1e-3)


def test_a_home_pose_that_leaves_out_the_gripper_keeps_the_grip():
    desk = Desk("seven", home_rad=[0.04, *STARTS["seven"][1:7]]).enabled()
    desk.controller.go_to("home", desk.now)
    desk.until(lambda: desk.controller.pose == "home")
    assert desk.commands[-1][[0, 7]] == pytest.approx([0.04, 0.02], abs=1e-4)


@every_arm
@pytest.mark.parametrize("boxed", [False, True])
def test_every_tool_stays_above_the_table_and_in_the_box(name, boxed):
    arm = Desk(name).controller.arm
    arm_keys = {
        **ARMS[name],
        "tools": [{"link": t.link, "offset_m": [0, 0, 0.1]} for t in arm.tools],
    }
    tools = [Kinematics(arm, tool) for tool in Desk(name, arm=arm_keys).controller.arm.tools]
    starts = np.array([tool.locate(np.array(STARTS[name])) for tool in tools])
    lower = starts.min(axis=0) - 0.04
    upper = starts.max(axis=0) + 0.04
    box = {"lower_m": [*lower[:2], -1], "upper_m": upper.tolist()} if boxed else None
    desk = Desk(name, arm=arm_keys, table_height_m=lower[2] - 0.01, box=box).enabled()
    desk.teleoperate(STARTS[name])
    for sign in (1, -1):
        target = arm.limits.clip(STARTS[name] + sign * arm.scales)
        desk.run(1.2, lambda target=target: desk.teleoperate(target))
    places = np.array([tool.locate(command) for command in desk.commands for tool in tools])
    margins = np.hstack([places - lower, upper - places]) if boxed else places[:, 2] - lower[2]
    assert 0 <= margins.min() < 0.002
    desk.assert_smooth()


def test_each_of_two_grips_is_kept_until_the_operator_reaches_it():
    desk = Desk("pair").enabled()
    for asked, expected in (
        ((0.04, 0.0), (0.02, 0.02)),
        ((0.005, 0.0), (0.005, 0.02)),
        ((0.03, 0.035), (0.03, 0.035)),
    ):
        desk.run(1, lambda asked=asked: desk.teleoperate([*STARTS["pair"][:4], *asked]))
        assert desk.commands[-1][4:] == pytest.approx(expected, abs=1e-4)
        assert ("grip is kept" in desk.controller.reason) == (asked != expected)


def test_a_hinged_jaw_is_picked_up_within_a_tenth_of_a_radian():
    desk = Desk("rail").enabled()
    for asked, expected in ((0.7, 0.4), (0.49, 0.49)):
        desk.run(1, lambda asked=asked: desk.teleoperate([*STARTS["rail"][:4], asked]))
        assert desk.commands[-1][4] == pytest.approx(expected, abs=1e-4)


def test_a_collision_of_the_second_arm_faults_and_keeps_both_grips():
    desk = Desk("pair").enabled()
    desk.plant.lowest[4:] = 0.02
    desk.plant.highest[2] = 1.05
    desk.controller.submit(desk.chunk([0, 0, 0, 0, -0.01, -0.015]), desk.now)
    desk.run(2)
    desk.send(joint=2)
    desk.until(lambda: desk.controller.state == "fault")
    desk.assert_holds()
    assert "tracking error: right_pan" in desk.controller.reason
    assert desk.commands[-1][[2, 4, 5]] == pytest.approx([1.05, 0.01, 0.005], abs=1e-3)


def test_a_continuous_joint_turns_on_through_the_wrap_of_its_feedback():
    desk = Desk("seven", [3.0, *STARTS["seven"][1:]]).enabled()
    desk.send(change=4, seconds=5)
    desk.run(5.5)
    assert desk.controller.condition.feedback.position[0] == pytest.approx(7, abs=1e-3)
    desk.controller.stop("")
    desk.enabled().assert_holds()
    assert desk.controller.enabled and desk.plant.position[0] == pytest.approx(7, abs=1e-3)


def test_homing_that_would_take_minutes_is_refused():
    desk = Desk("seven", home_rad=[60, *STARTS["seven"][1:7]]).enabled()
    with pytest.raises(TfpError, match="takes over 120 s"):
        desk.controller.go_to("home", desk.now)


def test_the_guards_of_a_prismatic_joint_are_centimetres():
    desk = Desk("rail").enabled()
    with pytest.raises(ChunkRefused, match=r"slide 0\.05 m from the measured"):
        desk.teleoperate([0.05, *STARTS["rail"][1:]])
    desk.plant.highest[0] = 0
    desk.send(change=0.1, seconds=3)
    desk.until(lambda: desk.controller.state == "fault")
    assert "slide is 0.05 m from its command" in desk.controller.reason


@pytest.mark.parametrize("interval_ms", [10, 15, 16, 30, 100])
def test_no_step_is_too_long_however_fast_the_urdf_says_the_motors_are(interval_ms):
    desk = Desk("rail", [-2, -2, 0, 0, 0], limits={"acceleration": [20, 80, 80, 80]}).enabled()
    desk.teleoperate(desk.commands[-1])
    for _ in range(40):
        desk.teleoperate([2, 2, 0, 0, 0])
        desk.ms += interval_ms - 10
        desk.step()
    slide_m, lift_rad = np.abs(np.diff(desk.commands, axis=0)).max(axis=0)[:2]
    assert 0 < slide_m <= 0.009 + 1e-9 and 0 < lift_rad <= 0.045 + 1e-9
    assert desk.controller.enabled


def test_after_a_stall_an_arm_that_brakes_alone_is_met_where_it_stopped():
    desk = Desk("five", [-2, 0, 0, 0, 0], guards={"actuation_delay_s": 0.2}, lag_s=0.19)
    desk.link.brakes_alone = True
    desk.enabled().send(change=4, seconds=2)
    desk.run(0.8)
    last = desk.link.sent[-1]
    stop = last.position[0] + last.velocity[0] ** 2 / (2 * 4.0)
    desk.ms += 600
    for _ in range(20):
        desk.link.send(type(last)(np.array([stop, 0, 0, 0, 0]), np.zeros(5), last.grant), desk.now)
    desk.step()
    assert stop - last.position[0] > 0.4 and desk.commands[-1][0] == pytest.approx(stop, abs=0.001)
    desk.run(0.5)
    assert desk.controller.enabled
