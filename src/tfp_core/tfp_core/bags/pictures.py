"""What a camera's pictures say about the camera: its bit depth, and whether it is on time."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from tfp_core.bags.following import resample
from tfp_core.bags.pairing import CLOCK_OFFSET_LIMIT_S, clock_offsets_s, describe_offset
from tfp_core.bags.streams import Streams
from tfp_core.bags.tracks import Track, Tracks
from tfp_core.sensing.images import brightest_wide_sample, image_samples, to_rgb
from tfp_core.sensing.stamps import to_ns

WATCHED_FRAMES = 600  # from a take's start

_GLANCE_EVERY = 25  # frames after those; the verdict must come while the operator waits
_THUMBNAIL = (32, 24)
_AHEAD_S = 0.06  # a picture takes longer to arrive than a joint state, so it is never this early
_SPAN_NS = to_ns(0.15)  # over which motion is measured
_LAGS_S = np.arange(-50, 51) * 0.02
_ORDINARY_LAG_S = 0.11  # exposure and transfer, in a camera that stamps on arrival
_FEWEST_SPANS = 40
_WORST_MISFIT, _CLEARLY_BETTER = 0.5, 0.2  # shares of the variance of the pictures' change
_FEWEST_TAKES, _SAME_LAG_S = 3, 0.05


@dataclass
class Seen:
    """Of one camera's decodable frames."""

    count: int = 0
    sizes: list[tuple[int, int]] = field(default_factory=list)  # each width and height, once
    brightest: int = 0  # of its 16-bit samples
    thumbnails: list[NDArray[np.uint8]] = field(default_factory=list)

    @property
    def bits(self) -> int | None:
        """The depth that its 16-bit samples seem to have, if that is less."""
        return next((bits for bits in (8, 10, 12, 14) if 0 < self.brightest < 2**bits), None)


