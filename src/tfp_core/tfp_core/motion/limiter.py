"""One step toward a reference, at a constant acceleration that breaks no limit."""

from __future__ import annotations

from math import sqrt

from tfp_core.motion.limits import Limits
from tfp_core.motion.timeline import Reference

State = tuple[list[float], list[float]]  # Positions and velocities.

# Easing into a bound, instead of braking at the last instant, keeps the command from chattering.
_BOUND_EASE_S = 0.005


class Limiter:
    """Keeps every joint able to stop inside its range, whatever the reference does.

    A joint at speed v needs v^2 / 2a to stop, and is given v * ease more. Solving that for the
    speed at the end of a step gives sqrt(b^2 + 2 a room) - b, with b = a (ease + dt / 2). The one
    rule closes the gap to the reference and brakes for each bound.
    """

    def __init__(self, limits: Limits) -> None:
        columns = (limits.lower, limits.upper, limits.velocity, limits.acceleration)
        self._joints = list(zip(*(column.tolist() for column in columns), strict=True))

    def step(self, state: State, reference: Reference | None, dt_s: float, ease_s: float) -> State:
        """Advance by `dt_s` toward `reference`, which is for the step's end. None brakes."""
        half = dt_s / 2
        positions, velocities = [], []
        for joint, (lower, upper, top_speed, a) in enumerate(self._joints):
            p, v = state[0][joint], state[1][joint]
            coast = p + v * half  # The step ends at coast + new velocity * half.
            if reference is None:
                wanted, lowest, highest = 0.0, lower, upper
            else:
                goal, wanted, lowest, highest = reference[joint]
                gap, b = goal - coast - wanted * half, a * (ease_s + half)
                closing = sqrt(b * b + 2 * a * abs(gap)) - b
                wanted += closing if gap > 0 else -closing

            # Braking for the reference's own extremes keeps a too-fast plan from overshooting.
            b = a * (_BOUND_EASE_S + half)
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

            change = a * dt_s
            v = v + change if wanted > v + change else v - change if wanted < v - change else wanted
            p = coast + v * half
            positions.append(upper if p > upper else lower if p < lower else p)
            velocities.append(v)
        return positions, velocities

    def braked(self, state: State, share: float = 1.0) -> list[float]:
        """The positions after `share` of the time that a full stop from `state` would take."""
        joints = [(p, v, limits[3]) for p, v, limits in zip(*state, self._joints, strict=True)]
        time_s = share * max(abs(v) / a for _, v, a in joints)
        positions = []
        for p, v, a in joints:
            t = min(time_s, abs(v) / a)
            positions.append(p + (v - (a if v > 0 else -a) * t / 2) * t)
        return positions
