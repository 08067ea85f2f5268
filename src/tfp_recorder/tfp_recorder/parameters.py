"""The recorder's settings. They import no ROS, so that bring-up can check them first."""

from __future__ import annotations

from typing import Literal

from pydantic import Field

from tfp_core.config import Section

ImageFormat = Literal["auto", "jpeg", "png", "raw"]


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
    compression: Literal["lz4", "zstd", "none"] = Field(
        "lz4", description="MCAP chunk compression. `zstd` is smaller and costs more CPU."
    )
    queue_mb: float = Field(
        256.0, ge=1, description="Memory for messages that wait for the disk. More are dropped."
    )
    start_timeout_s: float = Field(
        5.0, ge=0, description="How long `recorder/start` waits for silent cameras and joints."
    )
