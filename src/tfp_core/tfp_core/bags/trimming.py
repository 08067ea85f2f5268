"""A take's tracks as they would be had only the part that a trim keeps been recorded."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

import numpy as np

from tfp_core.bags.annotations import Trim
from tfp_core.bags.track import Track
from tfp_core.bags.tracks import Tracks
from tfp_core.errors import TfpError
from tfp_core.sensing.stamps import to_ns

_PARTNER_NS = to_ns(0.25)  # how old a message may be that the first frame is to pair with


def _rows(track: Track, first: int, stop: int) -> Track:
    indices = track.indices[first:stop]
    refused = track.refused
    if len(indices) < len(track):
        passed_over = int(indices[-1] - indices[0]) + 1 - len(indices) if len(indices) else 0
        refused = +Counter({cause: min(count, passed_over) for cause, count in refused.items()})
    return replace(
        track,
        stamps_ns=track.stamps_ns[first:stop],
        log_times_ns=track.log_times_ns[first:stop],
        indices=indices,
        values=track.values[first:stop],
        refused=refused,
        rewound=track.rewound and stop == len(track),
    )


def _bounds(track: Track, trim: Trim) -> tuple[int, int]:
    first = int(np.searchsorted(track.stamps_ns, trim.start_ns or 0))
    if trim.end_ns is None:
        return first, len(track)
    return first, int(np.searchsorted(track.stamps_ns, trim.end_ns, "right"))


def _observed(track: Track, trim: Trim, is_reference: bool) -> Track:
    first, stop = _bounds(track, trim)
    if first == stop and len(track):
        raise TfpError(f"{track.topic}: the trim keeps none of it. Change that with `tfp review`.")
    if first and not is_reference and trim.start_ns not in track.stamps_ns:
        first -= int((trim.start_ns or 0) - track.stamps_ns[first - 1] <= _PARTNER_NS)
    return _rows(track, first, stop)


def _commands(track: Track, trim: Trim) -> Track:
    """A command stands until the next, so those in force at the start are given there again."""
    if not len(track):
        return track
    start_ns = trim.start_ns or 0
    before = int(np.searchsorted(track.stamps_ns, start_ns, "right"))
    _, stop = _bounds(track, trim)
    if not before:
        return _rows(track, 0, stop)
    kept = _rows(track, before - 1, stop)
    shift_ns = np.zeros(len(kept), np.int64)
    shift_ns[0] = start_ns - kept.stamps_ns[0]
    values = kept.values.copy()
    for joint, column in enumerate(track.values[:before].T):
        if len(given := column[np.isfinite(column)]):
            values[0, joint] = given[-1]
    return replace(
        kept,
        stamps_ns=kept.stamps_ns + shift_ns,
        log_times_ns=kept.log_times_ns + shift_ns,
        values=values,
    )


def trim_tracks(tracks: Tracks, trim: Trim | None) -> Tracks:
    """Raises `TfpError` if the trim keeps nothing of a camera or of the joints."""
    if trim is None:
        return tracks
    reference = next(iter(tracks.observed), None)
    return replace(
        tracks,
        cameras={name: _observed(t, trim, t is reference) for name, t in tracks.cameras.items()},
        states=[_observed(track, trim, track is reference) for track in tracks.states],
        actions=[_commands(track, trim) for track in tracks.actions],
    )
