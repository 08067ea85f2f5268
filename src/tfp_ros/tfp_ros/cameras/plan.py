"""Which nodes put a rig's cameras onto a task's topics."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from tfp_core.config import CameraConfig, TaskConfig, validate
from tfp_core.errors import TfpError
from tfp_ros.cameras.section import CameraSection
from tfp_ros.spec import NodeSpec


def plain_cameras(names: Collection[str]) -> tuple[CameraConfig, ...]:
    """A rig's cameras as they publish when there is no task."""
    plain = ({"name": name, "topic": f"camera/{name}/image_raw"} for name in names)
    return tuple(validate(CameraConfig, camera, "A camera of the rig") for camera in plain)


def _wanted(names: Collection[str], task: TaskConfig | None) -> Sequence[CameraConfig]:
    if task is None:
        return plain_cameras(names)
    for camera in task.cameras:
        if camera.name not in names:
            raise TfpError(
                f"Task '{task.name}' needs the camera '{camera.name}', but the rig has only "
                f"{sorted(names)}. Add it under `cameras` in the rig file. If another node "
                f"publishes {camera.topic}, write `{camera.name}: {{kind: external}}`."
            )
    return task.cameras


def camera_nodes(
    camera_sections: Mapping[str, CameraSection | Mapping[str, Any]], task: TaskConfig | None
) -> list[NodeSpec]:
    """One process for each of the task's cameras that needs one. Others of the rig stay off.

    Without a task, every camera of the rig publishes raw images on `camera/NAME/image_raw`.
    """
    nodes = []
    users: dict[tuple[str, str], str] = {}
    for camera in _wanted(camera_sections, task):
        where = f"The rig's camera '{camera.name}'"
        section = validate(CameraSection, camera_sections[camera.name], where)
        external = section.kind == "external"
        if external and section.device.lstrip("/") in ("", camera.topic):
            if section.stamp_offset_s:
                raise TfpError(
                    f"{where} is published straight onto {camera.topic}, so `stamp_offset_s` "
                    "cannot act. Let its driver use another topic, and give that as `device`."
                )
            continue
        other = users.setdefault((section.kind, section.device), camera.name)
        if other != camera.name and not external:
            raise TfpError(f"{where} is the same device as '{other}'. Give each its own `device`.")
        parameters = {
            **section.model_dump(mode="json", exclude_defaults=True),
            "camera": camera.name,
            "topic": camera.topic,
            "compressed": camera.compressed,
            "use_sim_time": False,
        }
        nodes.append(
            NodeSpec(
                "tfp_cameras",
                "relay" if external else "camera",
                f"camera_{camera.name.replace('-', '_')}",
                parameters,
                # Losing a camera ends the episode. The driver must stay up and hold the arm.
                essential=False,
            )
        )
    return nodes
