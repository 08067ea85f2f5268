"""Fitting a checkpoint to the robot in front of it."""

from __future__ import annotations

from tfp_core.checkpoint import CheckpointInfo
from tfp_core.config import CameraConfig, TaskConfig
from tfp_core.errors import TfpError


def _wired_camera(trained: CameraConfig, actual: CameraConfig) -> CameraConfig:
    # These two describe the device. A task that is silent on them is taken to have the same one.
    stated = actual.model_fields_set & {"bits", "stamp_offset_s"}
    return trained.model_copy(update=actual.model_dump(include={"topic", "compressed", *stated}))


def wire(trained: TaskConfig, task: TaskConfig) -> TaskConfig:
    """`trained` with the topics and time limits of `task`. Preprocessing stays as trained."""
    cameras = {camera.name: camera for camera in task.cameras}
    missing = [f"camera '{c.name}'" for c in trained.cameras if c.name not in cameras]
    missing += [f"joint '{name}'" for name in trained.robot.joints if name not in task.robot.joints]
    if missing:
        raise TfpError(
            f"The checkpoint needs {', '.join(missing)}, which task '{task.name}' lacks. "
            "Give the config that it was trained with as the task."
        )
    wired = tuple(_wired_camera(camera, cameras[camera.name]) for camera in trained.cameras)
    return trained.model_copy(
        update={
            "cameras": wired,
            "robot": trained.robot.model_copy(update={"state_topics": task.robot.state_topics}),
            "observation": trained.observation.model_copy(
                update={"max_skew_s": task.observation.max_skew_s}
            ),
            "max_duration_s": task.max_duration_s,
        }
    )


def refuse_on_hardware(info: CheckpointInfo, allow_simulated: bool) -> str | None:
    """Why this checkpoint must not drive a real arm, if it must not."""
    if info.origin != "simulated" or allow_simulated:
        return None
    return (
        "The checkpoint was trained in simulation and would move a real arm blindly. Train on this "
        "robot's own demonstrations, or override with allow_simulated_checkpoint:=true."
    )
