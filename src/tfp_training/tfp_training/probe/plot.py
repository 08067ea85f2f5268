"""The memory around an event, as in the paper's Figures 5 to 7."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from tfp_training.probe.readouts import Findings
from tfp_training.probe.traces import Floats, Trace

_FRAMES = 9
_CHANNELS = 3
_OTHER_EPISODES = 12


def _frames(panel: Any, trace: Trace, times_s: Floats) -> None:
    edges_s = np.linspace(times_s[0], times_s[-1], _FRAMES + 1)
    # Shifted so that one picture is of the first query after the event.
    step_s = edges_s[1] - edges_s[0]
    for middle_s in np.arange(-_FRAMES, _FRAMES + 1) * step_s:
        if times_s[0] <= middle_s <= times_s[-1]:
            frame = trace.frames[np.searchsorted(times_s, middle_s)]
            extent = (middle_s - 0.48 * step_s, middle_s + 0.48 * step_s, 0, 1)
            panel.imshow(frame, extent=extent, aspect="auto")
    panel.set_axis_off()


def _heat(panel: Any, trace: Trace, times_s: Floats) -> None:
    if trace.write_gains.size:
        speeds = -trace.time_constants_s if trace.time_constants_s.size else trace.write_gains
        order = np.argsort(np.median(speeds, axis=0), kind="stable")
        values, label, rows = trace.write_gains, "Write gain", "Channels, slow to fast"
        scale: dict[str, Any] = {"cmap": "viridis", "vmin": 0, "vmax": 1}
    else:
        order, largest = np.argsort(trace.memory.mean(0)), np.abs(trace.memory).max()
        values, label, rows = trace.memory, "State", "Channels, by mean"
        scale = {"cmap": "RdBu_r", "vmin": -largest, "vmax": largest}
    mesh = panel.pcolormesh(times_s, np.arange(len(order)), values[:, order].T, **scale)
    panel.figure.colorbar(mesh, cax=panel.inset_axes((1.01, 0, 0.015, 1)), label=label)
    panel.set_ylabel(rows)


def draw_memory(findings: Findings, event: str, title: str) -> Figure:
    """The held-out episode of median error, over faint lines of others aligned at `event`.

    The lines are of the channels that the readout weighs most.
    """
    ranked = np.argsort(findings.episode_errors, kind="stable")
    shown = findings.held_out[ranked[len(ranked) // 2]]
    times_s = shown.times_s - shown.events[event]
    curves = {"State": "memory"}
    if shown.time_constants_s.size:
        curves["Time constant, s"] = "time_constants_s"
    heights = [0.95, 2.2, *[1.6] * len(curves)]
    figure = Figure((11, 0.7 + sum(heights)), layout="constrained")
    strip, heat, *panels = figure.subplots(len(heights), sharex=True, height_ratios=heights)
    figure.suptitle(title)
    _frames(strip, shown, times_s)
    _heat(heat, shown, times_s)

    channels = np.argsort(-np.abs(findings.readout.weights))[:_CHANNELS]
    for panel, (label, field) in zip(panels, curves.items(), strict=True):
        for index, channel in enumerate(channels):
            for other in findings.held_out[:_OTHER_EPISODES]:
                line = other.times_s - other.events[event], getattr(other, field)[:, channel]
                panel.plot(*line, color=f"C{index}", alpha=0.2, linewidth=0.7)
            values = getattr(shown, field)[:, channel]
            panel.plot(times_s, values, color=f"C{index}", linewidth=2, label=f"Channel {channel}")
        panel.set(ylabel=label, yscale="linear" if field == "memory" else "log")
    panels[0].legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize="small")

    for index, (name, at_s) in enumerate(shown.events.items()):
        at_s -= shown.events[event]
        for panel in (heat, *panels):
            panel.axvline(at_s, color="white" if panel is heat else "grey", linestyle=":")
        place = {"xycoords": ("data", "axes fraction"), "ha": "center", "fontsize": "small"}
        heat.annotate(name, (at_s, 1.02 + 0.08 * (index % 2)), **place)
    panels[-1].set(xlabel=f"Seconds since {event}", xlim=(times_s[0], times_s[-1]))
    return figure
