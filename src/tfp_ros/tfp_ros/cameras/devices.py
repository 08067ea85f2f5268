"""From a camera's settings to its device.

`tfp_cameras` registers one module for each kind of device, with the functions `check` and
`open_source`. So `tfp doctor` and `tfp calibrate` reach a camera without importing that package.
"""

from __future__ import annotations

from tfp_core.errors import TfpError
from tfp_core.plugins import PluginGroup
from tfp_ros.cameras.section import CameraSection
from tfp_ros.cameras.source import Source

_KINDS = PluginGroup("tfp.cameras", "kind of camera")


def check_device(name: str, section: CameraSection) -> None:
    """Raise `TfpError` unless the device is there. Starts no stream, so it may be in use."""
    if section.kind == "external":
        return
    try:
        _KINDS.load(section.kind).check(section)
    except TfpError as error:
        raise TfpError(f"Camera '{name}': {error}") from error


def open_source(section: CameraSection, reset: bool) -> Source:
    """Start the stream, after a hardware reset if that is asked for and the device has one."""
    source: Source = _KINDS.load(section.kind).open_source(section, reset)
    return source
