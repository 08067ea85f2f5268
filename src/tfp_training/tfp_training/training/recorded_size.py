"""How large the takes' pictures were, so that a simulator can render the same for evaluation."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from tfp_core.bags import Bag
from tfp_core.bags.streams import resolve_streams
from tfp_core.bags.video import messages_with_pictures
from tfp_core.config import TaskConfig
from tfp_core.errors import TfpError
from tfp_core.sensing.images import decode_image
from tfp_training.data.episode import Episode

_MOST_OPENED = 64

_log = logging.getLogger(__name__)


def _first_size(path: Path, config: TaskConfig) -> tuple[int, int] | None:
    camera = config.cameras[0]
    try:
        with Bag(path) as bag:
            topic = resolve_streams(bag, config, with_actions=False).cameras[camera.name]
            for raw in messages_with_pictures(bag, [topic]):
                height, width, _ = decode_image(bag.decode(raw), camera.bits).shape
                return width, height
    except TfpError:
        pass  # the take is usable, so only this picture is bad, and other takes will tell
    return None


def recorded_size(episodes: Sequence[Episode], config: TaskConfig) -> tuple[int, int] | None:
    """The first camera's usual width and height before resizing, from a sample of the takes."""
    stride = -(-len(episodes) // _MOST_OPENED)
    paths = (episodes[index].path for index in range(0, len(episodes), stride))
    sizes = Counter(size for path in paths if (size := _first_size(path, config)))
    ranked = [size for size, _ in sizes.most_common()]
    if len(ranked) > 1:
        _log.warning(
            "The takes have pictures of %s pixels. Evaluation will render the first.",
            " and ".join(f"{width}x{height}" for width, height in ranked),
        )
    return ranked[0] if ranked else None
