"""Rig files of any arm, and the nodes that they stand for."""

import numpy as np
import pytest

from control_arms import FIVE
from driver_desk import ARMS, URDFS, rig_and_arm
from tfp_core.arm import arm_from_json, arm_to_json
from tfp_core.config import load_config
from tfp_core.errors import TfpError
from tfp_driver.bringup import robot_nodes, state_remappings
from tfp_driver.rig import load_arm_of, load_rig, rig_for, save_rig
from tfp_driver.rig.selection import simulated_arm
from tfp_sim.scenes import scene_class

ARM = "arm: {urdf: five.urdf, joints: [pan, lift, elbow, flex, roll]}"
LINK = """
link: ros2_control
ros2_control: {joint_states: /five/joint_states, trajectory: /five/arm_controller/joint_trajectory}
cameras: {}
"""
FIVE_TASK = load_config("tea_steeping", [f"robot.joints=[{','.join(FIVE)}]", "scene=null"])


@pytest.fixture
def write(tmp_path):
    for name, text in URDFS.items():
        (tmp_path / f"{name}.urdf").write_text(text)

    def write(*lines):
        (tmp_path / "rig.yaml").write_text("\n".join([*lines, LINK]))
        return tmp_path / "rig.yaml"

    return write


def test_the_smallest_rig_has_the_urdfs_limits_and_says_which_guards_are_off(write):
    path = write(ARM)
    rig = rig_for("real", str(path))
    arm = load_arm_of(rig, path)
    assert arm.joint_names == FIVE and arm.home is None and rig.workspace(arm) is None
    assert (arm.limits.upper == 2.5).all() and (arm.limits.velocity == 2).all()
    assert list(rig.guards_off(arm)) == ["box", "table_height_m", "home_rad", "park_rad"]


def test_limits_are_narrowed_and_the_whole_rig_survives_saving(write):
    path = write(
        "arm: {urdf: pair.urdf, tools: [left_lift_link, {link: right_lift_link, axis: [1, 0, 0]}],",
        "      grippers: [left_finger, {joint: right_finger, closed: 0.04, open: 0}]}",
        "limits: {upper_rad: [1, 1, 1, 2.5004], velocity: [1, 1, 1, 1, 0.05, 0.05]}",
    )
    rig = load_rig(path)
    arm = load_arm_of(rig, path)
    assert arm.limits.upper.tolist() == [1, 1, 1, 2.5, 0.04, 0.04]
    assert arm.limits.velocity[-1] == 0.05 and arm.grippers[1].open == 0
    save_rig(rig, path)
    assert load_rig(path) == rig and "urdf: pair.urdf" in path.read_text()


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ([], "arm: Field required"),
        (["arm: absent"], "no arm 'absent'"),
        (["arm: absent.urdf"], "cannot be read"),
        (["arm: {urdf: five.urdf, name: a1}"], "only one of urdf, name and topic"),
        (["arm: {name: a1, joints: [pan]}"], "brings its own joints"),
        (["arm: {urdf: five.urdf, joints: [pann]}"], "Did you mean 'pan'"),
        (["arm: {urdf: five.urdf, tools: [hand]}"], "no link 'hand'"),
        (["arm: {urdf: five.urdf, grippers: [elbow, flex, roll]}"], "at most 2"),
        (["arm: {urdf: seven.urdf, grippers: [finger_twin]}"], "only mimics"),
        (["arm: {urdf: seven.urdf, grippers: [{joint: finger, open: 1}]}"], "both closed and open"),
        (["arm: {urdf: seven.urdf, grippers: [{joint: finger, closed: 0, open: 40}]}"], "outside"),
        (["arm: pair.urdf", "tool_offset_m: [0, 0, 0.1]"], "is for one tool"),
        ([ARM, "limits: {upper_rad: [90, 1, 1, 1, 1]}"], r"pan .*in degrees, write 1\.57"),
        ([ARM, "limits: {velocity: [1, 2.5, 1, 1, 1]}"], "lift .*its URDF allows no more"),
        (["arm: rail.urdf", "limits: {velocity: [0.1, 4, 1, 1, 1]}"], r"steps of 0\.045 rad"),
        ([ARM, "limits: {acceleration: [1, 1, 1, 1, 400]}"], "roll must be 0.1 to 80"),
        ([ARM, "limits: {lower_rad: [1, 0, 0, 0, 0], upper_rad: [0, 1, 1, 1, 1]}"], "of pan"),
        ([ARM, "limits: {velocity: [1, 1, 1, 1, 1, 1]}"], "has 6 values"),
        ([ARM, "home_rad: [0, 0]"], "home_rad has 2 values"),
        ([ARM, "park_rad: [0, 90, 0, 0, 0]"], "park pose has lift outside"),
        ([ARM, "box: {lower_m: [0, 0, 0]}"], "box.upper_m"),
        ([ARM, "tracker: {}"], "unknown key 'tracker'"),
    ],
)
def test_a_wrong_rig_is_named_with_its_cause(write, lines, cause):
    path = write(*lines)
    with pytest.raises(TfpError, match=cause) as error:
        load_rig(path)
    assert str(path) in str(error.value)


def test_an_unknown_link_lists_the_installed_ones(tmp_path):
    (tmp_path / "rig.yaml").write_text("link: can_bus")
    with pytest.raises(TfpError, match=r"no link 'can_bus'.*ros2_control"):
        load_rig(tmp_path / "rig.yaml")


def test_a_real_robot_needs_no_task_but_one_that_is_given_must_fit(write):
    path = str(write(ARM))
    for task in (None, FIVE_TASK):
        [driver] = robot_nodes(task, "real", path)
        assert (driver.name, driver.parameters["rig"]) == ("driver", path)
    with pytest.raises(TfpError, match=r"arm_joint1.*but the arm of .*rig.yaml has \['pan'"):
        robot_nodes(load_config("tea_steeping"), "real", path)
    assert state_remappings(None, "real", path) == {}
    assert state_remappings(None, "real", path, "five") == {"joint_states": "driver/joint_states"}


def test_a_simulated_robot_has_its_scenes_arm_box_and_delay(write):
    name = "tea_steeping_so101"
    scene = scene_class(name)
    _, driver = robot_nodes(load_config(name), "sim")
    assert (driver.name, driver.parameters["scene"]) == ("driver", name)
    rig = rig_for("sim", scene=name)
    workspace = rig.workspace(simulated_arm(rig, name))
    assert workspace.arm.joint_names == scene.arm.joint_names
    assert (workspace.lower, workspace.upper) == scene.box_m
    assert rig.guards.actuation_delay_s == scene.actuation_delay_s
    with pytest.raises(TfpError, match="but that of the scene"):
        robot_nodes(load_config(name), "sim", str(write(ARM)))


@pytest.mark.parametrize("name", [*ARMS, "so101"])
@pytest.mark.parametrize("table_height_m", [None, 0.1])
def test_an_arm_and_its_box_survive_json(name, table_height_m):
    rig, arm = rig_and_arm(name, table_height_m=table_height_m)
    text = arm_to_json(arm, rig.workspace(arm))
    copy, workspace = arm_from_json(text)
    assert (copy.tools, copy.grippers, copy.kinds) == (arm.tools, arm.grippers, arm.kinds)
    assert np.array_equal(copy.limits.velocity, arm.limits.velocity)
    assert arm_to_json(copy, workspace) == text and (workspace is None) == (not table_height_m)


@pytest.mark.parametrize("text", ["", "[]", '{"format": 1}', '{"format": 2}'])
def test_other_text_is_no_arm(text):
    with pytest.raises(TfpError, match="driver/arm"):
        arm_from_json(text)
