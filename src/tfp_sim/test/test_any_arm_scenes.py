"""Arms that have only a URDF: their servo models, and scenes on them."""

import mujoco
import numpy as np
import pytest

from tfp_core.arm import Arm, Kinematics, Tool, Urdf
from tfp_core.errors import TfpError
from tfp_sim.demonstration import demonstrate
from tfp_sim.guards import simulated_follower, simulated_tracking
from tfp_sim.physics import ACTUATION_DELAY_S
from tfp_sim.scenes.tea import TeaSteeping
from tfp_sim.script import SLOPPY, Script
from tfp_sim.servos import JointMap, servo_model

MESH = '<visual><geometry><mesh filename="package://absent/link.stl"/></geometry></visual>'
HEAVY = """
<inertial><origin xyz="0 0 0.1" rpy="0.3 0 0"/><mass value="3"/>
  <inertia ixx="0.03" iyy="0.03" izz="0.01" ixy="0" ixz="0" iyz="0"/></inertial>
<collision><geometry><cylinder radius="0.02" length="0.02"/></geometry></collision>
<visual><geometry><sphere radius="0.02"/></geometry></visual>
"""


def joint(name, parent, kind, xyz, axis, bounds=(-3, 3), more="", link=""):
    return f"""<link name="{name}_link">{link}</link>
    <joint name="{name}" type="{kind}"><parent link="{parent}"/><child link="{name}_link"/>
      <origin xyz="{xyz}"/><axis xyz="{axis}"/>{more}
      <limit lower="{bounds[0]}" upper="{bounds[1]}" velocity="2" effort="200"/></joint>"""


def urdf(*joints):
    return Urdf(f'<robot name="made_up"><link name="world"/>{"".join(joints)}</robot>', "made_up")


def seven(link=""):
    """Seven joints, of which the last is continuous, and two fingers of which one mimics."""
    lengths_m = (0.05, 0.15, 0.15, 0.2, 0.15, 0.15, 0.05)
    joints = [
        joint(
            f"j{n}",
            f"j{n - 1}_link" if n else "world",
            "continuous" if n == 6 else "revolute",
            f"0 0 {length_m}",
            "0 1 0" if n % 2 else "0 0 1",
            link=link,
        )
        for n, length_m in enumerate(lengths_m)
    ]
    mimic = '<mimic joint="finger" multiplier="-1"/>'
    joints.append(joint("finger", "j6_link", "prismatic", "0 0 0.03", "0 1 0", (0, 0.04)))
    joints.append(joint("thumb", "j6_link", "prismatic", "0 0 0.03", "0 1 0", (-0.04, 0), mimic))
    return Arm.from_urdf(
        urdf(*joints),
        grippers=["finger"],
        tools=[Tool("j6_link", (0, 0, 0.06))],
        home=[0, 0.1, 0, 1.6, 0, 1.44, 0, 0.012],
    )


def gantry():
    """Three slides with no gripper and no home pose, whose tool points along its link's -z."""
    return Arm.from_urdf(
        urdf(
            joint("x", "world", "prismatic", "0 0 0.6", "1 0 0", (0, 0.6)),
            joint("y", "x_link", "prismatic", "0 0 0", "0 1 0", (-0.3, 0.3)),
            joint("z", "y_link", "prismatic", "0 0 0", "0 0 1", (-0.5, 0)),
        ),
        tools=[Tool("z_link", (0, 0, -0.2), axis=(0, 0, -1))],
    )


def tea_on(arm):
    return type("Tea", (TeaSteeping,), {"arm": arm})((64, 48))


@pytest.mark.parametrize("arm", [seven(), seven(MESH), seven(HEAVY), gantry()])
def test_servos_hold_against_gravity_lag_as_stated_and_agree_with_the_kinematics(arm):
    model = servo_model(arm)
    data = mujoco.MjData(model)
    joints = JointMap(arm, model)
    start = np.array([0.3, 0, -0.2]) if arm.home is None else arm.home
    joints.place(data, start)
    data.ctrl[:] = start
    mujoco.mj_step(model, data, 200)
    np.testing.assert_allclose(joints.positions(data), start, atol=1e-6)

    velocity = np.where(np.array(arm.kinds) == "prismatic", 0.04, 0.4)
    for step in range(50):
        data.ctrl[:] = start + velocity * step / 100
        mujoco.mj_step(model, data, 4)
    lag_s = 0.5 - (joints.positions(data) - start) / velocity
    np.testing.assert_allclose(lag_s, ACTUATION_DELAY_S, atol=0.003)

    mujoco.mj_kinematics(model, data)
    link = data.body(arm.tools[0].link)
    tool = link.xpos + link.xmat.reshape(3, 3) @ arm.tools[0].offset_m
    np.testing.assert_allclose(tool, Kinematics(arm).locate(joints.positions(data)), atol=1e-7)


def test_a_urdfs_masses_and_mimic_joints_are_kept():
    model = servo_model(seven(HEAVY))
    assert model.body("j3_link").mass[0] == 3
    data = mujoco.MjData(model)
    data.ctrl[-1] = 0.03
    mujoco.mj_step(model, data, 200)
    assert data.joint("thumb").qpos[0] == pytest.approx(-0.03, abs=1e-4)


@pytest.mark.parametrize("arm", [seven(), gantry()])
def test_tea_is_steeped_on_an_arm_that_the_suite_has_never_met(arm):
    with tea_on(arm) as scene:
        commands = np.array(list(demonstrate(scene, 0)))
        assert commands.shape[1] == len(arm.joint_names)
        assert scene.outcome().success
        assert scene.outcome().quantities["immersion"] == pytest.approx(3.0, abs=0.02)
        list(demonstrate(scene, 1, SLOPPY))
        assert scene.outcome().success
        assert scene.render("wrist").std() > 10


def test_the_guards_measure_a_slide_in_metres():
    scene = tea_on(gantry())
    start = scene.joint_positions()
    follower = simulated_follower(scene, 0)
    follower.track(scene.arm.joint_names, [*start[:2], -0.5])
    for step in range(1, 300):
        command = follower.step(step * 10_000_000)
    assert scene.kinematics.locate(command)[2] == pytest.approx(0, abs=0.002)

    tracking = simulated_tracking(scene)
    faults = []
    for step in range(1, 50):
        tracking.note_command(start, step * 10_000_000)
        faults.append(tracking.judge(start + np.array([0.08, 0, 0]), step * 10_000_000))
    assert "tracking error: x" in faults[-1]


@pytest.mark.parametrize(
    ("link", "cause"),
    [
        ('<visual><geometry><box size="1 1"/></geometry></visual>', "needs 3 finite number"),
        ('<visual><geometry><sphere radius="-1"/></geometry></visual>', "size"),
        ('<inertial><mass value="heavy"/></inertial>', "heavy"),
    ],
)
def test_a_malformed_link_is_named(link, cause):
    with pytest.raises(TfpError, match=f"made_up: cannot be simulated: .*{cause}"):
        servo_model(seven(link))


def test_a_scene_that_asks_too_much_of_its_arm_says_so():
    short = Arm.from_urdf(urdf(joint("only", "world", "revolute", "0 0 0.1", "0 0 1")))
    with pytest.raises(TfpError, match="does not suit the arm 'made_up': the tool cannot reach"):
        tea_on(short)
    with pytest.raises(TfpError, match="has no gripper"):
        Script(np.zeros(3), Kinematics(gantry())).grip(0.01, 0.5)
