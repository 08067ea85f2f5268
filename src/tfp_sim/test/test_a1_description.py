"""The MJCF and the URDF against check values computed from the vendor's own URDF."""

import xml.etree.ElementTree as ET

import mujoco
import numpy as np
import pytest

from tfp_sim import a1

# Joints, then arm_seg6's position and z axis in base_link, then the holding torques.
CHECKS = [
    ([0, 0, 0, 0, 0, 0], [0.0808, 0, 0.2405], [1, 0, 0], [0, 5.94, -7.40, 0, 0, 0]),
    (
        [0.013, 0.001, -0.074, -1.569, 0.337, -0.049],
        [0.0695, 0.0008, 0.2197],
        [0.9653, 0.0132, -0.2610],
        [0, 6.13, -7.21, 0.04, -1.13, 0],
    ),
    (
        [0.5, 1, -1, 0.3, -0.4, 0.2],
        [0.2436, 0.0670, 0.5071],
        [0.9867, 0.1151, -0.1151],
        [0, -0.78, -7.31, -0.45, 0.32, 0],
    ),
    ([0, 3.1415, -3.1415, 0, 0, 0], [0.7793, 0, 0.2005], [1, 0, 0], [0, -20.74, -7.40, 0, 0, 0]),
]


def urdf_model():
    """The URDF as MuJoCo's own importer reads it."""
    robot = ET.fromstring(a1.urdf())
    options = {"boundmass": "1e-9", "boundinertia": "1e-12", "fusestatic": "false"}
    ET.SubElement(ET.SubElement(robot, "mujoco"), "compiler", options)
    return mujoco.MjModel.from_xml_string(ET.tostring(robot, encoding="unicode"))


@pytest.mark.parametrize("build", [a1.arm_model, urdf_model])
@pytest.mark.parametrize(("joints", "position", "axis", "torques"), CHECKS)
def test_check_values(build, joints, position, axis, torques):
    model = build()
    data = mujoco.MjData(model)
    data.qpos[:6] = joints
    mujoco.mj_forward(model, data)
    flange = data.body(a1.FLANGE_FRAME)
    np.testing.assert_allclose(flange.xpos, position, atol=1e-4)
    np.testing.assert_allclose(flange.xmat.reshape(3, 3)[:, 2], axis, atol=1e-4)
    np.testing.assert_allclose(data.qfrc_bias[:6], torques, atol=0.006)
    assert model.body_mass.sum() == pytest.approx(6.705)


def test_urdf_moves_by_the_names_in_joint_states():
    joints = ET.fromstring(a1.urdf()).findall("joint")
    driven = [j for j in joints if j.get("type") != "fixed" and j.find("mimic") is None]
    assert tuple(joint.get("name") for joint in driven) == a1.JOINT_NAMES
    limits = a1.motion_limits()
    assert [float(j.find("limit").get("lower")) for j in driven] == limits.lower.tolist()
    assert [float(j.find("limit").get("upper")) for j in driven] == limits.upper.tolist()
    assert limits.upper[5] == pytest.approx(np.radians(105), abs=1e-4)


@pytest.mark.parametrize("opening", [0.0, 0.03, 0.06])
def test_the_gap_between_the_fingers_is_the_commanded_opening(opening):
    model = a1.arm_model()
    data = mujoco.MjData(model)
    data.ctrl[6] = opening
    mujoco.mj_step(model, data, 400)
    first, second = (model.body(name).geomadr[0] for name in ("gripper1", "gripper2"))
    between_centres = np.linalg.norm(data.geom_xpos[first] - data.geom_xpos[second])
    assert between_centres - 2 * model.geom_size[first, 2] == pytest.approx(opening, abs=2e-4)


def test_tool_position_takes_batches():
    joints, positions, axes, _ = (np.array(column) for column in zip(*CHECKS, strict=True))
    np.testing.assert_allclose(a1.tool_position(joints), positions + 0.075 * axes, atol=2e-4)
    assert a1.tool_position(a1.HOME).shape == (3,)


def test_reach_inverts_the_kinematics_or_refuses():
    kinematics = a1.Kinematics()
    for goal in np.random.default_rng(0).uniform((0.2, -0.2, 0.05), (0.45, 0.2, 0.25), (20, 3)):
        position, rotation = kinematics.tool_pose(kinematics.reach(goal, a1.HOME))
        np.testing.assert_allclose([*position, *rotation[:, 2]], [*goal, 0, 0, -1], atol=1e-5)
    with pytest.raises(ValueError, match="cannot reach"):
        kinematics.reach((1.5, 0, 0.2), a1.HOME)
