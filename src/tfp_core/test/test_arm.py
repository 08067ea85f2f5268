"""An arm is made from its URDF, and its kinematics agree with MuJoCo's own reading of that."""

import mujoco
import numpy as np
import pytest

from tfp_core.arm import Arm, ArmFollower, Kinematics, Tool, Urdf, Workspace
from tfp_core.errors import TfpError
from tfp_sim import a1

LIMIT = '<limit lower="-2" upper="2" velocity="1.5" effort="5"/>'


def joint(name, parent, xyz="0 0 0", axis="0 0 1", kind="revolute", more=LIMIT):
    mesh = '<visual><geometry><mesh filename="package://gone/a.stl"/></geometry></visual>'
    return (
        f'<link name="{name}_link">{mesh}</link><joint name="{name}" type="{kind}">'
        f'<parent link="{parent}"/><child link="{name}_link"/>'
        f'<origin xyz="{xyz}"/><axis xyz="{axis}"/>{more}</joint>'
    )


def robot(*joints):
    return f'<robot name="test"><link name="base"/>{"".join(joints)}</robot>'


def branch(side, y):
    return joint(f"{side}_lift", "base", f"0 {y} 0.1", "0 1 0") + joint(
        f"{side}_elbow", f"{side}_lift_link", "0.3 0 0", "0 1 0"
    )


def test_kinematics_agree_with_mujoco_on_the_same_urdf():
    masses = '<mujoco><compiler boundmass="0.01" boundinertia="1e-6"/></mujoco></robot>'
    model = mujoco.MjModel.from_xml_string(a1.urdf().replace("</robot>", masses))
    data = mujoco.MjData(model)
    kinematics = Kinematics(Arm.from_urdf(Urdf(a1.urdf()), a1.JOINT_NAMES, ["gripper"]))
    for pose in np.random.default_rng(0).uniform(-2, 2, (20, 6)):
        data.qpos[:6] = pose
        mujoco.mj_kinematics(model, data)
        position, rotation = kinematics.tool_pose(pose)
        assert position == pytest.approx(data.body("arm_seg6").xpos, abs=1e-9)
        assert rotation.ravel() == pytest.approx(data.body("arm_seg6").xmat, abs=1e-9)


def test_joints_keep_the_given_order_and_grippers_come_last():
    jaw = joint("jaw", "a_elbow_link", kind="prismatic")
    arm = Arm.from_urdf(Urdf(robot(branch("a", 0), jaw)), ["jaw", "a_elbow", "a_lift"], ["jaw"])
    assert arm.joint_names == ("a_elbow", "a_lift", "jaw")
    assert arm.limits.velocity.tolist() == [1.5, 1.5, 0.6]  # The step guard caps the last.
    assert arm.limits.acceleration.tolist() == [4.0, 4.0, 0.5]
    assert Kinematics(arm).locate([0.0, -np.pi / 2]) == pytest.approx([0, 0, 0.4])


def test_a_mimic_joint_moves_the_tool_and_the_jacobian_knows_it():
    mimic = LIMIT + '<mimic joint="a_lift" multiplier="-1"/>'
    text = robot(branch("a", 0), joint("level", "a_elbow_link", "0.2 0 0", "0 1 0", more=mimic))
    arm = Arm.from_urdf(Urdf(text), tools=[Tool("level_link", (0.1, 0, 0))])
    kinematics = Kinematics(arm)
    assert kinematics.locate([-np.pi / 2, 0]) == pytest.approx([0.1, 0, 0.6])
    pose = np.array([0.3, -0.7])
    nudged = np.array([kinematics.locate(pose + step) for step in 1e-7 * np.eye(2)])
    slopes = (nudged - kinematics.locate(pose)).T / 1e-7
    assert kinematics.jacobian(pose)[:3] == pytest.approx(slopes, abs=1e-5)


def test_a_continuous_joint_needs_no_limit():
    arm = Arm.from_urdf(Urdf(robot(joint("spin", "base", kind="continuous", more=""))))
    assert arm.limits.clip([40.0]) == [40.0]


def test_the_box_holds_both_tools_of_two_arms():
    arm = Arm.from_urdf(Urdf(robot(branch("left", 0.2), branch("right", -0.2))))
    workspace = Workspace(arm, (-1, -1, 0.05), (1, 1, 1))
    follower = ArmFollower(arm.limits, workspace, np.zeros(4), 0)
    follower.track(arm.joint_names, [1.0, 1.0, 0.0, 0.0])
    for step in range(1, 200):
        assert workspace.clearance(follower.step(step * 10_000_000)) >= 0
    heights = [workspace.tool(follower.position, index)[2] for index in (0, 1)]
    assert heights == pytest.approx([0.05, 0.05], abs=0.003)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("<robot", "not a usable URDF"),
        ("<mujoco/>", "not <robot>"),
        ('<robot xmlns:x="http://ros.org/wiki/xacro"><x:include/></robot>', "expand them first"),
        (robot(joint("a", "nowhere")), "missing link 'nowhere'"),
        (robot(joint("a", "b_link"), joint("b", "a_link")), "make a loop"),
        (robot(joint("a", "base", xyz="0 0")), "joint 'a'.*3 finite"),
        (robot(joint("a", "base", xyz="0 0 nan")), "joint 'a'.*3 finite"),
        (robot(joint("a", "base", axis="0 0 0")), "axis has no length"),
        (robot(joint("a", "base", more="")), "needs a <limit>"),
        (robot(joint("a", "base", more='<limit lower="0" upper="1"/>')), "velocity above zero"),
        (robot(), "needs a joint"),
    ],
)
def test_a_faulty_urdf_is_refused_with_its_cause(text, cause):
    with pytest.raises(TfpError, match=cause):
        Arm.from_urdf(Urdf(text))


def test_a_misspelled_joint_is_offered_the_nearest():
    with pytest.raises(TfpError, match="Did you mean 'a_elbow'"):
        Arm.from_urdf(Urdf(robot(branch("a", 0))), ["a_lift", "a_elbo"])
