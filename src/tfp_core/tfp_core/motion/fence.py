"""Keeps a command inside a space, by sliding along its edge."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import daqp
import numpy as np
from numpy.typing import NDArray

from tfp_core.motion.limiter import BOUND_EASE_S, Limiter, State
from tfp_core.motion.limits import Limits

Clearance = Callable[[Sequence[float]], float]
Vector = NDArray[np.float64]

# The command keeps this far from the edge, which covers what sampling the way to rest misses.
SKIN = 3e-4
_ROUNDING = 1e-9
_SAMPLE_S = 0.03
_MAX_SAMPLES = 30
# Between two samples a fast tool can dip by more than the skin, so near the edge they are closer.
_NEAR = 10 * SKIN
_FINER = 3
_NUDGE = 1e-6
_NO_SLOPE = 1e-6
_NO_SPEED = 1e-8
_ATTEMPTS = 6
_ATTEMPTS_AT_THE_NEAREST = 3


class _Point(NamedTuple):
    """A pose on the way to rest: after `braking_s`, and `coasting_s` more at the first speed."""

    clearance: float
    pose: list[float]
    braking_s: float
    coasting_s: float = 0.0


class Fence:
    """Admits only states from which a stop stays inside, so braking is always a safe answer.

    In place of any other, it finds the state whose stopping point is nearest to the wanted one.
    That takes from each joint only what leads through the edge. From outside, the way to rest
    may lead no further out than it did.
    """

    def __init__(self, limits: Limits, clearance: Clearance) -> None:
        self._limiter = Limiter(limits)
        self.clearance = clearance
        self._acceleration = limits.acceleration

    def admits(self, state: State, before: State) -> bool:
        """Whether the command may go from `before` to `state`."""
        worst = self._worst(state).clearance
        return worst >= SKIN or worst >= self._to_keep(before) - _ROUNDING

    def slide(self, state: State, speeds: list[float], dt_s: float) -> State:
        """The step that is nearest to the one toward `speeds`, which was not admitted."""
        limiter = self._limiter
        present = self._to_keep(state)
        floor = min(present, SKIN / 2) - _ROUNDING
        levels = (SKIN, min(present, SKIN)) if present >= 0 else (present,)
        lead_s = dt_s / 2 + BOUND_EASE_S
        least, most = (self._stops(v, lead_s) for v in limiter.speed_range(state, dt_s))
        aim = self._stops(speeds, lead_s)
        step = unguarded = limiter.advance(state, speeds, dt_s)
        point = self._worst(step)
        # Each point that was too near adds a plane: clearance = normal @ stops + offset.
        normals = []
        offsets = []
        for attempt in range(_ATTEMPTS):
            stops = self._stops(step[1], lead_s)
            normals.append(self._slopes(point) * self._leverage(step, point, dt_s))
            offsets.append(point.clearance - normals[-1] @ stops)
            if attempt >= _ATTEMPTS_AT_THE_NEAREST:
                aim = stops
            found = _nearest(aim, least, most, np.array(normals), np.array(offsets), levels)
            if found is None:
                break
            step = limiter.advance(state, self._speeds(found, lead_s), dt_s)
            point = self._worst(step)
            if point.clearance >= floor:
                return step
        return self._brake(state, unguarded, np.abs(normals).max(axis=0) > _NO_SLOPE, dt_s)

    def _brake(
        self, state: State, unguarded: State, which: NDArray[np.bool_], dt_s: float
    ) -> State:
        """Brake the joints `which`, and the others too unless they make no difference."""
        braked = self._limiter.brake(state, dt_s)
        positions, velocities = np.where(which, braked, unguarded).tolist()
        loss = self._to_keep(braked) - self._worst((positions, velocities)).clearance
        return (positions, velocities) if loss <= _ROUNDING else braked

    def _to_keep(self, state: State) -> float:
        """The clearance that a step from `state` must not fall below.

        Braking never visits the eased point, so that point being too near excuses nothing.
        """
        way = self._way(state)
        braking = min(point.clearance for point in way if not point.coasting_s)
        return max(min(way).clearance, min(braking, SKIN / 2))

    def _worst(self, state: State) -> _Point:
        return min(self._way(state))

    def _way(self, state: State) -> list[_Point]:
        """Joints stop one after another, so the way to rest is curved: look along it."""
        stop_s = self._limiter.stopping_s(state)
        if stop_s == 0:
            return [self._point(state, 0.0)]
        count = min(max(math.ceil(stop_s / _SAMPLE_S), 2), _MAX_SAMPLES)
        points = [self._point(state, stop_s * k / count) for k in range(count + 1)]
        if stop_s > _SAMPLE_S / 2 and min(points).clearance < _NEAR:
            count *= _FINER
            points = [
                self._point(state, stop_s * k / count) if k % _FINER else points[k // _FINER]
                for k in range(count + 1)
            ]
        for k in range(1, count):
            before, here, after = (point.clearance for point in points[k - 1 : k + 2])
            bend = before - 2 * here + after
            if abs(before - after) < 2 * bend:  # Their parabola has its lowest point among them.
                points.append(
                    self._point(state, stop_s * (k + (before - after) / bend / 2) / count)
                )
        # As at a joint's bound, easing in keeps the command from chattering.
        eased = [p + v * BOUND_EASE_S for p, v in zip(points[count].pose, state[1], strict=True)]
        return [*points, _Point(self.clearance(eased), eased, stop_s, BOUND_EASE_S)]

    def _point(self, state: State, braking_s: float) -> _Point:
        pose = self._limiter.brake(state, braking_s)[0]
        return _Point(self.clearance(pose), pose, braking_s)

    def _slopes(self, point: _Point) -> Vector:
        """The clearance's derivative by each joint."""
        nudged = (point.pose + _NUDGE * np.eye(len(point.pose))).tolist()
        return (np.array([self.clearance(pose) for pose in nudged]) - point.clearance) / _NUDGE

    def _leverage(self, step: State, point: _Point, dt_s: float) -> Vector:
        """How far each joint of `point` moves when that joint's stopping point does."""
        stops_s = np.abs(step[1]) / self._acceleration
        reach_s = dt_s / 2 + np.minimum(stops_s, point.braking_s) + point.coasting_s
        return np.asarray(reach_s / (dt_s / 2 + stops_s + BOUND_EASE_S))

    def _stops(self, speeds: Sequence[float], lead_s: float) -> Vector:
        """How much further each joint comes to rest for ending the step at `speeds`."""
        v = np.array(speeds)
        return np.asarray(v * (lead_s + np.abs(v) / (2 * self._acceleration)))

    def _speeds(self, stops: Vector, lead_s: float) -> list[float]:
        """The inverse of `_stops`."""
        b = self._acceleration * lead_s
        sizes = np.sqrt(b * b + 2 * self._acceleration * np.abs(stops)) - b
        return list(np.where(sizes > _NO_SPEED, np.copysign(sizes, stops), 0.0).tolist())


def _nearest(
    aim: Vector,
    least: Vector,
    most: Vector,
    normals: Vector,
    offsets: Vector,
    levels: Sequence[float],
) -> Vector | None:
    """The point nearest `aim`, within bounds, that puts every plane at the first level it can."""
    upper = np.concatenate([most, np.full(len(offsets), 1e30)])
    for level in levels:
        lower = np.concatenate([least, level - offsets])
        kinds = np.zeros(len(lower), np.intc)
        found, _, status, _ = daqp.solve(
            np.eye(len(aim)), -aim, normals, upper, lower, kinds, primal_tol=_ROUNDING / 10
        )
        if status > 0 and np.isfinite(found).all():
            return np.asarray(found)
    return None
