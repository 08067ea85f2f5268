"""Read elapsed time, or a target's motion, out of a checkpoint's memory."""

import itertools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.table import Table

from tfp_core.atomic import replacing
from tfp_core.checkpoint import Checkpoint, load_checkpoint
from tfp_core.errors import TfpError
from tfp_sim.scenes import SCENES
from tfp_training.data.loading import load_dataset
from tfp_training.evaluation import Moment
from tfp_training.options import AsJson, CheckpointName
from tfp_training.probe.plot import draw_memory
from tfp_training.probe.readouts import MIN_EPISODES, Findings, Span, read_motion, read_time
from tfp_training.probe.traces import Trace, recorded_traces, scripted_traces
from tfp_training.progress import progress

_HEADINGS = {
    "time_mae_s": "Mean error, s",
    "velocity_mae_m_s": "Velocity error, m/s",
    "speed_mae_m_s": "Speed error, m/s",
    "direction_accuracy": "Direction right",
}
_PICTURES = (".png", ".svg", ".pdf")


def _span(scene: str | None, since: str | None, after: str | None, until: str | None) -> Span:
    if since is not None:
        return Span(since, after or since, until)
    if scene is None or scene not in SCENES:
        raise TfpError("This task has no simulator scene to name its events. Give --since EVENT.")
    if scene == "delayed_passage":  # while the lamp is lit, a single frame would tell
        return Span("cue", after or "cue_off", until or "entered")
    events = SCENES[scene].events
    if not events:
        raise TfpError(f"The scene '{scene}' has no events. Give --since start.")
    second = events[1] if len(events) > 1 else None
    return Span(events[0], after or events[0], until or second)


def _traces(loaded: Checkpoint, data: list[Path], count: int, seed: int) -> list[Trace]:
    source: Iterator[Trace] = scripted_traces(loaded, seed)
    if data:
        episodes = load_dataset(data, loaded.info.config).episodes
        source = recorded_traces(loaded, episodes)
        count = min(count, len(episodes))
    traces = []
    with progress("Episode", count) as update:
        for trace in itertools.islice(source, count):
            traces.append(trace)
            update(len(traces), "")
    return traces


def _show(findings: Findings, target: str) -> None:
    headings = (_HEADINGS[key] for key in findings.figures["memory"])
    table = Table("Read from", *headings, box=None)
    for source, figures in findings.figures.items():
        table.add_row(source, *(f"{value:.3f}" for value in figures.values()))
    counts = f"fitted on {findings.fitted} episodes, tested on {len(findings.held_out)}"
    print(f"{target.capitalize()}: {counts}.")
    Console().print(table)


def command(
    checkpoint: CheckpointName,
    data: Annotated[
        list[Path] | None,
        typer.Option(help="Bags with events. Default: scripted takes in unseen scenes."),
    ] = None,
    since: Annotated[str | None, typer.Option(help="Read the time since this event.")] = None,
    after: Annotated[str | None, typer.Option(help="Use only queries after this event.")] = None,
    until: Annotated[str | None, typer.Option(help="Use only queries before this event.")] = None,
    episodes: Annotated[
        int | None, typer.Option(min=MIN_EPISODES, help="Default: 160, and 300 for motion.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="The first scene, and the queries' seed.")] = 0,
    plot: Annotated[
        Path | None, typer.Option(help="Draw the memory around the event: a .png, .svg or .pdf.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Read elapsed time, or a target's motion, out of a checkpoint's memory with ridge probes."""
    loaded = load_checkpoint(checkpoint)
    config = loaded.info.config
    if config.model.memory.kind == "none":
        raise TfpError(f"{loaded.path}: has no memory to probe. Its model.memory.kind is none.")
    if plot is not None and (plot.suffix not in _PICTURES or not plot.parent.is_dir()):
        raise TfpError(
            f"{plot}: give --plot a {', '.join(_PICTURES)} file in a folder that exists."
        )
    if plot is not None and plot.exists():
        raise TfpError(f"{plot}: exists. Remove it, or give --plot another name.")
    span = _span(config.scene, since, after, until)
    if not data and config.scene and config.scene in SCENES:  # before a minute of demonstrations
        for event in filter(None, (span.since, span.after, span.until)):
            Moment(event).check(SCENES[config.scene])
    if config.scene == "interception" and not (data or since or after or until):
        findings = read_motion(_traces(loaded, [], episodes or 300, seed))
        target = "the target's velocity"
    else:
        findings = read_time(_traces(loaded, data or [], episodes or 160, seed), span, seed)
        target = f"time since {span.since}"

    if plot is not None:
        with replacing(plot) as scratch:
            title = f"{config.name}: the channels that best tell {target}"
            draw_memory(findings, span.since, title).savefig(scratch, format=plot.suffix[1:])
    if as_json:
        counts = {"fitted": findings.fitted, "held_out": len(findings.held_out)}
        result = {"checkpoint": str(loaded.path), "target": target, **counts}
        print(json.dumps({**result, "readouts": findings.figures}))
    else:
        _show(findings, target)
