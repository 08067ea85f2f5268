"""Replay's figures in words, the same on a terminal and in the report."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from tfp_training.replay.waits import MIN_WAIT_S

SPLITS = {"all": "all", "trained_on": "trained on", "held_out": "held out"}
PREDICTORS = {
    "action": "policy",
    "hold_still": "hold still",
    "last_command": "last command",
    "constant_velocity": "constant velocity",
}


def number(value: float | None) -> str:
    return "none" if value is None else f"{value:.4f}"


def with_interval(group: Mapping[str, Any], predictor: str) -> str:
    """A group of takes' mean error, then its 95% interval if there is one."""
    text = number(group[f"{predictor}_mae"])
    interval = group[f"{predictor}_mae_interval"]
    return f"{text} ({number(interval[0])} to {number(interval[1])})" if interval else text


def percent(gain: float | None) -> str:
    return "none" if gain is None else f"{round(100 * gain)}%"


def gain(group: Mapping[str, Any]) -> str:
    """The policy's error against the best baseline's."""
    if group["gain"] is None:
        return "not compared"
    return f"{percent(abs(group['gain']))} {'below' if group['gain'] >= 0 else 'above'}"


def gain_details(group: Mapping[str, Any]) -> str:
    """What follows `gain` in a sentence."""
    if group["gain"] is None:
        return "with the baselines, since the takes show no motion to predict"
    text = f"the best baseline, {PREDICTORS[group['best_baseline']]}"
    if interval := group["gain_interval"]:
        return (
            f"{text} (95% interval of the gain: {percent(interval[0])} to {percent(interval[1])})"
        )
    return f"{text} (too few takes for an interval)"


def judged_splits(result: Mapping[str, Any]) -> list[str]:
    """The splits that have takes, the headline's first. None has, if all takes are rollouts.

    Error on the takes that a policy was trained on flatters it, so those are never mixed in.
    """
    return [split for split in ("held_out", "trained_on") if result["summary"][split]]


def take_row(episode: Mapping[str, Any]) -> list[str]:
    """A take's kind or split, its action error, its best baseline's and its gain."""
    if episode["kind"] == "rollout":
        return ["rollout", "-", "-", "-"]
    return [
        "correction, " * (episode["kind"] == "correction") + SPLITS[episode["split"]],
        number(episode["action_mae"]),
        number(episode.get(f"{episode['best_baseline']}_mae")),
        percent(episode["gain"]),
    ]


def attempt_verdict(attempt: Mapping[str, Any]) -> str:
    outcome = attempt["outcome"]
    helped = f"{attempt['takeovers']} take-over{'s' * (attempt['takeovers'] > 1)}"
    if outcome == "success":
        return f"completed with {helped}" if attempt["takeovers"] else "success"
    text = "not judged" if outcome == "unknown" else "failure"
    text += f" after {helped}" * bool(attempt["takeovers"])
    return f"{text}: {attempt['reason']}" if attempt["reason"] else text


def attempt_details(attempt: Mapping[str, Any]) -> str:
    facts = [
        f"{name} {'not measured' if value is None else f'{value:.2f} s'}"
        for name, value in attempt["quantities_s"].items()
    ]
    if attempt["seed"] is not None:
        facts.append(f"scene {attempt['seed']}")
    if attempt["checkpoint"]:
        facts.append(f"run by {attempt['checkpoint']}")
    return " · ".join(facts)


def shortfalls(attempts: Mapping[str, Any]) -> list[str]:
    """What became of the recorded attempts that were not the policy's own successes."""
    counts = {
        cause or "failed, with no cause on record": n for cause, n in attempts["failures"].items()
    }
    counts |= {"taken over": attempts["corrected"], "not judged": attempts["unjudged"]}
    return [f"{count} x {cause}" for cause, count in counts.items() if count]


def lateness(error_s: float | None) -> str:
    if error_s is None:
        return "never starts"
    if round(error_s, 2) == 0:
        return "0.00 s"
    return f"{abs(error_s):.2f} s {'early' if error_s < 0 else 'late'}"


def take_verdict(episode: Mapping[str, Any]) -> str:
    """How the policy did on each of a demonstration's timed waits, or how an attempt ended."""
    if episode["attempt"]:
        return attempt_verdict(episode["attempt"])
    found = [lateness(wait["error_s"]) for wait in episode["waits"] if wait["timed"]]
    return ", ".join(found) or "no timed wait"


def verdict(timing: Mapping[str, Any], tolerance_s: float) -> str:
    if timing["passed"] is None:
        return f"not measured: no demonstration has a timed wait of {MIN_WAIT_S:g} s or more"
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
