"""Jogging arms with two, three, five and seven joints, and two arms at once."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from driven_arm import DT_S, LB, RB, DrivenArm
from tfp_core.arm import Arm, Gripper, Kinematics, Tool, Urdf
from tfp_recorder.parameters import TeleopSettings
from tfp_recorder.teleop.gamepad import ACTION_KEYS, Gamepad
from tfp_recorder.teleop.leader import TopicLeader
from tfp_recorder.teleop.readout import Readout

pytestmark = pytest.mark.nodeless

AXES = {"x": "1 0 0", "y": "0 1 0", "z": "0 0 1"}


def joint(name, parent, axis, xyz, kind="revolute", lower=-2.8, upper=2.8):
    return (
        f'<link name="{name}_link"/><joint name="{name}" type="{kind}"><origin xyz="{xyz}"/>'
        f'<parent link="{parent}"/><child link="{name}_link"/><axis xyz="{AXES[axis]}"/>'
        f'<limit lower="{lower}" upper="{upper}" velocity="2"/></joint>'
    )


def chain(prefix, axes, parent="base", y=0.0):
    """At zero it stands upright, with 0.15 m between its joints."""
    text = ""
    for number, axis in enumerate(axes, 1):
        text += joint(f"{prefix}{number}", parent, axis, f"0 {y if number == 1 else 0} 0.15")
        parent = f"{prefix}{number}_link"
    return text


def make_arm(text, tips, grippers=()):
    urdf = Urdf(f'<robot name="test"><link name="base"/>{text}</robot>')
    tools = [Tool(f"{tip}_link", (0.0, 0.0, 0.1)) for tip in tips]
    return Arm.from_urdf(urdf, grippers=grippers, tools=tools)


def jaw(name, parent, kind, upper):
    return joint(name, f"{parent}_link", "x", "0 0 0.05", kind, 0, upper)


# Its jaw is open at zero, as a Robotiq's is.
FIVE = make_arm(
    chain("j", "zyyyz") + jaw("jaw", "j5", "revolute", 0.8), ["j5"], [Gripper("jaw", 0.8, 0.0)]
)
SEVEN = make_arm(chain("j", "zyzyzyz"), ["j7"])
THREE = make_arm(chain("j", "zyy"), ["j3"])
TWO_ARMS = make_arm(
    joint("torso", "base", "z", "0 0 0")
    + chain("l", "zyyyz", "torso_link", 0.3)
    + chain("r", "zyyyz", "torso_link", -0.3)
    + jaw("left_jaw", "l5", "prismatic", 0.04)
    + jaw("right_jaw", "r5", "revolute", 1.0),
    ["l5", "r5"],
    ["right_jaw", "left_jaw"],
)
LEVEL = [0, -0.3, 1.7, 0.17, 0]
DOWN = [0, 0.3, 1.5, np.pi - 1.8, 0]
BENT = [0.2, 0.3, 0.4, 1.6, 0.2, 1.0, 0]


def driven(arm, start, **options):
    return DrivenArm(np.array(start, float), arm, box=None, **options)


def hold(arm, key, seconds=1.0):
    arm.run(seconds, lambda: arm.press(key))
    arm.run(1.2)


def two_arms(**options):
    pose = {f"{side}{n}": angle for side in "lr" for n, angle in enumerate(DOWN, 1)}
    return driven(TWO_ARMS, [pose.get(name, 0) for name in TWO_ARMS.joint_names], **options)


def moved(arm, start):
    changes = zip(arm.arm.joint_names, arm.joints - start, strict=True)
    return {name for name, change in changes if abs(change) > 1e-6}


@pytest.mark.parametrize(
    ("key", "direction"), [("s", [-1, 0, 0]), ("a", [0, 1, 0]), ("f", [0, 0, -1])]
)
@pytest.mark.parametrize(
    ("robot", "start"),
    [(THREE, [0, 0.4, 1.9]), (FIVE, [*LEVEL, 0]), (FIVE, [*DOWN, 0]), (SEVEN, BENT)],
    ids=["three", "five level", "five down", "seven"],
)
def test_the_tool_goes_straight_at_the_chosen_speed(robot, start, key, direction):
    arm = driven(robot, start)
    before = arm.tool
    hold(arm, key, 0.4)
    assert arm.tool - before == pytest.approx(0.0385 * np.array(direction), abs=1e-3)


@pytest.mark.parametrize(("robot", "start"), [(FIVE, [*DOWN, 0]), (SEVEN, BENT)])
def test_the_tool_keeps_its_orientation_where_the_arm_can(robot, start):
    arm = driven(robot, start)
    hold(arm, "a")
    before, after = (Kinematics(robot).tool_pose(joints)[1] for joints in (start, arm.joints))
    assert Rotation.from_matrix(after @ before.T).magnitude() < 0.01


def test_five_joints_pitch_in_place_and_ignore_a_turn_that_they_cannot_make():
    arm = driven(FIVE, [*LEVEL, 0])
    start = arm.tool
    hold(arm, "j")
    assert arm.joints[:5] == pytest.approx(LEVEL, abs=2e-3)
    arm.press("1")
    hold(arm, "k")
    assert arm.joints[1:4].sum() - sum(LEVEL) == pytest.approx(0.175, abs=0.01)
    assert arm.tool == pytest.approx(start, abs=1e-3)


def test_the_elbow_of_seven_joints_does_not_wander():
    arm = driven(SEVEN, BENT, teleop="gamepad")
    arm.grip()
    for _ in range(6):
        for sticks in ({"left": 1}, {"forward": -1}, {"left": -1}, {"forward": 1}):
            arm.hold_pad(1, [LB], **sticks)
    arm.hold_pad(1, [LB])
    assert arm.joints == pytest.approx(BENT, abs=0.03)


@pytest.mark.parametrize(("robot", "start"), [(FIVE, np.zeros(6)), (SEVEN, np.zeros(7))])
def test_a_singular_pose_gives_targets_within_the_limits(robot, start):
    arm = driven(robot, start, teleop="gamepad", jog_speed_m_s=0.5, jog_turn_rad_s=2)
    arm.grip()
    arm.hold_pad(1, [LB], up=1, left=1)
    arm.hold_pad(2, [LB], forward=1, up=-1)
    arm.hold_pad(1, [LB])
    reached = arm.tool
    arm.hold_pad(3, [LB, RB], forward=1, left=1, turn=1)
    arm.hold_pad(1, [LB])
    targets = np.array(arm.targets)
    assert np.array_equal(robot.limits.clip(targets), targets)
    assert (np.abs(np.diff(targets, axis=0)) <= robot.limits.velocity * DT_S).all()
    assert reached[0] > 0.1
    assert np.linalg.norm(arm.tool - reached) < 0.03


def test_a_gripper_closes_toward_its_closed_end_and_may_be_absent():
    arm = driven(FIVE, [*DOWN, 0])
    hold(arm, "[", 3)
    assert arm.joints == pytest.approx([*DOWN, 0.8])
    assert Readout(FIVE).values(arm.control, arm.joints)["gripper_rad"] == "0.8000"
    arm = driven(SEVEN, BENT)
    hold(arm, "[")
    assert arm.joints == pytest.approx(BENT)
    assert set(Readout(SEVEN).values(arm.control, arm.joints)) == {"tool_m"}


@pytest.mark.parametrize("axes", ["zy", "yyy"], ids=["pan and tilt", "planar"])
def test_an_arm_that_cannot_move_its_tool_freely_is_jogged_joint_by_joint(axes):
    arm = driven(make_arm(chain("j", axes), [f"j{len(axes)}"]), np.zeros(len(axes)))
    arm.press("t")
    arm.press("n")
    hold(arm, "w")
    status = {"mode": "joint", "selected": "j2", "next": "joint", "speed": "0.5"}
    assert arm.control.status() == status
    assert moved(arm, 0) == {"j2"} and arm.joints[1] == pytest.approx(0.44, abs=0.02)


def test_any_arm_switches_to_single_joints_and_back_without_a_jump():
    arm = driven(SEVEN, BENT)
    for key in "tnn":
        arm.press(key)
    hold(arm, "s")
    assert moved(arm, BENT) == {"j3"}
    before = arm.tool
    arm.press("t")
    arm.press("r")
    arm.run(1)
    assert arm.tool - before == pytest.approx([0, 0, 0.005], abs=3e-4)


def test_two_arms_take_turns_each_with_its_own_gripper():
    arm = two_arms()
    for side, gripper in (("l", "left_jaw"), ("r", "right_jaw")):
        start = arm.joints.copy()
        assert arm.control.status()["selected"] == f"{side}5_link"
        hold(arm, "f", 0.3)
        hold(arm, "]", 0.3)
        assert moved(arm, start) == {f"{side}2", f"{side}3", f"{side}4", gripper}
        arm.press("n")


def test_a_held_stick_does_not_carry_over_to_the_other_arm():
    arm = two_arms(teleop="gamepad")
    start = arm.joints.copy()
    arm.grip()
    arm.hold_pad(0.3, [LB], up=-1)
    arm.press("n")
    arm.hold_pad(0.5, [LB], up=-1)
    assert moved(arm, start) == {"l2", "l3", "l4"}


def test_the_sticks_clicks_select_only_while_the_dead_man_is_let_go():
    def clicked(*buttons):
        return Gamepad("xbox").update([0] * 8, [i in buttons for i in range(11)], 0)

    assert [ACTION_KEYS[action] for action in clicked(9, 10)] == ["t", "n"]
    assert clicked(LB, 9, 10) == []


def test_one_leader_drives_either_of_two_arms():
    arm = two_arms(teleop="leader", leader_angles=5)
    for side in "lr":
        start = arm.joints.copy()
        arm.lead(1, 0)
        assert not arm.control.engaged
        arm.press("c")
        arm.lead(0.1, 0)
        arm.lead(1, 0.1)
        assert moved(arm, start) == {f"{side}{number}" for number in range(1, 6)}
        arm.press("n")


def test_a_topic_leads_two_grippers_in_their_own_units():
    positions = dict.fromkeys(TWO_ARMS.joint_names, 0.0) | {"left_jaw": 0.01, "right_jaw": 0.5}
    assert TopicLeader(TWO_ARMS, TeleopSettings()).pose(positions).openings == (0.5, 0.25)
    shared = TeleopSettings(leader_gripper_range="1,0")
    assert TopicLeader(TWO_ARMS, shared).pose(positions).openings == (0.5, 0.99)
