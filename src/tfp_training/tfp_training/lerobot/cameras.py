"""A data set's picture features as camera topics: colour as it is, depth in millimetres."""

from __future__ import annotations

import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from tfp_core.bags.definitions import COMPRESSED_IMAGE, standard_types
from tfp_core.bags.encode import encode_compressed, encode_picture_file
from tfp_core.errors import TfpError, suggest
from tfp_core.sensing.images import MAX_IMAGE_PIXELS
from tfp_core.sensing.stamps import NS_PER_S
from tfp_training.inspection.draft import plain_name
from tfp_training.lerobot.files import MissingFile
from tfp_training.lerobot.source import Source

_LARGEST_CODE = 4095
_MM_PER_UNIT = {"mm": 1.0, "m": 1000.0}
_PICTURE_FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "WEBP")


def _encode_depth(stamp_ns: int, depth_mm: NDArray[Any]) -> bytes:
    """A `CompressedImage` as image_transport's compressedDepth writes 16UC1."""
    pixels = np.rint(np.nan_to_num(depth_mm, posinf=0)).clip(0, 2**16 - 1).astype(np.uint16)
    data = np.concatenate([np.zeros(12, np.uint8), cv2.imencode(".png", pixels)[1].ravel()])
    store = standard_types()
    stamp = store.types["builtin_interfaces/msg/Time"](*divmod(stamp_ns, NS_PER_S))
    header = store.types["std_msgs/msg/Header"](stamp, "")
    message = store.types[COMPRESSED_IMAGE](header, "16UC1; compressedDepth png", data)
    return bytes(store.serialize_cdr(message, COMPRESSED_IMAGE))


@dataclass
class Camera:
    name: str
    key: str
    info: dict[str, Any]  # the feature's, without the prefix "video."
    is_depth: bool
    size: tuple[int, int] | None = None  # of the first picture

    @property
    def topic(self) -> str:
        return (
            f"camera/{self.name}/image_raw/{'compressedDepth' if self.is_depth else 'compressed'}"
        )

    def _video_depth_mm(self, codes: NDArray[Any]) -> NDArray[Any]:
        """LeRobot spreads 12-bit codes between two depths, evenly in their shifted logarithm."""
        if "depth_max" not in self.info:
            return self._picture_depth_mm(codes)
        near_m, far_m = float(self.info["depth_min"]), float(self.info["depth_max"])
        share = codes / _LARGEST_CODE
        if self.info.get("use_log", True):
            shift_m = float(self.info["shift"])
            metres = (near_m + shift_m) * (
                (far_m + shift_m) / (near_m + shift_m)
            ) ** share - shift_m
        else:
            metres = near_m + share * (far_m - near_m)
        return np.where(codes > 0, 1000 * metres, 0)  # "no reading" was clipped to code 0

    def _picture_depth_mm(self, pixels: NDArray[Any]) -> NDArray[Any]:
        unit = self.info.get("depth_unit") or ("m" if pixels.dtype.kind == "f" else "mm")
        if unit not in _MM_PER_UNIT:
            raise TfpError(f"{self.key}: has depth in '{unit}'. {suggest(unit, _MM_PER_UNIT)}")
        return pixels * _MM_PER_UNIT[unit]

    def _encode_file(self, stamp_ns: int, data: bytes) -> bytes:
        try:
            with Image.open(io.BytesIO(data), formats=_PICTURE_FORMATS) as image:
                if image.width * image.height > MAX_IMAGE_PIXELS:
                    raise TfpError(f"{self.key}: a picture is over {MAX_IMAGE_PIXELS:,} pixels.")
                self.size = self.size or image.size
                if self.is_depth:
                    if image.mode[0] not in "IF":
                        raise TfpError(f"{self.key}: is depth, but has only 8 bits a pixel.")
                    return _encode_depth(stamp_ns, self._picture_depth_mm(np.asarray(image)))
                if image.format in ("JPEG", "PNG"):
                    return encode_picture_file(stamp_ns, data)
                return encode_compressed(stamp_ns, np.asarray(image.convert("RGB")), "png")
        except (OSError, ValueError, Image.DecompressionBombError) as error:
            kinds = ", ".join(_PICTURE_FORMATS)
            raise TfpError(f"{self.key}: a picture is damaged, or none of {kinds}.") from error

    def encode(self, stamp_ns: int, picture: bytes | NDArray[Any], lossless: bool) -> bytes:
        """One of `Source.pictures` as a serialised `CompressedImage`."""
        if isinstance(picture, bytes):
            return self._encode_file(stamp_ns, picture)
        self.size = self.size or (picture.shape[1], picture.shape[0])
        if self.is_depth:
            return _encode_depth(stamp_ns, self._video_depth_mm(picture))
        return encode_compressed(stamp_ns, picture, "png" if lossless else "jpeg")


