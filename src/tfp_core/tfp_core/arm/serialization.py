"""An arm and its box as JSON, which the driver publishes on the latched topic `driver/arm`."""

from __future__ import annotations

import json
from dataclasses import asdict

from tfp_core.arm.arm import Arm, Gripper, Point, Tool
from tfp_core.arm.urdf import Urdf
from tfp_core.arm.workspace import Workspace
from tfp_core.errors import TfpError
from tfp_core.motion import Limits

ARM_TOPIC = "driver/arm"
_FORMAT = 1
_LIMITS = ("lower", "upper", "velocity", "acceleration")


def arm_to_json(arm: Arm, workspace: Workspace | None = None) -> str:
    """Everything about `arm`, with the box that its tools are kept in, if there is one."""
    box = None if workspace is None else {"lower_m": workspace.lower, "upper_m": workspace.upper}
    return json.dumps(
        {
            "format": _FORMAT,
            "joints": arm.joint_names,
            "limits": {key: getattr(arm.limits, key).tolist() for key in _LIMITS},
            "grippers": [asdict(gripper) for gripper in arm.grippers],
            "tools": [asdict(tool) for tool in arm.tools],
            "home": None if arm.home is None else arm.home.tolist(),
            "box": box,
            "urdf": arm.urdf.text,
        }
    )


def arm_from_json(text: str, source: str = ARM_TOPIC) -> tuple[Arm, Workspace | None]:
    """The inverse of `arm_to_json`. `source` names the text in messages."""
    try:
        data = json.loads(text)
        if data["format"] != _FORMAT:
            raise TfpError(f"{source}: has format {data['format']}. Run one release of TFP.")
        arm = Arm(
            urdf=Urdf(data["urdf"], source),
            limits=Limits(data["joints"], *(data["limits"][key] for key in _LIMITS)),
            tools=tuple(
                Tool(tool["link"], _point(tool["offset_m"]), _point(tool["axis"]))
                for tool in data["tools"]
            ),
            grippers=tuple(Gripper(**gripper) for gripper in data["grippers"]),
            home=data["home"],
        )
        if (box := data["box"]) is None:
            return arm, None
        return arm, Workspace(arm, _point(box["lower_m"]), _point(box["upper_m"]))
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise TfpError(f"{source}: does not describe an arm ({error!r}).") from error


def _point(values: list[float]) -> Point:
    x, y, z = map(float, values)
    return x, y, z
