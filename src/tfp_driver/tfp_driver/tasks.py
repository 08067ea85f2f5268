"""How a task's names and the driver's fit together."""

from __future__ import annotations

from collections.abc import Sequence

from tfp_core.arm import load_arm
from tfp_core.config import TaskConfig, load_config
from tfp_core.config.task import CameraConfig
from tfp_driver.released import A1, A1_TASK
from tfp_driver.rig import Rig

# Where the driver publishes the measured pose when the robot itself has the name `joint_states`.
OWN_STATE_TOPIC = "driver/joint_states"


def driver_topics(task: TaskConfig | None) -> dict[str, str]:
    """The task's names for the driver's `joint_states` and `joint_commands`."""
    if task is None:
        return {name: name for name in ("joint_states", "joint_commands")}
    wanted = {"joint_states": task.robot.state_topics, "joint_commands": task.robot.action_topics}
    return {name: name if name in topics else topics[0] for name, topics in wanted.items()}


def as_published(task: TaskConfig, state_topic: str) -> TaskConfig:
    """`task`, for a driver whose `arm_status` says that it publishes on `state_topic`."""
    if state_topic != OWN_STATE_TOPIC:
        return task
    taken = driver_topics(task)["joint_states"]
    others = (topic for topic in task.robot.state_topics if topic not in (taken, state_topic))
    robot = task.robot.model_copy(update={"state_topics": (state_topic, *others)})
    return task.model_copy(update={"robot": robot})


def default_task(joints: Sequence[str], rig: Rig | None) -> TaskConfig:
    """What a command checks when it is given no task: these joints, and the rig's cameras."""
    task = load_config(A1_TASK)
    if tuple(joints) == load_arm(A1).joint_names:
        return task
    names = () if rig is None else rig.cameras
    cameras = tuple(CameraConfig(name=name, topic=f"camera/{name}/image_raw") for name in names)
    robot = task.robot.model_copy(update={"joints": tuple(joints)})
    return task.model_copy(update={"name": "rig", "robot": robot, "cameras": cameras})
