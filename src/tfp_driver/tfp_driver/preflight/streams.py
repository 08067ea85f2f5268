"""Judges what was heard on each topic: rate, stamps, age, and offsets between streams."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from tfp_core.config import ObservationConfig
from tfp_core.sensing.stamps import FUTURE_TOLERANCE_NS, NS_PER_S, StampGuard, to_s
from tfp_driver.preflight.finding import Finding

_SLOW_SHARE = 0.8
_FIX_A_CAMERA = (
    "Measure its offset with `tfp calibrate RIG --step timing`. If it is on another computer, "
    "synchronise the clocks (chrony or PTP)."
)


@dataclass
class Heard:
    """One topic over a few seconds."""

    topic: str
    camera: str = ""  # Its name, if it is one.
    expected_hz: float | None = None
    stamps_ns: list[int] = field(default_factory=list)
    clock_ns: list[int] = field(default_factory=list)  # At each message's arrival.
    last: bytes = b""
    silence: str = ""  # If nothing came: the likely cause, then the remedy.
    publishers: int = 1
    reliable: bool = True

    @property
    def subject(self) -> str:
        return f"camera '{self.camera}'" if self.camera else self.topic

    @property
    def age_s(self) -> float | None:
        """How old the stamps are on arrival. A low quantile leaves out the listener's own delay."""
        pairs = zip(self.stamps_ns, self.clock_ns, strict=True)
        ages_ns = [clock - stamp for stamp, clock in pairs if stamp > 0]
        return float(np.quantile(ages_ns, 0.2)) / NS_PER_S if ages_ns else None


def check_streams(streams: Sequence[Heard], needs: ObservationConfig) -> Iterator[Finding]:
    joints = next((s for s in streams if not s.camera and s.age_s is not None), None)
    for stream in streams:
        if not stream.stamps_ns:
            cause, _, remedy = stream.silence.partition(". ")
            yield Finding("failure", stream.subject, cause, remedy)
            continue
        problems = [*_check_stamps(stream, needs), *_check_age(stream, joints, needs)]
        if stream.publishers > 1:
            detail = f"{stream.publishers} nodes publish {stream.topic}"
            problems.append(Finding("failure", stream.subject, detail, "Stop all but one."))
        if stream.camera and not stream.reliable:
            detail = "its QoS is best effort, which loses large images"
            problems.append(Finding("warning", stream.subject, detail, "Publish it as reliable."))
        summary = f"{_rate_hz(stream):.1f} Hz, {(stream.age_s or 0) * 1e3:.0f} ms old on arrival"
        yield from problems or [Finding("ok", stream.subject, summary)]


def _good_stamps(stream: Heard) -> tuple[list[int], StampGuard]:
    guard = StampGuard()
    return [stamp for stamp in stream.stamps_ns if guard.admit(stamp)], guard


def _rate_hz(stream: Heard) -> float:
    good, _ = _good_stamps(stream)
    return (len(good) - 1) / to_s(good[-1] - good[0]) if len(good) > 1 else 0.0


def _check_stamps(stream: Heard, needs: ObservationConfig) -> Iterator[Finding]:
    good, guard = _good_stamps(stream)
    if guard.rejected:
        counts = ", ".join(f"{count} {cause}" for cause, count in guard.rejected.items())
        yield Finding(
            "failure" if len(good) < 0.9 * len(stream.stamps_ns) else "warning",
            stream.subject,
            f"of {len(stream.stamps_ns)} stamps, {counts}",
            "Have its driver stamp each message with the time of its capture.",
        )
    if not good:
        return
    rate_hz = _rate_hz(stream)
    query_hz = 1 / needs.query_period_s
    remedy = "Check the CPU load; for a camera also the light (exposure) and the USB bandwidth."
    if rate_hz < _SLOW_SHARE * query_hz:
        detail = f"{rate_hz:.1f} Hz, but the policy is queried at {query_hz:g} Hz"
        yield Finding("failure", stream.subject, detail, remedy)
    elif stream.expected_hz and rate_hz < _SLOW_SHARE * stream.expected_hz:
        detail = f"{rate_hz:.1f} Hz, but the rig asks for {stream.expected_hz:g} Hz"
        yield Finding("warning", stream.subject, detail, remedy)
    elif (gap_s := to_s(int(np.diff(good).max()))) > needs.max_skew_s:
        yield Finding("warning", stream.subject, f"it paused for {gap_s:.2f} s", remedy)


def _check_age(stream: Heard, joints: Heard | None, needs: ObservationConfig) -> Iterator[Finding]:
    age_s = stream.age_s
    limit_s = needs.max_skew_s
    if age_s is None:
        return
    ahead_s = to_s(FUTURE_TOLERANCE_NS)
    if joints is not None and stream is not joints and -ahead_s <= (joints.age_s or 0) <= limit_s:
        offset_s = age_s - (joints.age_s or 0)
        reference = joints.topic
    else:
        offset_s = age_s
        reference = "the clock"
    if -ahead_s / 2 <= offset_s <= limit_s / 2:
        return
    side = "behind" if offset_s > 0 else "ahead of"
    remedy = "Synchronise the clocks (chrony or PTP), and give every node the same use_sim_time."
    yield Finding(
        "warning" if -ahead_s <= offset_s <= limit_s else "failure",
        stream.subject,
        f"its stamps are {abs(offset_s):.2f} s {side} {reference}",
        _FIX_A_CAMERA if stream.camera and abs(offset_s) < 5 else remedy,
    )