class Viewer:
    """Decodes a take's frames as the config says, and remembers a little of each."""

    def __init__(self, streams: Streams) -> None:
        self._bits = {name: camera.bits for name, camera in streams.camera_rules.items()}
        self.seen: dict[str, Seen] = defaultdict(Seen)

    def look(self, camera: str, message: Any) -> NDArray[np.uint8]:
        samples = image_samples(message)
        rgb, seen = to_rgb(*samples, self._bits.get(camera)), self.seen[camera]
        height, width, _ = rgb.shape
        if (width, height) not in seen.sizes:
            seen.sizes.append((width, height))
        if seen.count < WATCHED_FRAMES:
            seen.brightest = max(seen.brightest, brightest_wide_sample(*samples) or 0)
            stride = max(1, width // (4 * _THUMBNAIL[0]))
            small = cv2.resize(rgb[::stride, ::stride], _THUMBNAIL, interpolation=cv2.INTER_AREA)
            seen.thumbnails.append(np.asarray(small, np.uint8))
        seen.count += 1
        return rgb

    def glance(self, camera: str, message: Any) -> None:
        """Like `look`, but in a long take most frames are only counted."""
        seen = self.seen[camera]
        if seen.count < WATCHED_FRAMES or seen.count % _GLANCE_EVERY == 0:
            self.look(camera, message)
        else:
            seen.count += 1


def _misfits(
    stamps_ns: NDArray[np.int64], pictures: NDArray[np.float32], states: Sequence[Track]
) -> NDArray[np.float64] | None:
    """For each lag, the share of the pictures' change that the joints' motion leaves open."""
    from scipy.optimize import nnls  # slow to import, and the recorder seldom needs it

    later = np.searchsorted(stamps_ns, stamps_ns + _SPAN_NS)
    first = np.flatnonzero(later < len(stamps_ns))
    if len(first) < _FEWEST_SPANS:
        return None
    spans_ns = stamps_ns[later[first]] - stamps_ns[first]
    first = first[spans_ns < 1.4 * np.median(spans_ns)]  # across a hole, anything changes more
    later = later[first]
    change = np.sqrt(np.square(pictures[later] - pictures[first]).mean(axis=1), dtype=np.float64)
    if change.std() < 0.2 * change.mean() or not change.any():  # noise, or a steady motion
        return None
    change -= change.mean()
    misfits = []
    for lag_s in _LAGS_S:
        then_ns = stamps_ns - to_ns(lag_s)
        poses = np.hstack([resample(then_ns, track.stamps_ns, track.values) for track in states])
        moves = np.abs(poses[later] - poses[first])
        moves = np.hstack([moves, np.sqrt(moves)])  # a picture's change levels off
        moves = (moves - moves.mean(axis=0)) / (moves.std(axis=0) + 1e-12)
        misfits.append(nnls(moves, change, maxiter=100 * moves.shape[1])[1] ** 2)
    return np.array(misfits) / np.square(change).sum()


def motion_lag(camera: Track, seen: Seen, states: Sequence[Track]) -> tuple[float, bool] | None:
    """How much later than the joints the picture moves, and whether this take alone proves it."""
    rows = camera.indices < len(seen.thumbnails)
    if not rows.any() or not states:
        return None
    blurred = [cv2.GaussianBlur(t.astype(np.float32), (0, 0), 1).ravel() for t in seen.thumbnails]
    misfits = _misfits(
        camera.stamps_ns[rows], np.array(blurred, np.float32)[camera.indices[rows]], states
    )
    if misfits is None or (best := misfits.min()) > _WORST_MISFIT:
        return None
    if misfits.argmin() in (0, len(misfits) - 1):  # no minimum, only a slope
        return None
    ordinary = misfits[np.abs(_LAGS_S) < _ORDINARY_LAG_S].min()
    return round(float(_LAGS_S[misfits.argmin()]), 2), bool(ordinary > best + _CLEARLY_BETTER)


def shared_lag_s(lags_s: Sequence[float]) -> float | None:
    """The lag of a camera whose takes agree on one that is not ordinary."""
    if len(lags_s) < _FEWEST_TAKES:
        return None
    median_s = float(np.median(lags_s))
    agree = np.mean(np.abs(np.subtract(lags_s, median_s)) < _SAME_LAG_S) > 0.75
    return median_s if agree and abs(median_s) > _ORDINARY_LAG_S else None


def _remedy(offset_s: float) -> str:
    return (
        "so frames pair with the joints of another moment. Set the camera's stamp_offset_s to "
        f"{offset_s:.2f}"
    )


def describe_lag(topic: str, lag_s: float, stated_s: float) -> str:
    side = "after" if lag_s > 0 else "before"
    found = f"{topic}: its picture moves {abs(lag_s):.2f} s {side} the joints"
    return f"{found}, {_remedy(stated_s + lag_s)}"


def _depth_problem(seen: Seen, bits: int | None) -> str:
    if bits is None and seen.bits:
        return (
            f"uses only the low {seen.bits} bits of its 16-bit samples, so its pictures are nearly "
            f"black. Set the camera's bits to its bit depth, probably {seen.bits}"
        )
    if bits is not None and seen.brightest >= 2**bits:
        return f"has samples up to {seen.brightest}, which bits: {bits} turns white. Raise it"
    return ""


def camera_problems(
    tracks: Tracks, streams: Streams, viewer: Viewer, may_lag: bool = True
) -> tuple[list[str], dict[str, float]]:
    """Each problem with the key that mends it, and by camera the lags for `shared_lag_s`."""
    states = [track for track in tracks.states if len(track)]
    offsets_s = clock_offsets_s([*tracks.cameras.values(), *states])
    joints_s = max((offsets_s.get(track.topic, np.inf) for track in states), default=np.inf)
    problems, lags_s = [], {}
    for name, camera in tracks.cameras.items():
        rules, seen = streams.camera_rules.get(name), viewer.seen[name]
        if text := _depth_problem(seen, rules.bits if rules else None):
            problems.append(f"{camera.topic}: {text}")
        offset_s = offsets_s.get(camera.topic, 0.0)
        if (ahead_s := offset_s - joints_s) > _AHEAD_S:
            remedy = _remedy(camera.stated_offset_s + ahead_s)
            problems.append(f"{describe_offset(camera.topic, ahead_s)}, {remedy}")
        elif (
            may_lag
            and abs(offset_s) <= CLOCK_OFFSET_LIMIT_S
            and (lag := motion_lag(camera, seen, states))
        ):
            lags_s[name], is_clear = lag
            if is_clear:
                problems.append(describe_lag(camera.topic, lags_s[name], camera.stated_offset_s))
    return problems, lags_s
