"""A bag's observation topics as messages to publish, each with the clock's reading."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import Path
from statistics import median_low
from typing import NamedTuple

from tfp_core.bags import Bag, BagMessage
from tfp_core.bags.definitions import full_type
from tfp_core.bags.encode import encode_compressed, encode_image
from tfp_core.bags.streams import resolve_streams
from tfp_core.bags.video import messages_with_pictures
from tfp_core.config import CameraConfig, TaskConfig
from tfp_core.errors import TfpError
from tfp_core.sensing.images import decode_image
from tfp_core.sensing.stamps import capture_ns, cdr_stamp_ns, to_ns

_OFFSET_SAMPLES = 100
_LONGEST_LEAD_NS = to_ns(1.0)  # a frame that is older on arrival has another clock


class Cue(NamedTuple):
    clock_ns: int
    topic: str  # the config's name
    data: bytes


def _clock_offset_ns(bag: Bag, topics: list[str]) -> int:
    """From log times to the stamps' clock, by the stream that arrives soonest after capture."""
    offsets: dict[str, list[int]] = {topic: [] for topic in topics}
    for message in messages_with_pictures(bag, topics):
        if (stamp_ns := cdr_stamp_ns(message.data)) > 0:
            offsets[message.topic].append(stamp_ns - message.log_time_ns)
        if len(offsets[topics[0]]) >= _OFFSET_SAMPLES:
            break
    if unstamped := [topic for topic, values in offsets.items() if not values]:
        raise TfpError(f"{bag.path}: {unstamped[0]}: has no stamps. Its publisher must set them.")
    return max(median_low(values) for values in offsets.values())


def _as_the_config_expects(bag: Bag, message: BagMessage, camera: CameraConfig) -> bytes:
    if full_type(message.type).endswith("CompressedImage") == camera.compressed:
        return message.data
    stamp_ns = cdr_stamp_ns(message.data)
    rgb = decode_image(bag.decode(message), camera.bits)
    return (
        encode_compressed(stamp_ns, rgb, "png")
        if camera.compressed
        else encode_image(stamp_ns, rgb)
    )


def cues(path: Path, config: TaskConfig) -> Iterator[Cue]:
    """Observations only, never commands, with their stamps untouched."""
    with Bag(path) as bag:
        streams = resolve_streams(bag, config, with_actions=False)
        recorded = [*streams.cameras.values(), *streams.states]
        topics = dict(zip(recorded, config.observation_topics, strict=True))
        cameras = {camera.topic: camera for camera in config.cameras}
        offset_ns = _clock_offset_ns(bag, recorded)
        clock_ns = 0
        for message in messages_with_pictures(bag, recorded):
            topic = topics[message.topic]
            data = message.data
            if topic in cameras:
                data = _as_the_config_expects(bag, message, cameras[topic])
            clock_ns = max(clock_ns, message.log_time_ns + offset_ns)
            yield Cue(clock_ns, topic, data)


def start_ns(every: Iterable[Cue], config: TaskConfig) -> int:
    """When to begin the episode. It uses no frame that was captured before then."""
    reference = config.cameras[0]
    first_ns = 0
    for cue in every:
        first_ns = first_ns or cue.clock_ns
        if cue.topic == reference.topic:
            captured_ns = capture_ns(cdr_stamp_ns(cue.data), reference.stamp_offset_s)
            return captured_ns if 0 < first_ns - captured_ns <= _LONGEST_LEAD_NS else first_ns
    return first_ns
