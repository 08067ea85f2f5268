"""The paper's readouts: time since an event, and a vanished target's velocity."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tfp_core.errors import TfpError, suggest
from tfp_sim.scenes.interception import HOLD_S, VANISHES_S
from tfp_training.probe.ridge import Ridge
from tfp_training.probe.traces import Floats, Trace

QUERIES_PER_EPISODE = 4
MIN_EPISODES = 10

Source = Callable[[Trace], Floats]

_TIME_SOURCES: dict[str, Source] = {
    "episode clock": lambda trace: trace.times_s[:, None],
    "observation": lambda trace: trace.features,
    "memory": lambda trace: trace.memory,
    "memory and observation": lambda trace: np.hstack([trace.memory, trace.features]),
    "memory and episode clock": lambda trace: np.column_stack([trace.memory, trace.times_s]),
}


@dataclass(frozen=True)
class Span:
    """Time is counted `since` one event, at queries `after` one and `until` another, or the end."""

    since: str
    after: str
    until: str | None = None

    def queries(self, trace: Trace) -> NDArray[np.intp]:
        """Their indices. There are none if the episode lacks one of the events."""
        if not {self.since, self.after, self.until or self.since} <= trace.events.keys():
            return np.zeros(0, np.intp)
        end_s = np.inf if self.until is None else trace.events[self.until]
        return np.flatnonzero((trace.times_s >= trace.events[self.after]) & (trace.times_s < end_s))

    def elapsed_s(self, trace: Trace) -> Floats:
        return trace.times_s - trace.events[self.since]


@dataclass(frozen=True)
class Findings:
    """Errors on the held-out episodes, by source and then by figure."""

    figures: dict[str, dict[str, float]]
    fitted: int
    held_out: Sequence[Trace]
    readout: Ridge  # from the memory alone
    episode_errors: Floats  # of that readout, for each held-out episode


def read_time(traces: Sequence[Trace], span: Span, seed: int = 0) -> Findings:
    """Fit on four fifths of the episodes, with four queries from each and a penalty of 1."""
    known = {name for trace in traces for name in trace.events}
    for name in filter(None, (span.since, span.after, span.until)):
        if name not in known:
            raise TfpError(f"No episode has an event '{name}'. {suggest(name, known)}")
    usable = [trace for trace in traces if len(span.queries(trace))]
    if len(usable) < MIN_EPISODES:
        raise TfpError(
            f"Only {len(usable)} episodes have a query after '{span.after}' and before "
            f"'{span.until or 'the end'}'. A probe needs {MIN_EPISODES}."
        )
    rng, fitted = np.random.default_rng(seed), round(0.8 * len(usable))
    picks = [np.resize(rng.permutation(span.queries(t)), QUERIES_PER_EPISODE) for t in usable]

    def rows(source: Source) -> list[Floats]:
        values = np.concatenate([source(t)[pick] for t, pick in zip(usable, picks, strict=True)])
        return np.split(values, [fitted * QUERIES_PER_EPISODE])

    known_s, wanted_s = rows(span.elapsed_s)
    readouts, misses_s = {}, {}
    for name, source in _TIME_SOURCES.items():
        fitting, testing = rows(source)
        readouts[name] = Ridge.fit(fitting, known_s)
        misses_s[name] = np.abs(readouts[name](testing) - wanted_s)
    figures = {name: {"time_mae_s": float(miss.mean())} for name, miss in misses_s.items()}
    by_episode = misses_s["memory"].reshape(-1, QUERIES_PER_EPISODE).mean(1)
    return Findings(figures, fitted, usable[fitted:], readouts["memory"], by_episode)


def _at(trace: Trace, time_s: float) -> int:
    """The last query at or before a time."""
    return int(np.searchsorted(trace.times_s, time_s + 1e-6)) - 1


_MOTION_SOURCES: dict[str, Source] = {
    "last frame with the target": lambda trace: trace.features[_at(trace, VANISHES_S - 0.01)],
    "observation": lambda trace: trace.features[_at(trace, HOLD_S)],
    "memory": lambda trace: trace.memory[_at(trace, HOLD_S)],
}


def read_motion(traces: Sequence[Trace]) -> Findings:
    """At 0.6 s, before the arm moves. Fit on 70%, which alone choose the penalty."""
    fitted = round(0.7 * len(traces))
    known, wanted = np.split(np.array([trace.velocity_m_s for trace in traces], float), [fitted])
    figures, readouts, misses = {}, {}, {}
    for name, source in _MOTION_SOURCES.items():
        fitting, testing = np.split(np.stack([source(trace) for trace in traces]), [fitted])
        readouts[name] = velocity = Ridge.cross_validated(fitting, known)
        misses[name] = np.abs(velocity(testing) - wanted)
        figures[name] = {
            "velocity_mae_m_s": float(misses[name].mean()),
            "speed_mae_m_s": Ridge.cross_validated(fitting, abs(known)).error(testing, abs(wanted)),
            "direction_accuracy": float(np.mean(velocity(testing) * wanted > 0)),
        }
    return Findings(figures, fitted, traces[fitted:], readouts["memory"], misses["memory"])
