"""The nodes that stand for the robot: a simulator and the driver, or the driver and cameras."""

from __future__ import annotations

from collections.abc import Mapping
from types import MappingProxyType

from tfp_cameras.bringup import camera_nodes
from tfp_core.config import TaskConfig, validate
from tfp_core.errors import TfpError
from tfp_core.paths import expand_home
from tfp_driver.rig import rig_for
from tfp_driver.simulation.parameters import SimulatorParameters
from tfp_ros.spec import NodeSpec, ParameterValue
from tfp_sim.a1 import JOINT_NAMES


def robot_nodes(
    task: TaskConfig,
    robot: str,
    rig: str = "",
    sim_parameters: Mapping[str, ParameterValue] = MappingProxyType({}),
) -> list[NodeSpec]:
    """The nodes for `robot`, "sim" or "a1". Everything is checked before any of them starts."""
    bench = rig_for(robot, rig)
    if sorted(task.robot.joints) != sorted(JOINT_NAMES):
        raise TfpError(
            f"Task '{task.name}' has the joints {list(task.robot.joints)}, but the A1's driver "
            f"needs {list(JOINT_NAMES)}. Correct robot.joints, or bring your own driver."
        )
    parameters: dict[str, ParameterValue] = {"robot": robot, "use_sim_time": robot == "sim"}
    if rig:
        parameters["rig"] = str(expand_home(rig).resolve())
    renamed = {
        "joint_states": task.robot.state_topics,
        "joint_commands": task.robot.action_topics,
    }
    remappings = {name: topics[0] for name, topics in renamed.items() if name not in topics}
    driver = NodeSpec("a1_driver", "driver", "a1_driver", parameters, remappings)
    if robot == "sim":
        return [_simulator(task, sim_parameters), driver]
    return [driver, *camera_nodes(bench.cameras, task)]


def _simulator(task: TaskConfig, changes: Mapping[str, ParameterValue]) -> NodeSpec:
    if task.scene is None:
        raise TfpError(
            f"Task '{task.name}' has no simulated scene. Run it with robot:=a1 rig:=FILE."
        )
    parameters: dict[str, ParameterValue] = {
        "scene": task.scene,
        "cameras": [camera.name for camera in task.cameras],
        "camera_topics": [camera.topic for camera in task.cameras],
        "camera_formats": ["png" if camera.compressed else "raw" for camera in task.cameras],
        **changes,
    }
    validate(SimulatorParameters, parameters, "The simulator's parameters")
    # It makes simulated time, so it has no need to listen to it.
    return NodeSpec("a1_driver", "simulator", "simulator", {**parameters, "use_sim_time": False})
