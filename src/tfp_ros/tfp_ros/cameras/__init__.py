"""What the rig, the driver's commands and the camera nodes all know of a camera."""

from tfp_ros.cameras.devices import check_device, open_source
from tfp_ros.cameras.plan import camera_nodes
from tfp_ros.cameras.section import CameraSection
from tfp_ros.cameras.source import UVC_EXPOSURE_UNIT_S, Frame, Source

__all__ = [
    "UVC_EXPOSURE_UNIT_S",
    "CameraSection",
    "Frame",
    "Source",
    "camera_nodes",
    "check_device",
    "open_source",
]
