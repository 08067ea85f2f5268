"""A study's figures. Each function returns None when it has nothing to show."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from tfp_core.errors import printable
from tfp_sim.scenes import SCENES
from tfp_training.study.design import Study
from tfp_training.study.summary import Summary, event_times_s
from tfp_training.study.tables import SCHEDULE_LABELS, task_label


def _panels(tasks: Sequence[str], height: float, **shared: Any) -> tuple[Figure, list[Any]]:
    figure = Figure((2 + 3 * len(tasks), height), layout="constrained")
    panels = list(figure.subplots(1, len(tasks), squeeze=False, **shared)[0])
    for task, panel in zip(tasks, panels, strict=True):
        panel.set_title(task_label(task), fontsize="medium")
        panel.spines[["top", "right"]].set_visible(False)
    return figure, panels


def _label(study: Study, method: str) -> str:
    """The method's label, as text: matplotlib would read TeX between dollar signs."""
    return printable(study.label(method)).replace("$", r"\$")


def _tried(study: Study, summary: Summary) -> list[str]:
    return [m for m in study.methods if any(summary.records(task, m) for task in study.tasks)]


def success(study: Study, summary: Summary) -> Figure | None:
    """A bar for each method and schedule, and a dot for each seed."""
    methods = _tried(study, summary)
    schedules = study.evaluation.schedules
    if not methods:
        return None
    figure, panels = _panels(list(study.tasks), 1.4 + 0.45 * len(methods), sharey=True)
    height = 0.8 / len(schedules)
    legend = {}
    for task, panel in zip(study.tasks, panels, strict=True):
        for row, method in enumerate(methods):
            if not summary.records(task, method):
                panel.text(1, row, "not run", va="center", color="grey", fontsize="small")
            for index, schedule in enumerate(schedules):
                if rate := summary.rate([task], method, schedule):
                    y = row - 0.4 + (index + 0.5) * height
                    colour = f"C{index}"
                    bar = panel.barh(y, 100 * rate.mean, height, color=colour)
                    legend[SCHEDULE_LABELS[schedule]] = bar
                    seeds = 100 * np.array(rate.by_seed)
                    panel.plot(seeds, np.full_like(seeds, y), "k.", markersize=3, clip_on=False)
        panel.set(xlim=(0, 100), xlabel="Success, %")
    panels[0].set_yticks(range(len(methods)), [_label(study, method) for method in methods])
    panels[0].set_ylim(len(methods) - 0.5, -0.5)
    figure.legend(legend.values(), legend, loc="outside upper center", ncols=4, frameon=False)
    return figure


def validation_loss(study: Study, summary: Summary) -> Figure | None:
    """A line for each run, in its method's colour."""
    figure, panels = _panels(list(study.tasks), 3.6)
    legend = {}
    for task, panel in zip(study.tasks, panels, strict=True):
        panel.set(xlabel="Step", yscale="log")
        for index, method in enumerate(_tried(study, summary)):
            colour = colormaps["tab20"](2 * index % 20 + index // 10 % 2)
            for record in summary.records(task, method):
                if record.validation_loss:
                    points = zip(*record.validation_loss.items(), strict=True)
                    (legend[_label(study, method)],) = panel.plot(*points, ".-", color=colour, lw=1)
    if not legend:
        return None
    panels[0].set_ylabel("Validation loss")
    figure.legend(
        legend.values(), legend, loc="outside right center", frameon=False, fontsize="small"
    )
    return figure


def clock_scaling(study: Study, summary: Summary) -> Figure | None:
    """The timed quantity of every trial against the scale of the clock: the paper's Figure 4."""
    times: dict[str, dict[tuple[str, str], dict[float, list[float]]]] = {}
    wanted_s = {}
    for task in study.tasks:
        for name, given in study.interventions.items():
            for record in summary.records(task, given.method, name):
                config = record.conditions.config
                holds_s = config.holds_for() or SCENES[config.scene or ""].holds_s
                if given.clock_scale == 1 or not holds_s:
                    continue
                wanted_s[task] = holds_s[0]
                schedule = given.schedules[0]
                series = times.setdefault(task, {}).setdefault((given.method, schedule), {})
                for scale, which in ((1.0, ""), (given.clock_scale, name)):
                    by_seed = summary.trials(task, given.method, schedule, which)
                    trials = (t for seed in study.seeds_of(name) for t in by_seed.get(seed, ()))
                    series[scale] = event_times_s(trials)
    if not times:
        return None
    figure, panels = _panels(list(times), 3.4)
    for (task, methods), panel in zip(times.items(), panels, strict=True):
        scales = sorted({scale for series in methods.values() for scale in series})
        panel.plot(scales, wanted_s[task] / np.array(scales), "k:", label="Asked for, over scale")
        for index, ((method, schedule), series) in enumerate(methods.items()):
            points = [(scale, time_s) for scale in series for time_s in series[scale]]
            label = f"{_label(study, method)}, {SCHEDULE_LABELS[schedule].lower()}"
            x, y = np.reshape(points, (-1, 2)).T
            panel.plot(x * 1.04**index, y, "_", color=f"C{index}", markersize=12, label=label)
        panel.set(xscale="log", yscale="linear", xlabel="Clock scale", ylim=(0, None))
        panel.set_xticks(scales, [f"{scale:g}" for scale in scales])
        panel.minorticks_off()
    panels[0].set_ylabel("Timed interval, s")
    panels[0].legend(frameon=False, fontsize="small")
    return figure


FIGURES = {
    "success.png": success,
    "clock_scaling.png": clock_scaling,
    "validation_loss.png": validation_loss,
}
