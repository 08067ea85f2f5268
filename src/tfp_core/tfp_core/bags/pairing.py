"""From a bag's tracks to observations and actions, by the rules that the live node follows."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
from numpy.typing import NDArray

from tfp_core.bags.coverage import Series, standing
from tfp_core.bags.streams import Streams
from tfp_core.bags.tracks import Track, Tracks
from tfp_core.errors import TfpError
from tfp_core.sensing.align import latest_at_or_before
from tfp_core.sensing.joints import gather_joints
from tfp_core.sensing.stamps import SILENCE_LIMIT_S, to_ns, to_s

CLOCK_OFFSET_LIMIT_S = 0.2  # a camera's honest latency stays below this

_SILENCE_NS = to_ns(SILENCE_LIMIT_S)
_FALSE_START_NS = to_ns(0.5)
_SAME_START_NS = to_ns(0.05)
_STEP_NS = to_ns(0.001)
_ONE_CLOCK = "Stamp every stream from one clock (check use_sim_time and the drivers' time source)."


@dataclass(frozen=True)
class Pairing:
    """N observations: their stamps, and the row of each of `Tracks.observed` that they use."""

    stamps_ns: NDArray[np.int64]  # (N,)
    rows: NDArray[np.int64]  # (N, tracks)
    unpaired: Counter[str]  # reference frames left out, by the topic that had no partner
    ended: str  # why the episode stops before the bag does, or empty
    warnings: list[str]


def clock_offsets_s(tracks: Sequence[Track]) -> dict[str, float]:
    """By topic, how far its stamps run ahead of those of the others that arrived with them."""
    usable = [track for track in tracks if len(track)]
    if not usable:
        return {}
    base = max(usable, key=len)
    order = np.argsort(base.log_times_ns, kind="stable")
    base_logs, base_leads = base.log_times_ns[order], (base.stamps_ns - base.log_times_ns)[order]
    offsets, leads = {}, {}
    for track in usable:
        # Compared at equal log times, because a simulation's stamps drift against a wall clock.
        during = (track.log_times_ns >= base_logs[0]) & (track.log_times_ns <= base_logs[-1])
        if during.any():
            lead = (track.stamps_ns - track.log_times_ns)[during]
            nearest = np.searchsorted(base_logs, track.log_times_ns[during])
            offsets[track.topic] = to_s(int(np.median(lead - base_leads[nearest])))
            leads[track.topic] = abs(int(lead[0]))

    def rank(topic: str) -> tuple[int, int]:
        """The majority is right; of equals, the one nearest the recorder's own clock."""
        near = sum(abs(o - offsets[topic]) <= CLOCK_OFFSET_LIMIT_S / 2 for o in offsets.values())
        return -near, leads[topic]

    centre = offsets[min(offsets, key=rank)]
    stated = {track.topic: track.stated_offset_s for track in usable}
    # A stream that is stamped late may also arrive late, so a stated offset explains up to itself.
    return {
        topic: float(np.median([0, offset - centre, offset - centre + stated[topic]]))
        for topic, offset in offsets.items()
    }


def describe_offset(topic: str, offset_s: float) -> str:
    side = "ahead of" if offset_s > 0 else "behind"
    return f"{topic}: its stamps are {abs(offset_s):,.2f} s {side} the other streams'"


def stream_warnings(tracks: Tracks) -> list[str]:
    """Messages that were left out, by topic and cause, and what was assumed of commands."""
    found = [
        f"{topic}: {count} left out because {cause.rstrip('.')}"
        for topic, (count, cause) in tracks.undecodable.items()
    ]
    for track in tracks.everything:
        if track.refused:
            causes = ", ".join(f"{count} {cause}" for cause, count in sorted(track.refused.items()))
            found.append(f"{track.topic}: stamps refused: {causes}")
    return list(dict.fromkeys([*found, *tracks.assumptions]))


def require_usable(tracks: Tracks, streams: Streams) -> None:
    """Refuse streams that cannot make an episode. The caller puts the bag's path in front."""
    for topic in streams.topics:
        own = [track for track in tracks.everything if track.topic == topic]
        if not own:
            _, cause = tracks.undecodable.get(topic, (0, "none of its messages can be read."))
            raise TfpError(f"{topic}: cannot be used: {cause}")
        for track in own:
            if not len(track) or (len(track) == 1 and track.refused["repeated"] > 1):
                cause = "never advance" if len(track) else "are all zero"
                raise TfpError(
                    f"{topic}: has no usable stamps: they {cause}. Its publisher must set "
                    "header.stamp to the time of capture; arrival times are never used instead."
                )
    for topic, offset_s in clock_offsets_s(tracks.everything).items():
        if abs(offset_s) > SILENCE_LIMIT_S:
            raise TfpError(f"{describe_offset(topic, offset_s)}: a different clock. {_ONE_CLOCK}")


def _never_pairs(reference: Track, other: Track, max_skew_s: float) -> TfpError:
    ahead_ns = int(other.stamps_ns[0] - reference.stamps_ns[-1])
    behind_ns = int(reference.stamps_ns[0] - other.stamps_ns[-1])
    if max(ahead_ns, behind_ns) > 0:
        offset = describe_offset(
            other.topic, to_s(int(other.stamps_ns[0] - reference.stamps_ns[0]))
        )
        return TfpError(f"{offset}: a different clock. {_ONE_CLOCK}")
    return TfpError(
        f"{other.topic}: never has a message within {max_skew_s} s before a frame of "
        f"{reference.topic}. Publish it faster, or raise observation.max_skew_s."
    )


