"""How each received topic is stored."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from tfp_core.bags.definitions import COMPRESSED_IMAGE, decode_cdr_image
from tfp_core.bags.encode import encode_compressed
from tfp_core.sensing.images import decode_image
from tfp_core.sensing.stamps import stamp_ns


@dataclass(frozen=True)
class StoredTopic:
    """A topic's name and type in the bag. `convert` runs on the writing thread."""

    name: str
    type: str
    definition: str | None = None
    latched: bool = False
    convert: Callable[[bytes], bytes] | None = None


def compressing(topic: str, codec: str, quality: int, bits: int | None = None) -> StoredTopic:
    """Store a raw camera as JPEG or PNG, under the name that image_transport would give it."""

    def convert(data: bytes) -> bytes:
        image = decode_cdr_image(data)
        header = image.header
        rgb = decode_image(image, bits)
        return encode_compressed(stamp_ns(header.stamp), rgb, codec, header.frame_id, quality)

    return StoredTopic(f"{topic}/compressed", COMPRESSED_IMAGE, convert=convert)
