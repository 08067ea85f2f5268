"""One take's charts as plain data, in percent of each chart's width and height."""

from __future__ import annotations

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from tfp_core.runner import Query
from tfp_core.sensing.stamps import NS_PER_S
from tfp_training.replay.take import TakeReplay

_FRAMES = 9
_FRAME_PIXELS = 192
_LINE_POINTS = 400
_CHUNKS = 24
_HEAT_COLUMNS = 600
_MIN_SPAN = 0.02  # so that a joint which stands still does not look wild


@dataclass(frozen=True)
class Axis:
    """Maps values from `low` to `high` onto 0 to 100."""

    low: float
    high: float

    def percent(self, values: ArrayLike) -> Any:
        return np.round(100 * (np.asarray(values, float) - self.low) / (self.high - self.low), 2)

    def ticks(self, most: int = 10) -> list[tuple[float, str]]:
        values = np.round(
            MaxNLocator(most, steps=[1, 2, 5, 10]).tick_values(self.low, self.high), 9
        )
        return [(self.percent(v), f"{v + 0:g}") for v in values if self.low <= v <= self.high]


def line(across: Axis, xs: ArrayLike, up: Axis, ys: ArrayLike) -> str:
    """SVG path data for a 100 x 100 view. Values that are None are left out."""
    points = zip(across.percent(xs), 100 - up.percent(ys), strict=True)
    pairs = [f"{x:g} {y:.1f}" for x, y in points if np.isfinite(y)]
    return "M" + " ".join(pairs) if pairs else ""


def _spread(count: int, most: int) -> NDArray[np.int64]:
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.int64)


def _data_url(image: Image.Image, kind: str) -> str:
    encoded = io.BytesIO()
    image.save(encoded, kind, quality=85)
    return f"data:image/{kind};base64,{base64.b64encode(encoded.getvalue()).decode()}"


def colour_gains(gains: NDArray[np.floating]) -> str:
    """A picture of (rows, columns) write gains, on the fixed scale from 0 to 1."""
    image = Image.fromarray((255 * gains.clip(0, 1)).round().astype(np.uint8))
    image.putpalette(colormaps["viridis"](np.arange(256), bytes=True)[:, :3].tobytes())
    return _data_url(image, "png")


def ordered_gains(queries: Sequence[Query]) -> tuple[NDArray[np.floating], NDArray[np.floating]]:
    """Write gains (channels, queries), fastest channel first, and each row's median τ, if any."""
    gains = np.array([query.write_gains for query in queries]).T
    median_s = np.median([query.time_constants_s for query in queries], axis=0)
    order = np.argsort(median_s if len(median_s) else -np.median(gains, axis=1), kind="stable")
    return gains[order], np.sort(median_s)


class TakeCharts:
    """Charts that share one time axis, in seconds from the take's first frame."""

    def __init__(self, take: TakeReplay) -> None:
        self._take, self._episode = take, take.episode
        self.time = Axis(0, max(take.episode.duration_s, 0.1))
        self._query_s = self._seconds([query.stamp_ns for query in take.queries])

    def _seconds(self, stamps_ns: ArrayLike) -> NDArray[np.float64]:
        return (np.asarray(stamps_ns, np.int64) - self._episode.stamps_ns[0]) / NS_PER_S

    def frames(self) -> dict[str, list[tuple[str, float]]]:
        """By camera: the network's pictures from the middle of equal spans, with their times."""
        times_s = self._seconds(self._episode.stamps_ns)
        middles_s = (np.arange(_FRAMES) + 0.5) / _FRAMES * times_s[-1]
        strips: dict[str, list[tuple[str, float]]] = {name: [] for name in self._episode.images}
        for index in np.searchsorted(times_s, middles_s):
            for name, frames in self._episode.images.items():
                image = Image.fromarray(np.array(frames[index]))
                image.thumbnail((_FRAME_PIXELS, _FRAME_PIXELS))
                strips[name].append((_data_url(image, "jpeg"), times_s[index]))
        return strips

    def waits(self) -> list[dict[str, Any]]:
        bands = []
        for timing in self._take.timings:
            begin_s, move_s = self._seconds([timing.wait.begin_ns, timing.wait.move_ns])
            left, right = self.time.percent([begin_s, move_s])
            start = None if timing.error_s is None else self.time.percent(move_s + timing.error_s)
            place = {"left": left, "width": round(right - left, 2), "start": start}
            bands.append({**place, "duration_s": move_s - begin_s, "timing": timing})
        return bands

    def control(self) -> list[dict[str, Any]]:
        """Who had the arm, as bands."""
        take = self._episode.take
        first_ns, last_ns = self._episode.stamps_ns[[0, -1]].tolist()
        bands = []
        for who, *span_ns in take.control_spans(first_ns, last_ns) if take else ():
            left, right = self.time.percent(self._seconds(span_ns))
            bands.append({"who": who, "left": left, "width": round(right - left, 2)})
        return bands

    def events(self) -> list[tuple[str, float]]:
        """The name and the place of each recorded event."""
        events = self._episode.take.events if self._episode.take else ()
        places = self.time.percent(self._seconds([event.stamp_ns for event in events]))
        return [(e.name, at) for e, at in zip(events, places, strict=True) if 0 <= at <= 100]

    def joint(self, index: int) -> dict[str, Any]:
        """The demonstration, every chunk's first point, and some whole chunks."""
        episode, queries = self._episode, self._take.queries
        shown = _spread(len(episode.actions), _LINE_POINTS)
        demonstrated = episode.actions[shown, index]
        predicted = np.array([query.chunk.positions[:, index] for query in queries])
        low = min(demonstrated.min(), predicted.min())
        high = max(demonstrated.max(), predicted.max())
        margin = max(0.06 * (high - low), (_MIN_SPAN - (high - low)) / 2)
        axis = Axis(float(low - margin), float(high + margin))
        action_s = self._seconds(episode.action_stamps_ns[shown])
        return {
            "ticks": axis.ticks(3),
            "demonstrated": line(self.time, action_s, axis, demonstrated),
            "predicted": line(self.time, self._query_s, axis, predicted[:, 0]),
            "chunks": "".join(
                line(self.time, self._seconds(queries[i].chunk.times_ns), axis, predicted[i])
                for i in _spread(len(queries), _CHUNKS)
            ),
        }

    def intervals(self) -> dict[str, Any]:
        """A stem for each query's Δ."""
        dts_s = [query.dt_s for query in self._take.queries]
        axis = Axis(0, 1.25 * max(dts_s))
        pairs = zip(self._query_s, dts_s, strict=True)
        stems = "".join(line(self.time, [at_s, at_s], axis, [0, dt_s]) for at_s, dt_s in pairs)
        return {"ticks": axis.ticks(3), "stems": stems}

    def gains(self) -> dict[str, Any] | None:
        """The heat map of the paper's Figure 5, or None for a memory without write gains."""
        if not len(self._take.queries[0].write_gains):
            return None
        gains, median_s = ordered_gains(self._take.queries)
        # A query's gain belongs to the interval that ends at its stamp.
        column_s = np.linspace(self.time.low, self.time.high, _HEAT_COLUMNS)
        columns = np.searchsorted(self._query_s, column_s).clip(max=len(self._query_s) - 1)
        rows = _spread(len(median_s), 5).tolist()
        return {
            "image": colour_gains(gains[:, columns]),
            "ticks": [
                (100 - 100 * (r + 0.5) / len(median_s), f"{median_s[r]:.2f} s") for r in rows
            ],
        }
