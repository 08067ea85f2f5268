"""One camera, as the rig file describes it."""

from __future__ import annotations

from typing import Annotated, Any, Literal

from pydantic import Field, ValidationInfo, field_validator, model_validator

from tfp_core.config import Section
from tfp_core.config.ranges import Within

Pixels = Annotated[int, Field(ge=16, le=8192)]

_SHARED = {"kind", "device", "stamp_offset_s", "jpeg_quality"}


class CameraSection(Section):
    """Which device a camera is and how to run it. The task gives its topic and message type."""

    kind: Literal["realsense", "usb", "external"] = Field(
        description="`external` takes the images from another driver's topic."
    )
    device: str = Field(
        "",
        description="RealSense serial number or recording, V4L2 path, or the external topic.",
    )
    size: tuple[Pixels, Pixels] = Field((640, 480), description="Width and height.")
    rate_hz: int = Field(30, ge=1, le=300, description="Frame rate; one that the camera offers.")
    exposure_s: float | None = Field(
        None, ge=1e-4, description="Locks the exposure time. Automatic if not given."
    )
    white_balance_k: int | None = Field(
        None, ge=2000, le=10000, description="Locks the white balance. Automatic if not given."
    )
    pixel_format: Literal["MJPG", "YUYV"] = Field(
        "MJPG", description="What a `usb` camera sends over the cable."
    )
    stamp_offset_s: Annotated[float, Within(-5, 5, "seconds")] = Field(
        0.0, description="Added to every stamp: negative if the stamps are late."
    )
    max_age_s: float = Field(
        0.25, gt=0, description="A capture time this long before arrival is taken to be wrong."
    )
    reconnect_s: Annotated[float, Within(0, 600, "seconds")] = Field(
        20.0, description="How long to try to get a lost camera back."
    )
    jpeg_quality: int = Field(95, ge=1, le=100, description="For a `compressed` camera.")

    @field_validator("device", mode="before")
    @classmethod
    def _serial_number_as_text(cls, value: Any) -> Any:
        """Unquoted, it comes as an integer, or from `-p device:=048122071136` as a float."""
        is_whole = type(value) is int or (type(value) is float and value.is_integer())
        return str(int(value)) if is_whole else value

    @field_validator("max_age_s")
    @classmethod
    def _only_a_recording_is_old(cls, age_s: float, info: ValidationInfo) -> float:
        recorded = info.data.get("device", "").endswith((".db3", ".bag"))
        return age_s if recorded else Within(0.001, 10, "seconds").check(age_s)

    @model_validator(mode="after")
    def _settings_can_take_effect(self) -> CameraSection:
        if self.kind == "usb" and not self.device.startswith("/"):
            raise ValueError("a usb camera needs a path as `device`; see `ls /dev/v4l/by-id`")
        if self.exposure_s is not None and self.exposure_s > 1 / self.rate_hz:
            raise ValueError(
                f"exposure_s {self.exposure_s:g} is longer than a frame at {self.rate_hz} Hz; "
                "it is in seconds, such as 0.008"
            )
        if self.kind == "external":
            for name, field in CameraSection.model_fields.items():
                if name not in _SHARED and getattr(self, name) != field.default:
                    raise ValueError(f"set `{name}` in an external camera's own driver, not here")
        return self
