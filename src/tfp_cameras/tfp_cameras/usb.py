"""A USB camera through OpenCV's Video4Linux backend."""

from __future__ import annotations

import os
import time
from pathlib import Path

import cv2
import numpy as np

from tfp_core.errors import TfpError
from tfp_core.sensing.stamps import NS_PER_S
from tfp_ros.cameras import UVC_EXPOSURE_UNIT_S, CameraSection, Frame

BUFFERS = 4  # Fewer would cost frames whenever this process is late.
_STABLE_NAMES = Path("/dev/v4l/by-id")
# V4L2's menu values.
_MANUAL_EXPOSURE = 1
_AUTO_EXPOSURE = 3
_TOLERANCE = 0.05  # Cameras round what they are asked for: 30 Hz may be 29.97.


def check(section: CameraSection) -> None:
    path = Path(section.device)
    if not path.exists():
        present = sorted(_STABLE_NAMES.glob("*-index0")) or sorted(Path("/dev").glob("video*"))
        others = f", or set `device` to one of: {', '.join(map(str, present))}" if present else ""
        raise TfpError(f"{path} does not exist. Plug the camera in{others}.")
    if not path.is_char_device():
        raise TfpError(f"{path} is not a device. Choose one from `ls {_STABLE_NAMES}`.")
    if not os.access(path, os.R_OK | os.W_OK):
        raise TfpError(f"{path} is not yours to use. Run `sudo adduser $USER video`; log in again.")


class UsbSource:
    """Frames carry the kernel's buffer time, taken when their transfer began."""

    def __init__(self, section: CameraSection) -> None:
        check(section)
        os.environ.setdefault("OPENCV_VIDEOIO_V4L_SELECT_TIMEOUT", "1")
        self._section = section
        self._period_ns = NS_PER_S // section.rate_hz
        self._grabbed_ns: int | None = None
        self._buffer_ms = 0.0
        self._camera = cv2.VideoCapture(section.device, cv2.CAP_V4L2)
        if not self._camera.isOpened():
            raise TfpError(
                f"{section.device} does not open as a camera. Close what else uses it. Of a "
                "camera's two devices, take the one that ends in index0."
            )
        try:
            self._set_mode()
            self._set_controls()
        except TfpError:
            self.close()
            raise

    def _set_mode(self) -> None:
        section = self._section
        fourcc = cv2.VideoWriter.fourcc(*section.pixel_format)
        self._camera.set(cv2.CAP_PROP_FOURCC, fourcc)
        self._camera.set(cv2.CAP_PROP_BUFFERSIZE, BUFFERS)
        controls = (cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT, cv2.CAP_PROP_FPS)
        for control, value in zip(controls, (*section.size, section.rate_hz), strict=True):
            self._camera.set(control, value)
        # The driver takes its nearest mode without a word.
        width, height, rate = (self._camera.get(control) for control in controls)
        listing = f"v4l2-ctl --list-formats-ext -d {section.device}"
        # Read last, since OpenCV may fall back to another format whenever the size changes.
        if self._camera.get(cv2.CAP_PROP_FOURCC) != fourcc:
            raise TfpError(
                f"it does not send {section.pixel_format}. Set `pixel_format` from: {listing}"
            )
        if (width, height) != section.size or abs(rate / section.rate_hz - 1) > _TOLERANCE:
            raise TfpError(
                f"it gives {width:g}x{height:g} at {rate:g} Hz, not {section.size[0]}x"
                f"{section.size[1]} at {section.rate_hz} Hz. Set `size`, `rate_hz` and "
                f"`pixel_format` from: {listing}"
            )

    def _set_controls(self) -> None:
        """Set each either way, because the camera remembers the last run's."""
        exposure_s = self._section.exposure_s
        kelvin = self._section.white_balance_k
        mode = _AUTO_EXPOSURE if exposure_s is None else _MANUAL_EXPOSURE
        self._camera.set(cv2.CAP_PROP_AUTO_EXPOSURE, mode)
        self._camera.set(cv2.CAP_PROP_AUTO_WB, int(kelvin is None))
        if exposure_s is not None:
            self._lock("exposure_s", cv2.CAP_PROP_EXPOSURE, round(exposure_s / UVC_EXPOSURE_UNIT_S))
        if kelvin is not None:
            self._lock("white_balance_k", cv2.CAP_PROP_WB_TEMPERATURE, kelvin)

    def _lock(self, key: str, control: int, value: int) -> None:
        accepted = self._camera.set(control, value)
        if not accepted or abs(self._camera.get(control) / value - 1) > _TOLERANCE:
            raise TfpError(
                f"it does not accept `{key}: {getattr(self._section, key):g}`. Remove that, or "
                f"see its range with: v4l2-ctl --list-ctrls -d {self._section.device}"
            )

    def _grab_fresh(self) -> bool:
        """After a pause the buffers hold old frames: pass over them until one has to be awaited."""
        now_ns = time.monotonic_ns()
        paused = self._grabbed_ns is not None and now_ns - self._grabbed_ns > 2 * self._period_ns
        for _ in range(BUFFERS + 1 if paused else 1):
            if not self._camera.grab():
                return False
            before_ns = now_ns
            now_ns = time.monotonic_ns()
            if now_ns - before_ns > self._period_ns // 4:
                break
        self._grabbed_ns = now_ns
        return True

    def read(self) -> Frame | None:
        if not self._grab_fresh():
            check(self._section)
            return None
        arrival_ns = time.time_ns()
        steady_ns = time.monotonic_ns()
        buffer_ms = self._camera.get(cv2.CAP_PROP_POS_MSEC)
        repeated = 0 < buffer_ms == self._buffer_ms
        self._buffer_ms = buffer_ms
        decoded, bgr = self._camera.retrieve()
        if repeated or not decoded:
            return None
        # Buffer times are on the monotonic clock, whose offset from the wall clock drifts.
        capture_ns = arrival_ns - steady_ns + round(buffer_ms * 1e6) if buffer_ms > 0 else None
        rgb = np.asarray(cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB), np.uint8)
        return Frame(rgb, capture_ns, arrival_ns)

    def close(self) -> None:
        self._camera.release()


def open_source(section: CameraSection, reset: bool) -> UsbSource:
    """V4L2 offers no hardware reset."""
    return UsbSource(section)
