"""The nodes that stand for the robot: a simulator and the driver, or the driver and cameras."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from types import MappingProxyType

from tfp_core.config import TaskConfig, load_config, validate
from tfp_core.errors import TfpError
from tfp_core.paths import expand_home
from tfp_driver.released import A1_TASK
from tfp_driver.rig import Rig, load_arm_of, rig_for
from tfp_driver.rig.selection import simulated_arm
from tfp_driver.simulation.parameters import SimulatorParameters
from tfp_driver.tasks import OWN_STATE_TOPIC, driver_topics
from tfp_ros.cameras import camera_nodes
from tfp_ros.spec import NodeSpec, ParameterValue
from tfp_sim.collection import check_task
from tfp_sim.scenes import SceneSettings

_PACKAGE = "tfp_driver"


def robot_nodes(
    task: TaskConfig | None,
    robot: str,
    rig: str = "",
    sim_parameters: Mapping[str, ParameterValue] = MappingProxyType({}),
) -> list[NodeSpec]:
    """The nodes for `robot`, "sim" or "real". Everything is checked before any of them starts.

    Without a task, a real robot has every camera of its rig, and topics of the usual names.
    """
    if robot == "sim":
        return _simulated_nodes(task or load_config(A1_TASK), rig, sim_parameters)
    settings = rig_for(robot, rig)
    if task is not None:
        arm = settings.arm
        joints = (
            arm.joint_names if arm.description_topic else load_arm_of(settings, rig).joint_names
        )
        _require_joints(task, joints, f"the arm of {rig}")
    driver = _driver(task, settings, rig, {"robot": robot, "use_sim_time": False})
    return [driver, *camera_nodes(settings.cameras_for(task), task)]


def state_remappings(
    task: TaskConfig | None, robot: str, rig: str = "", namespace: str = ""
) -> dict[str, str]:
    """For every node but the driver: its way to the driver's pose, if the robot has that topic."""
    topic = driver_topics(task)["joint_states"]
    if robot != "sim" and rig_for(robot, rig).reads(topic, namespace):
        return {topic: OWN_STATE_TOPIC}
    return {}


def _require_joints(task: TaskConfig, joints: Sequence[str], owner: str) -> None:
    """`joints` is empty where only the running robot knows them."""
    if joints and sorted(task.robot.joints) != sorted(joints):
        raise TfpError(
            f"Task '{task.name}' has the joints {list(task.robot.joints)}, but {owner} has "
            f"{list(joints)}. Correct robot.joints, or choose a task for this arm."
        )


def _driver(
    task: TaskConfig | None, rig: Rig, path: str, parameters: dict[str, ParameterValue]
) -> NodeSpec:
    if path:
        parameters = {**parameters, "rig": str(expand_home(path).resolve())}
    remappings = {name: topic for name, topic in driver_topics(task).items() if name != topic}
    return NodeSpec(_PACKAGE, "driver", rig.node_name, parameters, remappings)


def _simulated_nodes(
    task: TaskConfig, path: str, changes: Mapping[str, ParameterValue]
) -> list[NodeSpec]:
    if task.scene is None:
        raise TfpError(
            f"Task '{task.name}' has no simulated scene. Run it with robot:=real rig:=FILE."
        )
    check_task(task)
    parameters: dict[str, ParameterValue] = {
        "scene": task.scene,
        "scene_settings": SceneSettings.of(task).model_dump_json(),
        "cameras": [camera.name for camera in task.cameras],
        "camera_topics": [camera.topic for camera in task.cameras],
        "camera_formats": ["png" if camera.compressed else "raw" for camera in task.cameras],
        **changes,
    }
    scene = validate(SimulatorParameters, parameters, "The simulator's parameters").scene
    rig = rig_for("sim", path, scene)
    _require_joints(task, simulated_arm(rig, scene, path).joint_names, f"the scene '{scene}'")
    return [
        # It makes simulated time, so it has no need to listen to it.
        NodeSpec(_PACKAGE, "simulator", "simulator", {**parameters, "use_sim_time": False}),
        _driver(task, rig, path, {"robot": "sim", "scene": scene, "use_sim_time": True}),
    ]
