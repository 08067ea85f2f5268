"""The queries that a live policy made, as its `memory_state` messages list them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tfp_core.bags import Bag
from tfp_core.errors import TfpError
from tfp_core.runner import Query
from tfp_core.sensing.stamps import stamp_ns

_TOPIC = "memory_state"
_TYPE = "tfp_msgs/msg/MemoryState"


@dataclass(frozen=True)
class LiveQuery:
    """The stamp used from each topic, and what the live memory made of them."""

    stamps_ns: dict[str, int]
    dt_s: float
    state: NDArray[np.float32]


@dataclass(frozen=True)
class Agreement:
    """The largest differences between a replay and the live run."""

    queries: int
    max_dt_difference_s: float
    max_memory_difference: float


def read_live_queries(path: Path, state_width: int) -> list[LiveQuery]:
    """Every query of the bag's one episode, in order. A gap is an error: memory is cumulative."""
    with Bag(path) as bag:
        topic = bag.find(_TOPIC)
        known = topic is not None and bag.topics[topic].type == _TYPE
        messages = [bag.decode(raw) for raw in bag.messages([topic])] if topic and known else []
    if not messages:
        raise TfpError(
            f"{path}: holds no {_TOPIC} from a live policy. Leave out --recorded-stamps, "
            "or give the bag of a rollout."
        )
    where = f"{path}: {topic}"
    if len({message.episode_id for message in messages}) > 1:
        raise TfpError(f"{where}: holds more than one episode. Record one rollout per bag.")
    queries, previous_ns = [], 0
    for index, message in enumerate(messages):
        if message.query_index != index:
            raise TfpError(
                f"{where}: query {index} is missing, so later memory cannot be recomputed. "
                "Start the recorder before the episode, or leave out --recorded-stamps."
            )
        if len(message.state) != state_width:
            raise TfpError(
                f"{where}: the live memory had {len(message.state)} channels and this checkpoint's "
                f"has {state_width}. Give the checkpoint that ran."
            )
        stamps_ns = [stamp_ns(stamp) for stamp in message.stream_stamps]
        usable = len(stamps_ns) == len(message.streams) > 0 and stamps_ns[0] > previous_ns
        if not (usable and np.isfinite([message.dt_s, *message.state]).all()):
            raise TfpError(f"{where}: query {index} is malformed. Leave out --recorded-stamps.")
        previous_ns = stamps_ns[0]
        named = dict(zip(message.streams, stamps_ns, strict=True))
        queries.append(LiveQuery(named, float(message.dt_s), np.array(message.state)))
    return queries


def compare(live: Sequence[LiveQuery], replayed: Sequence[Query]) -> Agreement:
    pairs = list(zip(live, replayed, strict=True))
    return Agreement(
        len(pairs),
        max(abs(theirs.dt_s - ours.dt_s) for theirs, ours in pairs),
        max(float(np.abs(theirs.state - ours.state).max(initial=0)) for theirs, ours in pairs),
    )
