from pathlib import Path

import pytest
from pydantic import BaseModel

from a1_driver.rig import A1Rig
from tfp_core.config import load_config, read_yaml
from tfp_core.errors import TfpError
from tfp_driver.bringup import robot_nodes
from tfp_driver.driver_node import DriverParameters
from tfp_driver.rig import Rig, load_arm_of, load_rig, rig_for, save_rig
from tfp_driver.simulation.parameters import SimulatorParameters

ROOT = Path(__file__).parents[3]
EXAMPLE = ROOT / "config/rigs/example.yaml"
FORMAT_1 = """
format: 1
link: ros2
gripper: {model: G2}
cameras: {wrist: {kind: usb, device: /dev/video2, stamp_offset_s: -0.04}}
tool_offset_m: [0, 0, 0.12]
table_height_m: -0.02
box: {lower_m: [0.04, -0.27, 0.06], upper_m: [0.47, 0.17, 0.5]}
home_rad: [0.013, 0.001, -0.074, -1.569, 0.337, -0.049]
guards: {actuation_delay_s: 0.1}
calibrated: [arm, timing]
"""


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "rig.yaml"
    path.write_text(FORMAT_1)
    return path


def test_format_1_loads_and_survives_saving_with_the_old_file_kept(path):
    rig = load_rig(path)
    assert load_arm_of(rig, path).limits.upper[6] == 0.104 and rig.guards.actuation_delay_s == 0.1
    first, second = save_rig(rig, path), save_rig(rig, path)
    assert load_rig(path) == rig
    assert first.read_text() == FORMAT_1 and first != second


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("format: 2", "newer release"),
        ("table_height_m: 0.1", "link"),
        ("link: ros1\ngaurds: {}", "Did you mean 'guards'"),
        ("link: ros1\narm: so101", "for the Galaxea A1 alone"),
        ("link: ros1\ntable_height_m: 740", "table_height_m"),
        ("link: ros1\ntable_height_m: 0.74", "above the whole box"),
        ("link: ros1\nhome_rad: [0, 90, -70, 0, 0, 0]", "arm_joint2 outside"),
        ("link: ros1\nhome_rad: [0, 1]", "home_rad"),
        ("link: ros1\nhome_opening_m: 12", "gripper outside"),
        ("link: ros1\nbox: {lower_m: [1, 0, 0]}", "below its upper_m"),
        ("link: ros1\nlimits: {velocity: [90, 1, 1, 1, 1, 1, 1]}", "cannot exceed"),
        ("link: ros1\nguards: {feedback_timeout_s: .inf}", "feedback_timeout_s"),
    ],
)
def test_a_wrong_rig_is_named_with_its_cause(path, text, message):
    path.write_text(text)
    with pytest.raises(TfpError, match=message) as error:
        load_rig(path)
    assert str(path) in str(error.value)


def test_a_real_arm_needs_a_rig_and_a_simulated_one_never_gets_a_real_link(path):
    with pytest.raises(TfpError, match="needs rig:=FILE"):
        rig_for("a1")
    with pytest.raises(TfpError, match="tfp calibrate"):
        rig_for("a1", str(path.with_name("missing.yaml")))
    assert rig_for("sim", str(path)).link == "sim"


def test_the_robots_nodes_follow_the_task():
    task = load_config("tea_steeping", ["cameras.1.compressed=true", "robot.state_topics=[arm/q]"])
    simulator, driver = robot_nodes(task, "sim", sim_parameters={"speed": 0.5})
    assert simulator.parameters["camera_formats"] == ["raw", "png"]
    assert simulator.parameters["speed"] == 0.5 and driver.parameters["use_sim_time"]
    assert driver.remappings == {"joint_states": "arm/q"}
    nodes = robot_nodes(task, "a1", str(EXAMPLE))
    assert [node.name for node in nodes] == ["a1_driver", "camera_static", "camera_wrist"]
    assert not any(node.parameters["use_sim_time"] for node in nodes)
    with pytest.raises(TfpError, match="Did you mean 'speed'"):
        robot_nodes(task, "sim", sim_parameters={"sped": 2})
    with pytest.raises(TfpError, match="no simulated scene"):
        robot_nodes(load_config("tea_steeping", ["scene=null"]), "sim")


def test_a_saved_rig_has_the_keys_of_the_released_one(path):
    save_rig(load_rig(EXAMPLE), path)
    assert read_yaml(path) == read_yaml(EXAMPLE)


def test_a_simulated_rig_that_names_no_arm_is_an_a1s(path):
    path.write_text("link: sim\ngripper: {model: G1}\nbox: {lower_m: [0.1, -0.2, 0]}")
    rig = rig_for("sim", str(path))
    assert rig.box.upper_m == (0.55, 0.3, 0.55) and rig.node_name == "a1_driver"
    assert rig_for("sim").park_rad == (0,) * 6


def keys(model, prefix=""):
    for name, field in model.model_fields.items():
        if isinstance(field.default, BaseModel):
            yield from keys(type(field.default), f"{prefix}{name}.")
        else:
            yield prefix + name


@pytest.mark.parametrize("model", [Rig, A1Rig, DriverParameters, SimulatorParameters])
def test_the_manual_lists_every_parameter(model):
    manual = (ROOT / "docs/driver.md").read_text()
    if model is A1Rig:
        manual += (ROOT / "docs/a1.md").read_text()
    assert [key for key in keys(model) if f"| `{key}` |" not in manual] == []
