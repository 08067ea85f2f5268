"""Replay's report: one HTML page that loads nothing and runs no script."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from tfp_core.atomic import replacing
from tfp_core.errors import TfpError
from tfp_training.replay import wording
from tfp_training.replay.baselines import BASELINES
from tfp_training.replay.charts import Axis, TakeCharts, colour_gains, line
from tfp_training.replay.take import TakeReplay

MAX_CHARTED_TAKES = 60  # at about 0.1 MB each

_SIGNATURE = b'<meta name="generator" content="tfp replay">'


def check_report_path(path: Path) -> None:
    """Refuse, before the work is done, a place that cannot be written or holds something else."""
    if path.is_dir():
        raise TfpError(
            f"{path}: is a folder. Give --report a file, such as {path / 'replay.html'}."
        )
    if path.exists():
        head = b""
        if path.is_file():
            with path.open("rb") as file:
                head = file.read(1024)
        if not path.is_file() or (head and _SIGNATURE not in head):
            raise TfpError(f"{path}: exists and is not a replay report. Choose another name.")
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise TfpError(f"{path}: {folder} is not a folder that you can write to. Choose another.")


def _horizon_chart(result: Mapping[str, Any], joint: str) -> dict[str, Any]:
    horizon_s = result["horizon_s"]
    group = result["summary"][wording.judged_splits(result)[0]]
    # The policy's line comes last, so that it is drawn on top.
    errors = {k: group[f"{k}_mae_by_joint_and_horizon"][joint] for k in (*BASELINES, "action")}
    largest = max(value or 0 for values in errors.values() for value in values)
    across, up = Axis(0, horizon_s[-1]), Axis(0, max(1.1 * largest, 1e-3))
    lines = {key: line(across, horizon_s, up, values) for key, values in errors.items()}
    return {"across": across, "ticks": up.ticks(4), "lines": lines}


def _timing_axis(result: Mapping[str, Any]) -> Axis:
    waits = [wait for episode in result["episodes"] for wait in episode["waits"] if wait["timed"]]
    reach_s = max([2 * result["hold_tolerance_s"], *(abs(wait["error_s"] or 0) for wait in waits)])
    return Axis(-1.1 * reach_s, 1.1 * reach_s)


def _charted(takes: Sequence[TakeReplay]) -> list[int]:
    """Indices of the takes that get charts: failed or mistimed first, then by action error."""

    def badness(index: int) -> tuple[bool, float]:
        take = takes[index]
        mistimed = any(timing.timed and not timing.on_time for timing in take.timings)
        failed = take.episode.kind != "demonstration" and take.outcome == "failure"
        return mistimed or failed, take.errors["action"].mean() or 0

    return sorted(sorted(range(len(takes)), key=badness, reverse=True)[:MAX_CHARTED_TAKES])


def write_report(path: Path, result: Mapping[str, Any], takes: Sequence[TakeReplay]) -> None:
    """Write the page for `takes`, whose summary with `checkpoint` and `settings` is `result`."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(words=wording, name_of=lambda text: Path(text).name)
    judged_joints = result["joints"] if wording.judged_splits(result) else ()
    page = environment.get_template("report.html").render(
        result=result,
        takes=takes,
        charts={index: TakeCharts(takes[index]) for index in _charted(takes)},
        horizon_charts={joint: _horizon_chart(result, joint) for joint in judged_joints},
        timing_axis=_timing_axis(result),
        gain_scale=colour_gains(np.linspace(0, 1, 128)[None]),
    )
    with replacing(path) as scratch:
        path.parent.mkdir(parents=True, exist_ok=True)
        scratch.write_text(page, encoding="utf-8", errors="replace")
