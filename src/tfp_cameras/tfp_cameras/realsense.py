"""The colour stream of a RealSense camera, or of a recording of one, through pyrealsense2."""

from __future__ import annotations

import contextlib
import time
from pathlib import Path
from typing import Any

import numpy as np

from tfp_core.errors import TfpError, import_extra
from tfp_ros.cameras import UVC_EXPOSURE_UNIT_S, CameraSection, Frame

_RECORDINGS = (".db3", ".bag")
_RESET_WAIT_S = 10.0
_SERIAL_DIGITS = 12
_MAX_READOUT_LAG_US = 500_000


def _library() -> Any:
    try:
        return import_extra("pyrealsense2", "realsense")
    except TfpError as error:
        if "libusb" in str(error):
            raise TfpError(
                "pyrealsense2 needs libusb: sudo apt-get install libusb-1.0-0"
            ) from error
        raise


def _find_device(rs: Any, serial: str) -> Any:
    try:
        devices = {
            device.get_info(rs.camera_info.serial_number): device
            for device in rs.context().query_devices()
        }
    except RuntimeError as error:
        raise TfpError(
            f"RealSense cameras cannot be listed ({error}). Install the udev rules "
            "(docker/install-udev-rules) and plug the camera in again."
        ) from error
    if not devices:
        raise TfpError("no RealSense camera is connected. Plug it into a USB 3 port.")
    if serial.isdecimal() and serial not in devices:
        serial = serial.zfill(_SERIAL_DIGITS)  # Read as a number, it lost its leading zeros.
    if serial in devices or (not serial and len(devices) == 1):
        return devices[serial or next(iter(devices))]
    cause = f"no RealSense has the serial number {serial}" if serial else "several are connected"
    raise TfpError(f"{cause}. Set `device` to one of {sorted(devices)}, in quotes.")


def _colour_modes(rs: Any, device: Any) -> list[str]:
    profiles = [
        profile.as_video_stream_profile()
        for sensor in device.query_sensors()
        for profile in sensor.get_stream_profiles()
        if profile.stream_type() == rs.stream.color and profile.format() == rs.format.rgb8
    ]
    modes = sorted({(profile.width(), profile.height(), profile.fps()) for profile in profiles})
    return [f"{width}x{height} at {rate} Hz" for width, height, rate in modes]


def check(section: CameraSection) -> Any:
    """The device, if it is there and has the mode. Starting without it would block for 15 s."""
    rs = _library()
    if section.device.endswith(_RECORDINGS):
        try:
            # Given a missing .db3 file, the library would create it.
            Path(section.device).open("rb").close()
            device = rs.context().load_device(section.device)
        except (OSError, RuntimeError) as error:
            raise TfpError(
                f"{section.device} cannot be played ({error}). Name a RealSense recording."
            ) from error
    else:
        device = _find_device(rs, section.device)
    wanted = f"{section.size[0]}x{section.size[1]} at {section.rate_hz} Hz"
    modes = _colour_modes(rs, device)
    if wanted not in modes:
        raise TfpError(
            f"it has no colour stream of {wanted}. Use a USB 3 port and cable, or set `size` and "
            f"`rate_hz` to one of: {', '.join(modes) or 'none'}."
        )
    return device


def reset_device(section: CameraSection) -> None:
    """Power-cycle a camera that is listed but sends nothing, and wait until it is back."""
    if section.device.endswith(_RECORDINGS):
        return
    check(section).hardware_reset()
    deadline = time.monotonic() + _RESET_WAIT_S
    while time.monotonic() < deadline:
        time.sleep(2.0)  # It stays listed for a moment after the command.
        with contextlib.suppress(TfpError):
            check(section)
            return


def apply_controls(rs: Any, sensor: Any, section: CameraSection) -> None:
    """Set exposure and white balance either way, because the camera remembers the last run's."""
    option = rs.option
    switches = {
        option.global_time_enabled: True,
        option.auto_exposure_priority: False,  # It would lower the frame rate in dim light.
        option.enable_auto_exposure: section.exposure_s is None,
        option.enable_auto_white_balance: section.white_balance_k is None,
    }
    for switch, on in switches.items():
        if sensor.supports(switch) and not sensor.is_option_read_only(switch):
            sensor.set_option(switch, float(on))
    # Where colour comes from the depth sensor, as in the D405, exposure is in microseconds.
    exposure_unit = 1e-6 if sensor.is_depth_sensor() else UVC_EXPOSURE_UNIT_S
    for key, control, unit in (
        ("exposure_s", option.exposure, exposure_unit),
        ("white_balance_k", option.white_balance, 1),
    ):
        value = getattr(section, key)
        if value is None:
            continue
        if not sensor.supports(control) or sensor.is_option_read_only(control):
            raise TfpError(f"it cannot lock `{key}`. Remove that setting.")
        span = sensor.get_option_range(control)
        if not span.min <= round(value / unit) <= span.max:
            raise TfpError(f"set `{key}` between {span.min * unit:g} and {span.max * unit:g}.")
        step = span.step or 1
        sensor.set_option(control, span.min + round((value / unit - span.min) / step) * step)


class RealSenseSource:
    """The pipeline keeps only the newest frame, so none can go stale in a queue."""

    def __init__(self, section: CameraSection) -> None:
        rs = self._rs = _library()
        device = check(section)
        config = rs.config()
        if device.is_playback():
            config.enable_device_from_file(section.device, repeat_playback=True)
        else:
            config.enable_device(device.get_info(rs.camera_info.serial_number))
        config.enable_stream(rs.stream.color, *section.size, rs.format.rgb8, section.rate_hz)
        self._pipeline = rs.pipeline()
        try:
            for sensor in device.query_sensors():
                if any(p.stream_type() == rs.stream.color for p in sensor.get_stream_profiles()):
                    apply_controls(rs, sensor, section)
            self._pipeline.start(config)
        except RuntimeError as error:
            raise TfpError(f"it does not start ({error}). Close what else uses it.") from error

    def read(self) -> Frame | None:
        try:
            arrived, frames = self._pipeline.try_wait_for_frames(1000)
        except RuntimeError as error:
            raise TfpError(f"its stream broke ({error}). Check the cable.") from error
        arrival_ns = time.time_ns()
        if not arrived or not (colour := frames.get_color_frame()):
            return None
        # A copy, because the stream stops once the library's few frames are all held.
        return Frame(np.array(colour.get_data()), self._capture_ns(colour), arrival_ns)

    def _capture_ns(self, colour: Any) -> int | None:
        # The domain can change from frame to frame, and only this one is capture on the host clock.
        if colour.get_frame_timestamp_domain() != self._rs.timestamp_domain.global_time:
            return None
        capture_us = round(colour.get_timestamp() * 1000)
        keys = self._rs.frame_metadata_value
        readout = keys.frame_timestamp
        mid_exposure = keys.sensor_timestamp
        if colour.supports_frame_metadata(readout) and colour.supports_frame_metadata(mid_exposure):
            lag_us = colour.get_frame_metadata(readout) - colour.get_frame_metadata(mid_exposure)
            lag_us %= 2**32  # The camera's clock wraps every 71.6 minutes.
            if lag_us < _MAX_READOUT_LAG_US:
                capture_us -= lag_us
        return capture_us * 1000

    def close(self) -> None:
        with contextlib.suppress(RuntimeError):  # It may be unplugged.
            self._pipeline.stop()


def open_source(section: CameraSection, reset: bool) -> RealSenseSource:
    if reset:
        reset_device(section)
    return RealSenseSource(section)