def pair_tracks(tracks: Tracks, max_skew_s: float) -> Pairing:
    """Pair each reference frame, and stop at the first silence or rewind."""
    reference, *others = tracks.observed
    partners = [track.stamps_ns.tolist() for track in others]
    skew_ns, paired, missed = to_ns(max_skew_s), [], []
    for row, stamp in enumerate(reference.stamps_ns.tolist()):
        found = [latest_at_or_before(stamps, stamp, skew_ns) for stamps in partners]
        if None in found:
            missed.append((stamp, found.index(None)))
        else:
            paired.append([row, *found])
    if not paired:
        culprit = Counter(index for _, index in missed).most_common(1)[0][0]
        raise _never_pairs(reference, others[culprit], max_skew_s)
    rows = np.array(paired, np.int64)
    stamps = reference.stamps_ns[rows[:, 0]]

    start, warnings = 0, []
    for stop in [*(np.flatnonzero(np.diff(stamps) > _SILENCE_NS) + 1).tolist(), len(stamps)]:
        if stop == len(stamps) or stamps[stop - 1] - stamps[start] >= _FALSE_START_NS:
            break
        start = stop  # stale frames, or ones from before the clock was set
    if start:
        warnings.append(f"{reference.topic}: {start} left out that come long before the rest")
    first_ns, last_ns = int(stamps[start]), int(stamps[stop - 1])

    after = Counter(others[index].topic for stamp, index in missed if stamp > last_ns)
    ending = f"the episode ends after {to_s(last_ns - first_ns):.2f} s"
    rewound = [t for t in tracks.observed if t.rewound and t.stamps_ns[-1] - last_ns <= _SILENCE_NS]
    bag_end_ns = max(int(track.stamps_ns[-1]) for track in tracks.observed)
    ended = ""
    if rewound and stop == len(stamps):
        ended = f"{rewound[0].topic}: its stamps start over (a rewind), so {ending}"
    elif stop < len(stamps) or bag_end_ns - last_ns > _SILENCE_NS:
        topic = after.most_common(1)[0][0] if after.total() > 1 else reference.topic
        ended = f"{topic}: has a gap of over {SILENCE_LIMIT_S:g} s, so {ending}"
    unpaired = Counter(others[index].topic for stamp, index in missed if first_ns < stamp < last_ns)
    warnings += [
        f"{topic}: over {max_skew_s:g} s old for {count} frames, which are left out"
        for topic, count in unpaired.items()
    ]
    return Pairing(stamps[start:stop], rows[start:stop], unpaired, ended, warnings)


def joint_columns(joints: Sequence[str], tracks: Sequence[Track]) -> NDArray[np.int64]:
    """Where each of `joints` is among the tracks' columns laid side by side."""
    numbered, start = {}, 0
    for track in tracks:
        label = track.topic if track.topic not in numbered else f"{track.topic} ({track.names[0]})"
        columns = range(start, start + len(track.names))
        numbered[label] = SimpleNamespace(name=track.names, position=columns)
        start = columns.stop
    return gather_joints(joints, numbered).astype(np.int64)


def command_samples(
    actions: Sequence[Track], joints: Sequence[str]
) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """Stamps (M,) and commands (M, J) of all topics, with NaN where a joint is given none."""
    stamps = np.unique(np.concatenate([np.empty(0, np.int64), *(t.stamps_ns for t in actions)]))
    commands = np.full((len(stamps), len(joints)), np.nan)
    commanded = [name for name in joints if any(name in track.names for track in actions)]
    joint_columns(commanded, actions)  # refuses a joint that two topics command
    for track in actions:
        own = track.renamed({name: name for name in joints})
        rows, columns = np.searchsorted(stamps, own.stamps_ns), [*map(joints.index, own.names)]
        commands[rows[:, None], columns] = own.values
    return stamps, commands


def _state_series(states: Sequence[Track], joints: Sequence[str]) -> list[Series]:
    every = [(track.stamps_ns, column) for track in states for column in track.values.T]
    return [every[column] for column in joint_columns(joints, states)]


def _command_series(tracks: Tracks, joints: Sequence[str]) -> list[Series]:
    """Each joint keeps its latest command. Until its first, it is to stay where it is."""
    stamps, commands = command_samples(tracks.actions, joints)
    series = []
    for name, column in zip(joints, commands.T, strict=True):
        given = np.isfinite(column)
        own, values = standing(stamps[given], column[given])
        if not len(own) or own[0] - stamps[0] > _SAME_START_NS:
            [(measured_ns, measured)] = _state_series(tracks.states, [name])
            rest = np.interp(0, measured_ns - stamps[0], measured)
            until_ns = own[:1] - _STEP_NS
            own, values = (
                np.r_[stamps[0], until_ns, own],
                np.r_[[rest] * (1 + len(until_ns)), values],
            )
        series.append((own, values))
    return series


def action_samples(
    tracks: Tracks, joints: Sequence[str]
) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """Stamps (M,) and positions (M, J): the commands, or without any, where the joints went."""
    series = (
        _command_series(tracks, joints) if tracks.actions else _state_series(tracks.states, joints)
    )
    stamps = np.unique(np.concatenate([own for own, _ in series]))
    positions = [np.interp(stamps - stamps[0], own - stamps[0], values) for own, values in series]
    return stamps, np.stack(positions, axis=1)
