"""The cameras' frames as files for a browser."""

from __future__ import annotations

from typing import NamedTuple

import cv2

from tfp_console.browser_view.requests import View
from tfp_console.pictures import Pixels, decode_frame, describe_shift
from tfp_console.snapshot import Snapshot
from tfp_core.config import CameraConfig
from tfp_core.errors import TfpError
from tfp_core.sensing.images import prepare_image

_WIDEST_PX = 960
_JPEG = [cv2.IMWRITE_JPEG_QUALITY, 85]


class Picture(NamedTuple):
    """`file` is empty if there is nothing to show, and `caption` then says why."""

    caption: str
    file: bytes = b""


def _file(rgb: Pixels, lossless: bool = False) -> bytes:
    height, width, _ = rgb.shape
    bgr = cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR)
    if width > _WIDEST_PX:
        size = _WIDEST_PX, max(round(height * _WIDEST_PX / width), 1)
        bgr = cv2.resize(bgr, size, interpolation=cv2.INTER_AREA)
    _, file = cv2.imencode(".png", bgr) if lossless else cv2.imencode(".jpg", bgr, _JPEG)
    return file.tobytes()


def _encode(view: View, camera: CameraConfig, frame: bytes, state: Snapshot) -> Picture:
    rgb = decode_frame(frame, camera)
    if view == "cameras":
        return Picture(camera.name, _file(rgb))
    prepared = prepare_image(rgb, camera)
    if view == "input":
        caption = f"{camera.name}, as the network gets it: {camera.size[0]} by {camera.size[1]}"
        return Picture(caption, _file(prepared, lossless=True))
    if state.earlier is None:
        return Picture(f"{camera.name}: no take to compare with yet", _file(rgb))
    first = cv2.resize(state.earlier.frames[camera.name], rgb.shape[1::-1])
    both = cv2.addWeighted(rgb, 0.5, first, 0.5, 0).astype(rgb.dtype)
    shift = describe_shift(prepared, state.earlier, camera)
    return Picture(f"{camera.name} over {shift}", _file(both))


class Encoder:
    """Encodes a frame once for all the tabs that show it, and only if one does."""

    def __init__(self) -> None:
        self._last: dict[tuple[View, str], tuple[bytes, Picture]] = {}

    def pictures(self, view: View, state: Snapshot) -> dict[str, Picture]:
        """By camera. While its frame is unchanged, a camera gives the very same object."""
        pictures = {}
        for camera in state.config.cameras:
            sharp = state.sharp_frames.get(camera.name) if view == "cameras" else None
            frame = sharp or state.frames.get(camera.topic)
            if frame is None:
                continue
            last = self._last.get((view, camera.name))
            if last is None or last[0] is not frame:
                source = camera.model_copy(update={"compressed": False}) if sharp else camera
                try:
                    last = frame, _encode(view, source, frame, state)
                except TfpError as error:
                    last = frame, Picture(f"{camera.name}: {error}")
                self._last[view, camera.name] = last
            pictures[camera.name] = last[1]
        return pictures
