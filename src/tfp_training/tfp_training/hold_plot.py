"""Measured against requested holds, from the results of `tfp evaluate`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tfp_core.atomic import replacing
from tfp_core.config import TaskConfig
from tfp_core.errors import TfpError
from tfp_core.paths import expand_home

_MARKERS = "os^D"


def check_plot(path: Path, config: TaskConfig) -> Path:
    """Refuse before the trials what would fail after them."""
    if not config.hold_goals:
        raise TfpError(f"--plot is for a task whose hold is a goal, and '{config.name}' has none.")
    path = expand_home(path)
    if path.suffix.lower() != ".png" or path.is_dir() or not path.parent.is_dir():
        raise TfpError(f"{path}: give --plot a file that ends in .png, in a folder that exists.")
    return path


def plot_holds(results: Sequence[Mapping[str, Any]], tolerance_s: float, path: Path) -> None:
    """The lengths on the left and their errors on the right, with a colour for each condition."""
    from matplotlib.figure import Figure  # slow to import

    figure = Figure(figsize=(9, 4), layout="constrained")
    lengths, errors = figure.subplots(1, 2)
    for index, result in enumerate(results):
        names = result["requested_s"]
        asked_s = np.array([s for name in names for s in result["requested_s"][name]])
        took_s = np.array([s for name in names for s in result["quantities_s"][name]], float)
        label = result["schedule"] + f", {result['shift']}" * (result["shift"] != "none")
        if unmeasured := int(np.isnan(took_s).sum()):
            label += f" ({unmeasured} unfinished)"
        style: dict[str, Any] = {"s": 14, "alpha": 0.75, "marker": _MARKERS[index % len(_MARKERS)]}
        lengths.scatter(asked_s, took_s, label=label, **style)
        errors.scatter(asked_s, took_s - asked_s, **style)
    ends_s = lengths.get_xlim()
    lengths.plot(ends_s, ends_s, color="grey", linewidth=0.8, zorder=0)
    errors.axhspan(-tolerance_s, tolerance_s, color="0.92", zorder=0)
    errors.axhline(0, color="grey", linewidth=0.8, zorder=0)
    lengths.set(xlabel="Requested, s", ylabel="Measured, s", xlim=ends_s)
    errors.set(xlabel="Requested, s", ylabel="Measured less requested, s", xlim=ends_s)
    errors.set_title(f"Shaded: within ±{tolerance_s:g} s", fontsize="medium")
    lengths.legend(frameon=False, loc="upper left")
    with replacing(path) as scratch:
        figure.savefig(scratch, format="png", dpi=110)
