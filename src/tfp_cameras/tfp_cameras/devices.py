"""From a camera's settings to its device."""

from __future__ import annotations

from tfp_cameras import realsense, usb
from tfp_cameras.config import CameraSection
from tfp_cameras.source import Source
from tfp_core.errors import TfpError


def check_device(name: str, section: CameraSection) -> None:
    """Raise `TfpError` unless the device is there. Starts no stream, so it may be in use."""
    try:
        if section.kind == "realsense":
            realsense.check(section)
        elif section.kind == "usb":
            usb.check(section)
    except TfpError as error:
        raise TfpError(f"Camera '{name}': {error}") from error


def open_source(section: CameraSection, reset: bool) -> Source:
    """Start the stream, after a hardware reset if that is asked for and the device has one."""
    if section.kind == "usb":
        return usb.UsbSource(section)
    if reset:
        realsense.reset(section)
    return realsense.RealSenseSource(section)