def _names(keys: list[str]) -> list[str]:
    short = [key.removeprefix("observation.").removeprefix("images.") for key in keys]
    names = [name if name[0].isalpha() else f"camera{name}" for name in map(plain_name, short)]
    if len(set(names)) < len(names):
        return [f"{name}_{number}" for number, name in enumerate(names, start=1)]
    return names


def _camera(source: Source, name: str, key: str) -> Camera:
    feature = source.features[key]
    stated = feature.get("info") or feature.get("video_info")
    pairs = stated.items() if isinstance(stated, dict) else ()
    info = {entry.removeprefix("video."): value for entry, value in pairs}
    # Before there was a mark for it, depth was stored as pictures with one channel.
    looks_like_depth = "depth" in key.lower() and 3 not in (feature.get("shape") or [3])
    return Camera(name, key, info, bool(info.get("is_depth_map") or looks_like_depth))


def _why_unusable(source: Source, camera: Camera) -> str:
    """A fault of the camera in every episode, which should not cost the other cameras."""
    if source.is_video(camera.key):
        paths = list(source.layout.videos(camera.key))
        if not any(path.is_file() for path in paths):
            return f"none of its videos is there, such as {paths[0]}."
        coded = {"depth_min", "depth_max"} <= camera.info.keys()
        if camera.is_depth and not coded and "16" not in str(camera.info.get("pix_fmt")):
            return "it is a depth video that does not state its range, so its scale is unknown."
    if not camera.is_depth:
        return ""
    cause = ""
    for entry in [entry for entry in source.layout.entries if entry.tables][:3]:
        try:
            picture = next(source.pictures(source.episode(entry), camera.key, depth=True))
            camera.encode(1, picture, lossless=True)
            return ""
        except MissingFile:
            continue
        except (TfpError, LookupError, TypeError, ValueError, ArithmeticError) as error:
            cause = f"its depth cannot be read: {error}"
    return cause


def choose_cameras(source: Source, chosen: Sequence[str]) -> tuple[list[Camera], list[str]]:
    """The cameras to import, colour before depth unless `chosen` gives the order, and notes."""
    pairs = zip(_names(source.cameras), source.cameras, strict=True)
    cameras = sorted((_camera(source, *pair) for pair in pairs), key=lambda c: c.is_depth)
    if chosen:
        known = {word: camera for camera in cameras for word in (camera.name, camera.key)}
        for word in chosen:
            if word not in known:
                raise TfpError(f"{source.root}: has no camera '{word}'. {suggest(word, known)}")
        cameras = list({known[word].key: known[word] for word in chosen}.values())
    usable, notes = [], []
    for camera in cameras:
        if cause := _why_unusable(source, camera):
            notes.append(f"Camera {camera.key} is left out: {cause}")
            continue
        usable.append(camera)
        if camera.is_depth:
            notes.append(f"{camera.key} is read as depth, and stored in millimetres.")
    if not usable:
        features = f"Its features are {', '.join(source.features)}."
        raise TfpError(" ".join([f"{source.root}: has no usable camera.", *(notes or [features])]))
    return usable, notes
