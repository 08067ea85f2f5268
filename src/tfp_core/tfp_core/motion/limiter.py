"""One step toward a reference, at a constant acceleration that breaks no limit."""

from __future__ import annotations

from math import inf, sqrt

from tfp_core.motion.limits import Limits
from tfp_core.motion.timeline import Reference

State = tuple[list[float], list[float]]  # Positions and velocities.

# Easing into a bound, instead of braking at the last instant, keeps the command from chattering.
BOUND_EASE_S = 0.005


class Limiter:
    """Keeps every joint able to stop inside its range, whatever the reference does.

    A joint at speed v needs v^2 / 2a to stop, and is given v * ease more. Solving that for the
    speed at the end of a step gives sqrt(b^2 + 2 a room) - b, with b = a (ease + dt / 2). The one
    rule closes the gap to the reference and brakes for each bound.
    """

    def __init__(self, limits: Limits) -> None:
        columns = (limits.lower, limits.upper, limits.velocity, limits.acceleration)
        self._joints = list(zip(*(column.tolist() for column in columns), strict=True))

    def speeds(self, state: State, reference: Reference, dt_s: float, ease_s: float) -> list[float]:
        """The velocities to aim for over `dt_s`. `reference` is for the step's end."""
        half = dt_s / 2
        speeds = []
        for joint, (lower, upper, top_speed, a) in enumerate(self._joints):
            coast = state[0][joint] + state[1][joint] * half  # Plus the new velocity * half.
            goal, wanted, lowest, highest = reference[joint]
            gap = goal - coast - wanted * half
            b = a * (ease_s + half)
            closing = sqrt(b * b + 2 * a * abs(gap)) - b
            wanted += closing if gap > 0 else -closing

            # Braking for the reference's own extremes keeps a too-fast plan from overshooting.
            b = a * (BOUND_EASE_S + half)
            if wanted > 0:
                room = min(highest, upper) - coast
                wanted = min(wanted, top_speed, sqrt(b * b + 2 * a * room) - b if room > 0 else 0)
            elif wanted < 0:
                room = coast - max(lowest, lower)
                wanted = -min(-wanted, top_speed, sqrt(b * b + 2 * a * room) - b if room > 0 else 0)
            if coast > upper:
                wanted = min(wanted, (upper - coast) / half)
            elif coast < lower:
                wanted = max(wanted, (lower - coast) / half)
            speeds.append(wanted)
        return speeds

    def advance(self, state: State, speeds: list[float], dt_s: float) -> State:
        """The state after `dt_s`, as near to `speeds` as each joint's acceleration allows."""
        positions = []
        velocities = []
        for p, v, wanted, (lower, upper, _, a) in zip(*state, speeds, self._joints, strict=True):
            change = a * dt_s
            end = (
                v + change if wanted > v + change else v - change if wanted < v - change else wanted
            )
            p += (v + end) * dt_s / 2
            positions.append(upper if p > upper else lower if p < lower else p)
            velocities.append(end)
        return positions, velocities

    def speed_range(self, state: State, dt_s: float) -> tuple[list[float], list[float]]:
        """The least and the most velocity that each joint may have after `dt_s`."""
        down, up = (
            self.speeds(state, [(goal, 0.0, -inf, inf)] * len(self._joints), dt_s, 0.0)
            for goal in (-inf, inf)
        )
        return self.advance(state, down, dt_s)[1], self.advance(state, up, dt_s)[1]

    def brake(self, state: State, dt_s: float) -> State:
        """The state after `dt_s` of full braking, however that time is cut into steps."""
        positions = []
        velocities = []
        for p, v, (lower, upper, _, a) in zip(*state, self._joints, strict=True):
            if abs(v) > a * dt_s:
                end = v - a * dt_s if v > 0 else v + a * dt_s
                p += (v + end) * dt_s / 2
            else:
                end = 0.0
                p += v * abs(v) / (2 * a)
            positions.append(upper if p > upper else lower if p < lower else p)
            velocities.append(end)
        return positions, velocities

    def stopping_s(self, state: State) -> float:
        """How long a full stop takes."""
        return max(abs(v) / joint[3] for v, joint in zip(state[1], self._joints, strict=True))
