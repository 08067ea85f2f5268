"""Replays as the plain data that `--json` prints and that the tables and the report show."""

from __future__ import annotations

import functools
import operator
import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from tfp_core.config import TaskConfig
from tfp_training.replay.baselines import BASELINES
from tfp_training.replay.take import TakeReplay
from tfp_training.replay.uncertainty import ratio_interval

REPLAY_FORMAT = 1
PASS_SHARE = 0.8  # of the timed waits must be on time


def _errors(takes: Sequence[TakeReplay], joints: Sequence[str]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name in ("action", *BASELINES):
        key = f"{name}_mae"
        error = functools.reduce(operator.add, (take.errors[name] for take in takes))
        found[key] = error.mean()
        found[f"{key}_by_joint"] = dict(zip(joints, error.by_joint(), strict=True))
        found[f"{key}_by_horizon"] = error.by_horizon()
        found[f"{key}_by_joint_and_horizon"] = {
            joint: error.by_horizon(index) for index, joint in enumerate(joints)
        }
    measured = [name for name in BASELINES if found[f"{name}_mae"] is not None]
    best = min(measured, key=lambda name: found[f"{name}_mae"], default=None)
    best_mae = found[f"{best}_mae"] if best else None
    found["best_baseline"] = best
    found["gain"] = 1 - found["action_mae"] / best_mae if best_mae else None
    return found


def _intervals(takes: Sequence[TakeReplay], best_baseline: str | None) -> dict[str, Any]:
    def totals(name: str) -> list[float]:
        return [take.errors[name].total for take in takes]

    points = [take.errors["action"].counts.sum() for take in takes]
    found = {
        f"{name}_mae_interval": ratio_interval(totals(name), points)
        for name in ("action", *BASELINES)
    }
    # Paired by take, so that a take which is hard for both does not widen it.
    ratio = ratio_interval(totals("action"), totals(best_baseline)) if best_baseline else None
    found["gain_interval"] = (1 - ratio[1], 1 - ratio[0]) if ratio else None
    return found


def _timing(takes: Sequence[TakeReplay]) -> dict[str, Any]:
    timed = [timing for take in takes for timing in take.timings if timing.timed]
    errors_s = [timing.error_s for timing in timed if timing.error_s is not None]
    on_time = sum(timing.on_time for timing in timed)
    return {
        "waits": len(timed),
        "on_time": on_time,
        "never_started": len(timed) - len(errors_s),
        "median_error_s": statistics.median(errors_s) if errors_s else None,
        "passed": on_time / len(timed) >= PASS_SHARE if timed else None,
    }


def _group(takes: Sequence[TakeReplay], joints: Sequence[str]) -> dict[str, Any] | None:
    if not takes:
        return None
    errors = _errors(takes, joints)
    intervals = _intervals(takes, errors["best_baseline"])
    return {"takes": len(takes), **errors, **intervals, "timing": _timing(takes)}


def _attempt(replay: TakeReplay) -> dict[str, Any] | None:
    """What a rollout or a correction says of the trial that it records."""
    episode = replay.episode
    take = episode.take
    if take is None or take.kind == "demonstration":
        return None
    spans = take.control_spans(int(episode.stamps_ns[0]), int(episode.stamps_ns[-1]))
    return {
        "outcome": replay.outcome,
        "reason": take.reason if replay.outcome == take.outcome else "",
        "seed": take.seed,
        "checkpoint": take.checkpoint,
        "quantities_s": take.quantities_s,
        "takeovers": len(take.takeovers),
        "control": [span._asdict() for span in spans],
    }


def _attempts(takes: Sequence[TakeReplay]) -> dict[str, Any] | None:
    attempts = [attempt for take in takes if (attempt := _attempt(take))]
    alone = [attempt for attempt in attempts if not attempt["takeovers"]]
    failures = Counter(attempt["reason"] for attempt in alone if attempt["outcome"] == "failure")
    counts = {
        "takes": len(attempts),
        "successes": sum(attempt["outcome"] == "success" for attempt in alone),
        "corrected": len(attempts) - len(alone),
        "unjudged": sum(attempt["outcome"] == "unknown" for attempt in alone),
        "failures": dict(failures.most_common()),
    }
    return counts if attempts else None


def _episode(take: TakeReplay, joints: Sequence[str]) -> dict[str, Any]:
    return {
        "path": str(take.episode.path),
        "split": "trained_on" if take.trained_on else "held_out",
        "kind": take.episode.kind,
        "attempt": _attempt(take),
        **_errors([take], joints),
        "waits": [
            {
                "begin_ns": timing.wait.begin_ns,
                "move_ns": timing.wait.move_ns,
                "timed": timing.timed,
                "error_s": timing.error_s,
                "on_time": timing.on_time,
            }
            for timing in take.timings
        ],
        "recorded": asdict(take.agreement) if take.agreement else None,
        "warnings": list(take.episode.warnings),
        "queries": [
            {"stamp_ns": q.stamp_ns, "dt_s": q.dt_s, "action": q.chunk.positions[0].tolist()}
            for q in take.queries
        ],
    }


def summarise(takes: Sequence[TakeReplay], config: TaskConfig) -> dict[str, Any]:
    """Figures for all takes, for each split and for each take.

    A rollout's commands are no standard to judge by, so the splits leave rollouts out.
    """
    taught = [take for take in takes if take.episode.kind != "rollout"]
    joints, model = config.robot.joints, config.model
    return {
        "format": REPLAY_FORMAT,
        "task": config.name,
        "joints": list(joints),
        "horizon_s": [round(index * model.action_period_s, 9) for index in range(model.horizon)],
        "hold_tolerance_s": config.hold_tolerance_s,
        "summary": {
            "all": _group(takes, joints),
            "trained_on": _group([take for take in taught if take.trained_on], joints),
            "held_out": _group([take for take in taught if not take.trained_on], joints),
            "attempts": _attempts(takes),
        },
        "episodes": [_episode(take, joints) for take in takes],
    }
