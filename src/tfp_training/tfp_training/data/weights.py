"""How often each take is drawn, so that a few corrections count beside many demonstrations."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from tfp_core.bags import find_bags
from tfp_core.errors import TfpError
from tfp_training.data.episode import Episode

MAX_WEIGHT = 1000


def parse_weights(texts: Sequence[str], bags: Collection[Path]) -> dict[Path, int]:
    """From each `PATH=N`, the weight of the bags under it, which must be among `bags`."""
    known = {bag.resolve() for bag in bags}
    weights: dict[Path, int] = {}
    for text in texts:
        match = re.fullmatch(r"(.+)=([0-9]{1,4})", text)
        if match is None or not 1 <= int(match[2]) <= MAX_WEIGHT:
            raise TfpError(
                f"--weight {text}: give a folder and a whole number from 1 to {MAX_WEIGHT}, as in "
                "data/corrections=5."
            )
        for bag in find_bags(match[1]):
            if bag.resolve() not in known:
                raise TfpError(f"--weight {text}: {bag} is not in --data. Add its folder there.")
            if weights.setdefault(bag.resolve(), int(match[2])) != int(match[2]):
                raise TfpError(f"--weight {text}: {bag} already has another weight. Give it one.")
    return weights


def by_fingerprint(episodes: Sequence[Episode], weights: Mapping[Path, int]) -> dict[str, int]:
    return {e.fingerprint: weights[path] for e in episodes if (path := e.path.resolve()) in weights}


def describe_takes(episodes: Sequence[Episode], weights: Mapping[str, int]) -> str:
    """How many takes there are, and what share of the draws goes to corrections."""
    draws = [(episode.kind, weights.get(episode.fingerprint, 1)) for episode in episodes]
    corrections = [weight for kind, weight in draws if kind == "correction"]
    text = f"{len(episodes)} takes"
    if corrections:
        share = sum(corrections) / sum(weight for _, weight in draws)
        text += f" (corrections: {len(corrections)}, with {share:.0%} of the weight)"
    return text
