"""The camera views: live frames, or the network's input beside that of an earlier take."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from tfp_core.bags import Bag
from tfp_core.bags.definitions import COMPRESSED_IMAGE, IMAGE, decode_cdr_image
from tfp_core.bags.streams import resolve_streams
from tfp_core.bags.video import messages_with_pictures
from tfp_core.config import CameraConfig, TaskConfig
from tfp_core.errors import TfpError
from tfp_core.sensing.images import decode_image, prepare_image

VIEWS = ("cameras", "input", "none")
Pixels = NDArray[np.uint8]

# Below this peak of the phase correlation, two pictures differ by more than a shift.
_MIN_RESPONSE = 0.2


class Earlier(NamedTuple):
    """The start of one take, by camera name: the network's input, and the whole frames."""

    take: str
    images: dict[str, Pixels]
    frames: dict[str, Pixels]


class Tile(NamedTuple):
    label: str
    image: Pixels | None


def load_earlier(takes: Sequence[Path], config: TaskConfig) -> Earlier | None:
    """From the first take that has every camera: a drift shows best against the oldest."""
    for path in takes:
        images = {}
        frames = {}
        try:
            with Bag(path) as bag:
                topics = resolve_streams(bag, config, with_actions=False).cameras
                for camera in config.cameras:
                    for message in messages_with_pictures(bag, [topics[camera.name]]):
                        rgb = decode_image(bag.decode(message), camera.bits)
                        frames[camera.name] = rgb.copy()
                        images[camera.name] = prepare_image(rgb, camera)
                        break
        except (TfpError, OSError):
            continue
        if len(images) == len(config.cameras):
            return Earlier(path.name, images, frames)
    return None


def shift_px(now: Pixels, earlier: Pixels) -> float | None:
    """How far the picture has moved as a whole, or None if the two do not match."""
    first, second = (cv2.cvtColor(i, cv2.COLOR_RGB2GRAY).astype(np.float32) for i in (now, earlier))
    window = cv2.createHanningWindow(first.shape[::-1], cv2.CV_32F)
    shift, response = cv2.phaseCorrelate(first, second, window)
    return math.hypot(*shift) if response >= _MIN_RESPONSE else None


def decode_frame(data: bytes, camera: CameraConfig) -> Pixels:
    """A serialised image as RGB."""
    kind = COMPRESSED_IMAGE if camera.compressed else IMAGE
    return decode_image(decode_cdr_image(data, kind), camera.bits)


def describe_shift(prepared: Pixels, earlier: Earlier, camera: CameraConfig) -> str:
    shift = shift_px(prepared, earlier.images[camera.name])
    moved = "differs" if shift is None else f"{shift:.0f} px off"
    return f"take {earlier.take.rpartition('_')[2]}: {moved}"


def make_tiles(
    view: str, cameras: Sequence[CameraConfig], frames: Mapping[str, bytes], earlier: Earlier | None
) -> list[Tile]:
    """`frames` holds each topic's newest serialised image."""
    tiles = []
    for camera in cameras if view != "none" else ():
        try:
            rgb = decode_frame(frames[camera.topic], camera)
        except (KeyError, TfpError) as error:
            cause = "no picture yet" if isinstance(error, KeyError) else error
            tiles.append(Tile(f"{camera.name}: {cause}", None))
            continue
        if view == "cameras":
            tiles.append(Tile(f"{camera.name} {rgb.shape[1]}x{rgb.shape[0]}", rgb))
            continue
        prepared = prepare_image(rgb, camera)
        tiles.append(Tile(f"{camera.name} input {camera.size[0]}x{camera.size[1]}", prepared))
        if earlier is None:
            tiles.append(Tile("no earlier take", None))
        else:
            label = describe_shift(prepared, earlier, camera)
            tiles.append(Tile(label, earlier.images[camera.name]))
    return tiles
