"""Replay's figures in words, the same on a terminal and in the report."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from tfp_training.replay.waits import MIN_WAIT_S

SPLITS = {"all": "all", "trained_on": "trained on", "held_out": "held out"}


def number(value: float | None) -> str:
    return "none" if value is None else f"{value:.4f}"


def lateness(error_s: float | None) -> str:
    if error_s is None:
        return "never starts"
    if round(error_s, 2) == 0:
        return "0.00 s"
    return f"{abs(error_s):.2f} s {'early' if error_s < 0 else 'late'}"


def timed_lateness(episode: Mapping[str, Any]) -> str:
    """How the policy did on each of a take's timed waits."""
    found = [lateness(wait["error_s"]) for wait in episode["waits"] if wait["timed"]]
    return ", ".join(found) or "no timed wait"


def verdict(timing: Mapping[str, Any], tolerance_s: float) -> str:
    if timing["passed"] is None:
        return f"not measured: no take has a timed wait of {MIN_WAIT_S:g} s or more before a move"
    text = (
        f"{'passed' if timing['passed'] else 'failed'}: {timing['on_time']} of {timing['waits']} "
        f"moves start within {tolerance_s:g} s of the demonstration"
    )
    if timing["median_error_s"] is not None:
        text += f"; median {lateness(timing['median_error_s'])}"
    if timing["never_started"]:
        text += f"; {timing['never_started']} never started"
    return text


def agreement(recorded: Mapping[str, Any]) -> str:
    return (
        f"over {recorded['queries']} live queries, Δ differs by at most "
        f"{recorded['max_dt_difference_s']:.3g} s and the memory by at most "
        f"{recorded['max_memory_difference']:.3g}"
    )
