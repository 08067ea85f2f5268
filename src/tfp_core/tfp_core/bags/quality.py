"""Whether a take is worth training on, and if not, why."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from tfp_core.bags import pairing
from tfp_core.bags.annotations import (
    DISCARDED,
    Annotations,
    Trim,
    current_outcome,
    try_annotations,
)
from tfp_core.bags.asked import goal_problem, take_goal, task_holds
from tfp_core.bags.holds import Holds, Motion, measure_holds
from tfp_core.bags.labels import Labels, read_labels
from tfp_core.bags.pictures import Viewer, camera_problems
from tfp_core.bags.reader import Bag
from tfp_core.bags.robots import guess_robot
from tfp_core.bags.storage import TopicInfo
from tfp_core.bags.streams import Streams, guess_streams, resolve_streams
from tfp_core.bags.take import Kind, TakeInfo
from tfp_core.bags.tracks import Track, Tracks, read_tracks
from tfp_core.bags.travel import reach
from tfp_core.bags.trimming import trim_tracks
from tfp_core.config import ObservationConfig, TaskConfig
from tfp_core.errors import TfpError
from tfp_core.sensing.stamps import to_s

GAP_NOTED_S = 0.25  # and three times the stream's usual period
GAP_REDO_S = 0.5
FROZEN_REDO_S = 0.5
LOST_REDO_FRACTION = 0.05

# Shares of the joints' reach. A simulator's camera stands still while the arm is out of its view.
_VISIBLE_MOTION, _VISIBLE_IN_SIMULATION = 0.1, 0.5


@dataclass
class StreamReport:
    topic: str
    role: str  # "camera", "state" or "action"
    rate_hz: float | None  # usable messages over the time that their stamps span
    longest_gap_s: float  # also before its first message and after its last
    skew_s: float | None = None  # the oldest partner that it gave a reference frame
    clock_offset_s: float | None = None
    frozen_s: float = 0.0
    lost: int = 0
    refused: dict[str, int] = field(default_factory=dict)
    size: tuple[int, int] | None = None
    joints: tuple[str, ...] = ()
    bits: int | None = None  # the depth that a 16-bit camera seems to have, if that is less


@dataclass
class TakeReport:
    """`problems` is everything worth knowing; `reasons` are those that spoil the take."""

    path: Path
    topics: dict[str, TopicInfo]
    take: TakeInfo | None
    outcome: str = "unknown"
    complete: bool = True
    duration_s: float | None = None
    streams: list[StreamReport] = field(default_factory=list)
    holds: Holds = field(default_factory=Holds)
    problems: list[str] = field(default_factory=list)
    reasons: list[str] = field(default_factory=list)
    advice: list[str] = field(default_factory=list)  # the problems of its labels and pictures
    camera_lags_s: dict[str, float] = field(default_factory=dict)  # by name, as this take suggests
    discarded: bool = False  # in review; that is among the `reasons` too
    operator_s: float | None = None  # of a correction, the time that is learnt from
    goal: dict[str, float] = field(default_factory=dict)  # as annotated
    targets_s: tuple[float, ...] = ()  # the holds that it was asked for; NaN for a missing goal

    @property
    def kind(self) -> Kind:
        return self.take.kind if self.take else "demonstration"

    @property
    def redo(self) -> bool:
        return bool(self.reasons)

    @property
    def verdict(self) -> str:
        """One of discarded, redo, check, ok, and readable for a bag without cameras or joints."""
        if self.redo:
            return "discarded" if self.discarded else "redo"
        if self.problems:
            return "check"
        return "ok" if {"camera", "state"} <= {s.role for s in self.streams} else "readable"

    @property
    def holds_s(self) -> tuple[float, ...]:
        return self.holds.durations_s

    def note(self, text: str, redo: bool = False) -> None:
        text = text.removeprefix(f"{self.path}: ")
        if text not in self.problems:
            self.problems.append(text)
        if redo and text not in self.reasons:
            self.reasons.append(text)

    def advise(self, text: str, redo: bool = False) -> None:
        self.advice.append(text)
        self.note(text, redo)


def _is_collected(take: TakeInfo | None) -> bool:
    """`tfp collect` draws each frame at its stamp, so its cameras can neither freeze nor lag.

    They may seem to, where the arm leaves the view or an object moves before it does.
    """
    return take is not None and (take.origin, take.source) == ("simulated", "scripted")


def _frozen_s(camera: Track, states: list[Track], take: TakeInfo | None) -> float:
    """The longest run of identical pictures. One rendered or from video may repeat at rest."""
    real = take is not None and take.origin == "real" and take.source != "imported"
    share = _VISIBLE_IN_SIMULATION if take and take.origin == "simulated" else _VISIBLE_MOTION
    visible = share * max((reach(state.values) for state in states if len(state)), default=0)
    changes = np.flatnonzero(np.diff(camera.values[:, 0], prepend=-1, append=-1))
    longest_s = 0.0
    for first, stop in zip(changes[:-1].tolist(), changes[1:].tolist(), strict=True):
        span = camera.stamps_ns[[first, stop - 1]]
        if (seconds := to_s(int(span[1] - span[0]))) > longest_s:
            poses = [s.values[slice(*np.searchsorted(s.stamps_ns, span))] for s in states]
            if real or any(len(p) and np.ptp(p, axis=0).max() > visible for p in poses):
                longest_s = seconds
    return longest_s


def _judge_stream(
    report: TakeReport, track: Track, role: str, peers: list[Track], may_pause: bool
) -> StreamReport:
    # The middle start and end, so that one stream's stale or stray message blames no other.
    starts, ends = (sorted(int(peer.stamps_ns[end]) for peer in peers) for end in (0, -1))
    first_ns, last_ns = int(track.stamps_ns[0]), int(track.stamps_ns[-1])
    start_ns = min(first_ns, starts[len(starts) // 2])
    end_ns = max(last_ns, ends[len(ends) // 2] if len(ends) > 2 else ends[-1])
    stamps = np.concatenate([[start_ns], track.stamps_ns, [end_ns]])
    gaps_ns = np.diff(stamps)
    rate_hz = (len(track) - 1) / to_s(last_ns - first_ns) if len(track) > 1 else None
    for at in () if may_pause else (0, 1 + int(gaps_ns[1:].argmax())):
        gap_s, at_s = to_s(int(gaps_ns[at])), to_s(int(stamps[at]) - start_ns)
        # Other recorders do not wait for every topic, and the episode then just starts later.
        is_spoilt = gap_s > GAP_REDO_S and (at > 0 or report.take is not None)
        if gap_s > max(GAP_NOTED_S, 3 * to_s(track.period_ns)):
            report.note(f"{track.topic}: a gap of {gap_s:.2f} s at {at_s:.1f} s", is_spoilt)
    if track.refused.total() > LOST_REDO_FRACTION * len(track):
        report.note(f"{track.topic}: many of its stamps are unusable", redo=True)
    longest_s = to_s(int(gaps_ns.max()))
    return StreamReport(
        track.topic, role, rate_hz, longest_s, refused=dict(track.refused), joints=track.names
    )


def _judge_streams(report: TakeReport, tracks: Tracks, labels: Labels | None) -> None:
    offsets_s = pairing.clock_offsets_s(tracks.everything)
    off = {t for t, offset in offsets_s.items() if abs(offset) > pairing.CLOCK_OFFSET_LIMIT_S}
    in_step = [track for track in tracks.everything if len(track) and track.topic not in off]
    # Commands may come only on a change. In our own takes, motion without them can be redone.
    problems = labels.problems if labels and report.take else ()
    unlabelled = {name for p in problems if p.kind == "coverage" for name in p.joints}
    # A trajectory may reach beyond the recording's end, which leaves no gap in the others.
    end_ns = max((int(t.stamps_ns[-1]) for t in tracks.observed if len(t)), default=2**62)
    clocks = [t for t in in_step if to_s(int(t.stamps_ns[-1]) - end_ns) < GAP_NOTED_S]
    roles = {"camera": [*tracks.cameras.values()], "state": tracks.states, "action": tracks.actions}
    for role, track in [(role, t) for role, group in roles.items() for t in group if len(t)]:
        may_pause = role == "action" and unlabelled.isdisjoint(track.names)
        peers = [track] if track.topic in off else clocks or in_step
        stream = _judge_stream(report, track, role, peers, may_pause)
        report.streams.append(stream)
        stream.clock_offset_s = offsets_s.get(track.topic)
        if track.topic in off:
            report.note(pairing.describe_offset(track.topic, offsets_s[track.topic]), redo=True)
        if role == "camera" and not _is_collected(report.take):
            stream.frozen_s = _frozen_s(track, tracks.states, report.take)
            if stream.frozen_s >= FROZEN_REDO_S:
                text = f"{track.topic}: the picture is frozen for {stream.frozen_s:.1f} s"
                report.note(text, redo=True)
    if report.streams:
        first = next(track for track in tracks.everything if len(track))
        report.duration_s = to_s(int(first.stamps_ns[-1] - first.stamps_ns[0]))


def _judge_pairing(report: TakeReport, tracks: Tracks, rules: ObservationConfig) -> None:
    paired = pairing.pair_tracks(tracks, rules.max_skew_s)
    if paired.ended:
        report.note(paired.ended, redo=True)
    for text in paired.warnings:
        report.note(text, paired.unpaired.total() > LOST_REDO_FRACTION * len(paired.stamps_ns))
    for stream, track, rows in zip(report.streams, tracks.observed, paired.rows.T, strict=False):
        stream.skew_s = to_s(int((paired.stamps_ns - track.stamps_ns[rows]).max()))
    reference, needed_hz = report.streams[0], 1 / rules.query_period_s
    if reference.rate_hz and reference.rate_hz < 0.85 * needed_hz:
        report.note(
            f"{reference.topic}: runs at {reference.rate_hz:.1f} Hz, "
            f"below the {needed_hz:g} Hz at which a policy queries"
        )


def _judge_losses(report: TakeReport, bag: Bag, streams: Streams) -> None:
    for topic, lost in (bag.take.lost if bag.take else {}).items():
        name = bag.find(topic) or topic
        kept = bag.topics[name].count if name in bag.topics else 0
        if lost:
            serious = name in streams.topics and lost > LOST_REDO_FRACTION * (kept + lost)
            report.note(f"{name}: the recorder lost {lost} of {kept + lost} messages", serious)
        for stream in report.streams:
            if stream.topic == name:
                stream.lost = lost


def _find_streams(report: TakeReport, bag: Bag, config: TaskConfig | None) -> Streams:
    if config is not None:
        try:
            return resolve_streams(bag, config)
        except TfpError as error:
            report.note(str(error), redo=True)
    streams = guess_streams(bag)
    if bag.take and config is None:
        roles = bag.take.roles
        for topic in (*roles.cameras.values(), *roles.states, *roles.actions):
            if bag.find(topic) not in streams.topics:
                report.note(f"/{topic.lstrip('/')}: has no messages", redo=True)
    return streams


def _labels(tracks: Tracks, streams: Streams, take: TakeInfo | None) -> Labels | None:
    joints = streams.joints
    if not joints:
        robot = guess_robot(tracks)
        tracks, joints = robot.tracks, tuple(robot.joints)
    if not tracks.states:
        return None
    takeovers = take.takeovers if take else ()
    return read_labels(tracks, joints, streams.commands.are_positions, takeovers)


def _judge_takeovers(report: TakeReport, labels: Labels, rules: ObservationConfig) -> None:
    if report.take is None or report.kind != "correction":
        return
    spans = report.take.control_spans(int(labels.stamps_ns[0]), int(labels.stamps_ns[-1]))
    lengths_s = [to_s(span.end_ns - span.start_ns) for span in spans if span.who == "operator"]
    report.operator_s = sum(lengths_s)
    if max(lengths_s, default=0) < rules.query_period_s:
        report.note("no take-over lasts for a query period, so it teaches nothing", redo=True)


def judge_recording(
    report: TakeReport,
    bag: Bag,
    streams: Streams,
    tracks: Tracks,
    viewer: Viewer,
    rules: ObservationConfig,
) -> Labels | None:
    """Note what the recorded messages show. Returns the labels, if there are any."""
    labels, refusal = None, ""
    try:
        pairing.require_usable(tracks, streams)
        labels = _labels(tracks, streams, report.take)
    except TfpError as error:
        refusal = str(error)
    _judge_streams(report, tracks, labels)
    _judge_losses(report, bag, streams)
    cameras = {topic: viewer.seen[name] for name, topic in streams.cameras.items()}
    for stream in report.streams:
        if (seen := cameras.get(stream.topic)) and seen.sizes:
            stream.size, stream.bits = seen.sizes[0], seen.bits
            if len(seen.sizes) > 1:
                report.note(f"{stream.topic}: its pictures change size", redo=True)
    for text in pairing.stream_warnings(tracks):
        report.note(text)
    if refusal:
        report.note(refusal, redo=True)
        return None
    try:
        if tracks.cameras and tracks.states:
            _judge_pairing(report, tracks, rules)
    except TfpError as error:
        report.note(str(error), redo=True)
    if labels:
        _judge_takeovers(report, labels, rules)
    for problem in labels.problems if labels else ():
        report.advise(problem.text, problem.serious)
    may_lag = not _is_collected(report.take)
    problems, report.camera_lags_s = camera_problems(tracks, streams, viewer, may_lag)
    for text in problems:
        report.advise(text)
    return labels


def judge_holds(
    report: TakeReport,
    annotations: Annotations | None,
    motion: Motion | None,
    config: TaskConfig | None,
) -> None:
    """Measure the take's holds, and note those that are not the task's."""
    take = report.take
    targets_s, tolerance_s = task_holds(take, config, annotations)
    report.targets_s = targets_s
    report.goal = take_goal(take, annotations, config)
    if problem := goal_problem(report.goal, take, config):
        report.note(problem, redo=True)
    report.holds = measure_holds(take, annotations, motion, len(targets_s))
    trim = annotations.trim if annotations else None
    if targets_s and motion is not None and not report.holds.source:
        # A trimmed take may have lost its hold, and would then teach a policy not to wait.
        report.note("no hold was found in its motion; mark one with `tfp annotate`", bool(trim))
    if trim and annotations and not all(trim.keeps(mark.stamp_ns) for mark in annotations.events):
        report.note("the trim cuts off a mark, so a hold is not whole", redo=True)
    # A policy that stalled leaves pauses which an estimate takes for the hold.
    spoils = report.kind == "demonstration" or (report.kind == "correction" and report.holds.exact)
    for text in report.holds.misses(targets_s, tolerance_s):
        report.note(text, spoils)


def assess_messages(
    path: str | Path, config: TaskConfig | None, trim: Trim | None
) -> tuple[TakeReport, Tracks, Motion | None]:
    """The slow half of `assess_take`. Also gives the untrimmed tracks, and the trimmed labels."""
    with Bag(path) as bag:
        report = TakeReport(bag.path, bag.topics, bag.take)
        streams = _find_streams(report, bag, config)
        viewer, rules = Viewer(streams), config.observation if config else ObservationConfig()
        tracks = read_tracks(bag, streams, viewer.glance)
        try:
            kept = trim_tracks(tracks, trim)
        except TfpError as error:
            kept = tracks
            report.note(str(error), redo=True)
        labels = judge_recording(report, bag, streams, kept, viewer, rules)
        if not bag.complete:
            for _ in bag.messages():  # corrects the counts of the other topics too
                pass
        report.complete = bag.complete
        report.problems[:0] = bag.problems
        report.reasons[:0] = bag.damage
    if not any(info.count for info in report.topics.values()):
        report.note("it holds no messages")
    return report, tracks, (labels.stamps_ns, labels.positions) if labels else None


def judge_annotated(
    report: TakeReport,
    annotations: Annotations,
    refusal: str,
    motion: Motion | None,
    config: TaskConfig | None,
) -> None:
    """The quick half of `assess_take`: all that an edit other than a trim can change."""
    take = report.take
    report.outcome = current_outcome(take.outcome if take else "unknown", annotations)
    if refusal:  # of its annotations, which keeps it out of training too
        report.outcome = "unknown"
        report.note(refusal, redo=True)
    if annotations.discarded:
        report.discarded = True
        report.note(DISCARDED, redo=True)
    if report.outcome == "failure":
        cause = f": {take.reason}" if take and take.reason and take.outcome == "failure" else ""
        report.note(f"it is marked as a failure{cause}", report.kind != "rollout")
    if take and take.time_source == "frame_index":
        report.note("its stamps come from frame numbers, not from a clock")
    judge_holds(report, annotations, motion, config)


def assess_take(path: str | Path, config: TaskConfig | None = None) -> TakeReport:
    """Read the whole bag and judge it, by `config` or else by what the take says of itself.

    Raises `TfpError` only if the bag cannot be read at all.
    """
    annotations, refusal = try_annotations(Path(path))
    report, _, motion = assess_messages(path, config, annotations.trim)
    judge_annotated(report, annotations, refusal, motion, config)
    return report
