"""A bag's cameras, side by side, as a GIF that plays in real time."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from tfp_core.atomic import replacing
from tfp_core.bags import Bag
from tfp_core.bags.streams import guess_streams
from tfp_core.errors import TfpError
from tfp_core.sensing.images import decode_image
from tfp_core.sensing.intervals import next_due_ns
from tfp_core.sensing.stamps import cdr_stamp_ns, to_s

_PERIOD_S = 0.1
_HEIGHT = 240
_LAST_FRAME_MS = 1500


def _captioned(views: list[Image.Image], caption: str) -> Image.Image:
    scaled = [view.resize((view.width * _HEIGHT // view.height, _HEIGHT)) for view in views]
    frame = Image.fromarray(np.hstack([np.asarray(view) for view in scaled]))
    draw = ImageDraw.Draw(frame)
    draw.rectangle((0, _HEIGHT - 24, frame.width, _HEIGHT), fill="black")
    draw.text((8, _HEIGHT - 21), caption, fill="white", font=ImageFont.load_default(15))
    return frame.quantize(method=Image.Quantize.FASTOCTREE)


def animate(bag_path: Path, path: Path) -> Path:
    """Write the GIF, captioned with the time and the take's events so far, and return `path`."""
    frames: list[Image.Image] = []
    stamps_ns: list[int] = []
    with Bag(bag_path) as bag:
        topics = list(guess_streams(bag).cameras.values())
        events = bag.take.events if bag.take else ()
        latest = {}
        for message in bag.messages(topics):
            latest[message.topic] = message
            stamp_ns = cdr_stamp_ns(message.data)
            due = not stamps_ns or stamp_ns >= next_due_ns(stamps_ns[-1], _PERIOD_S)
            if message.topic == topics[0] and len(latest) == len(topics) and due:
                stamps_ns.append(stamp_ns)
                past = [(e.name, e.stamp_ns) for e in events if e.stamp_ns <= stamp_ns]
                caption = "      ".join(
                    f"{name} {to_s(at_ns - stamps_ns[0]):.2f} s"
                    for name, at_ns in [("time", stamp_ns), *past]
                )
                views = [Image.fromarray(decode_image(bag.decode(latest[t]))) for t in topics]
                frames.append(_captioned(views, caption))
    if not frames:
        raise TfpError(f"{bag_path}: has no camera frames to animate.")
    durations_ms = [*(np.diff(stamps_ns) // 1_000_000).tolist(), _LAST_FRAME_MS]
    with replacing(path) as scratch:
        frames[0].save(
            scratch, "GIF", save_all=True, append_images=frames[1:], duration=durations_ms, loop=0
        )
    return path
