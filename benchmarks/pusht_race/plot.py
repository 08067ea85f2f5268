"""The race's one plot."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter

_TICKS_MINUTES = (1, 2, 3, 6, 10, 20, 30, 60)


def plot_race(records: Sequence[dict[str, Any]], path: Path) -> None:
    figure = Figure(figsize=(8, 4.2), layout="constrained")
    axes = figure.subplots()
    for record in records:
        minutes, scores, spreads = np.array(
            [(p["minutes"], p["score"], np.ptp(p["interval_95"]) / 2) for p in record["points"]]
        ).T
        axes.errorbar(minutes, scores, spreads, marker="o", capsize=3, label=record["label"])
    axes.set(xscale="log", ylim=(0, 1), xlabel="Training, minutes of one core", ylabel="Score")
    axes.set_xticks(_TICKS_MINUTES, map(str, _TICKS_MINUTES))
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.spines[["top", "right"]].set_visible(False)
    processors = ", ".join(sorted({record["processor"] for record in records}))
    axes.set_title(f"PushT on {processors}, with 95% intervals", fontsize="medium")
    figure.legend(frameon=False, loc="outside right center")
    figure.savefig(path, dpi=110)
