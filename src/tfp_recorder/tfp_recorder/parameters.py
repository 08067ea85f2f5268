"""Settings of this package's nodes. They import no ROS, so that bring-up can check them first."""

from __future__ import annotations

import operator
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, model_validator

from tfp_core.config import Section
from tfp_core.config.ranges import Within

ImageFormat = Literal["auto", "jpeg", "png", "raw"]

DEFAULT_CALIBRATION = "~/.config/tfp/leader.yaml"
_TOPIC = r"^/?[A-Za-z_]\w*(/[A-Za-z_]\w*)*$"


def _split(value: Any) -> Any:
    """Launch arguments are text, so a list may come as `a,b,c` or `[a, b, c]`."""
    if isinstance(value, str):
        text = value.strip("[]() ")
        return [part.strip(" '\"") for part in text.split(",")] if text else []
    return value


_Listed = BeforeValidator(_split)


class StorageSettings(Section):
    """How takes are written."""

    image_format: ImageFormat = Field(
        "auto",
        description="How raw cameras are stored: `jpeg`, or lossless `png` or `raw`. "
        "`auto` is `jpeg` on hardware and `raw` in simulation.",
    )
    jpeg_quality: int = Field(90, ge=1, le=100, description="JPEG quality.")
    min_free_gb: float = Field(
        1.0, ge=0, description="No take starts with less free disk; one stops at a tenth of it."
    )


class RecorderParameters(StorageSettings):
    """Parameters of the recorder node."""

    task: str = Field("tea_steeping", description="A shipped task's name, or a config file.")
    output: str = Field("data", min_length=1, description="The folder that takes are saved in.")
    origin: Literal["real", "simulated"] = Field("real", description="Stored in each take.")
    source: Literal["teleop", "policy", "scripted"] = Field(
        "teleop", description="What drives the arm. Stored in each take."
    )
    goal: str = Field(
        "", description="Values such as hold_s=7.5. The others are drawn for each take."
    )
    compression: Literal["lz4", "zstd", "none"] = Field(
        "lz4", description="MCAP chunk compression. `zstd` is smaller and costs more CPU."
    )
    queue_mb: float = Field(
        256.0, ge=1, description="Memory for messages that wait for the disk. More are dropped."
    )
    start_timeout_s: Annotated[float, Within(0, 120, "seconds")] = Field(
        5.0, description="How long `recorder/start` waits for silent cameras and joints."
    )


class TeleopSettings(Section):
    """How the operator drives the arm."""

    teleop: Literal["keyboard", "gamepad", "leader", "topic"] = Field(
        "keyboard",
        description="`keyboard`, `gamepad`, `leader` (Feetech servos) or `topic` (a JointState).",
    )
    jog_speed_m_s: Annotated[float, Within(0.001, 0.5, "metres per second")] = Field(
        0.15, description="The tool's top jogging speed."
    )
    jog_turn_rad_s: Annotated[float, Within(0.01, 2, "radians per second")] = Field(
        0.8, description="The top turning speed of the tool, or of a single joint."
    )
    gamepad_device: str = Field(
        "", description="The pad to read while nothing publishes `joy`. Default: the first found."
    )
    gamepad_layout: Literal["xbox", "playstation", "sdl"] = Field(
        "xbox",
        description="Of `joy` only: `xbox` (wired), `playstation`, or `sdl` for ROS's "
        "`game_controller_node`.",
    )
    deadman: Literal["none", "key", "gamepad"] = Field(
        "none",
        description="What engages a leader: `none` (c switches the clutch), `key` (hold c, or a "
        "pedal that types it) or `gamepad` (hold LB).",
    )
    leader_calibration: str = Field(
        DEFAULT_CALIBRATION, description="The file that `tfp calibrate-leader` wrote."
    )
    leader_topic: str = Field(
        "leader/joint_states", pattern=_TOPIC, description="The JointState for `teleop:=topic`."
    )
    leader_joints: Annotated[tuple[str, ...], _Listed] = Field(
        (),
        description="That topic's names for the arm's joints and then, if it has them, for the "
        "grippers. Default: the arm's own.",
    )
    leader_signs: Annotated[tuple[float, ...], _Listed] = Field(
        (), description="1 or -1 for each of that topic's joints but the grippers. Default: all 1."
    )
    leader_gripper_range: Annotated[tuple[float, ...], _Listed] = Field(
        (),
        description="That topic's gripper position when closed, and when open; two pairs if its "
        "two grippers differ. Default: the arm's own.",
    )

    @model_validator(mode="after")
    def _leader_is_usable(self) -> TeleopSettings:
        if any(abs(sign) != 1 for sign in self.leader_signs):
            raise ValueError("each of leader_signs must be 1 or -1")
        closed = self.leader_gripper_range[::2]
        opened = self.leader_gripper_range[1::2]
        if len(closed) != len(opened) or any(map(operator.eq, closed, opened)):
            raise ValueError("leader_gripper_range needs different closed and open positions")
        return self


class TeleopParameters(TeleopSettings):
    """Parameters of the teleoperation node."""

    takes_over: bool = Field(
        False, description="Beside a policy: driving takes its episode over, and does not end it."
    )
    robot: str = Field("sim", description="Accepted, but the arm is read from `driver/arm`.")
    rig: str = Field("", description="Accepted, but the limits are read from `driver/arm`.")
