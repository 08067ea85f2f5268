"""Which nodes put a rig's cameras onto a task's topics."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from tfp_core.config import TaskConfig, validate
from tfp_core.errors import TfpError
from tfp_ros.cameras.section import CameraSection
from tfp_ros.spec import NodeSpec


def camera_nodes(
    camera_sections: Mapping[str, CameraSection | Mapping[str, Any]], task: TaskConfig
) -> list[NodeSpec]:
    """One process for each of the task's cameras that needs one. Others of the rig stay off."""
    nodes = []
    users: dict[tuple[str, str], str] = {}
    for camera in task.cameras:
        if camera.name not in camera_sections:
            raise TfpError(
                f"Task '{task.name}' needs the camera '{camera.name}', but the rig has only "
                f"{sorted(camera_sections)}. Add it under `cameras` in the rig file."
            )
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
