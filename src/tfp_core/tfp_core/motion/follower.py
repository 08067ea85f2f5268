"""Executes chunks by absolute time. The driver and simulated evaluation both use this."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tfp_core.errors import TfpError
from tfp_core.motion.chunk import Chunk, ChunkRefused, checked_chunk, checked_positions
from tfp_core.motion.limiter import Limiter, State
from tfp_core.motion.limits import Limits
from tfp_core.motion.timeline import Reference, Timeline
from tfp_core.sensing.stamps import NS_PER_S, to_ns, to_s

_SUBSTEP_NS = 15_000_000
# An arm that got no command for this long has stopped, and must not be sent a leap to catch up.
_STALL_NS = 150_000_000
# Converting stamps between clocks can reorder two equal ones by this much.
_ORDER_TOLERANCE_NS = 2_000_000
_CHUNK_EASE_S = 0.01
# Longer, to smooth the staircase of a target that is streamed at 30 Hz.
_TARGET_EASE_S = 0.04
_REST_SPEED = 1e-4


class Follower:
    """Turns chunks or a streamed target into one command per `step`, always within `limits`.

    Commands run `actuation_delay_s` ahead of the plan, so an arm with that lag is on time. A chunk
    that runs out comes to rest at its last point. If none follows within `chunk_timeout_s` of
    that, the rest of its episode is refused.

    `clearance` maps joint positions to the distance, negative outside, from the edge of the space
    where the robot may be. The follower brakes early enough to stay in; from outside, it allows
    only motion that leads no further out.
    """

    def __init__(
        self,
        limits: Limits,
        position: ArrayLike,
        now_ns: int,
        actuation_delay_s: float = 0.0,
        chunk_timeout_s: float = 2.0,
        max_chunk_age_s: float = 1.0,
        join_s: float = 0.15,
        clearance: Callable[[Sequence[float]], float] | None = None,
    ) -> None:
        start = np.asarray(position, np.float64)
        if start.shape != limits.lower.shape or not np.isfinite(start).all():
            raise TfpError(f"The start pose needs a finite value for each of {limits.joint_names}.")
        self.limits, self.clearance = limits, clearance
        self.blocked = False  # The last step braked for `clearance`.
        self._limiter = Limiter(limits)
        self._state: State = (limits.clip(start).tolist(), [0.0] * len(start))
        self._now_ns = int(now_ns)
        self._delay_ns, self._join_s = to_ns(actuation_delay_s), join_s
        self._timeout_ns, self._max_age_ns = to_ns(chunk_timeout_s), to_ns(max_chunk_age_s)
        self._chunk: Chunk | None = None
        self._timeline: Timeline | None = None
        self._target: Reference | None = None

    @property
    def position(self) -> NDArray[np.float64]:
        """The last command (J,)."""
        return np.array(self._state[0])

    @property
    def velocity(self) -> NDArray[np.float64]:
        """The commanded velocity (J,)."""
        return np.array(self._state[1])

    @property
    def stopping_position(self) -> NDArray[np.float64]:
        """Where `brake` would bring the command to rest (J,)."""
        return self.limits.clip(self._limiter.braked(self._state))

    @property
    def moving(self) -> bool:
        """The command has not come to rest."""
        return any(abs(v) > _REST_SPEED for v in self._state[1])

    @property
    def ran_out(self) -> bool:
        """The last chunk's last point is past."""
        return self._overdue_ns(self._now_ns) > 0

    @property
    def timed_out(self) -> bool:
        """The hold has latched, until `brake` or a chunk of another episode."""
        return self._overdue_ns(self._now_ns) > self._timeout_ns

    def _overdue_ns(self, now_ns: int) -> int:
        return 0 if self._chunk is None else now_ns - int(self._chunk.times_ns[-1])

    def check(self, chunk: Chunk, now_ns: int) -> Chunk:
        """Return `chunk` as it would be followed, or raise `ChunkRefused`. Changes nothing."""
        chunk = checked_chunk(chunk, self.limits, int(now_ns), self._max_age_ns)
        if self._chunk is not None and chunk.episode_id == self._chunk.episode_id:
            if self._overdue_ns(now_ns) > self._timeout_ns:
                raise ChunkRefused(
                    f"the hold latched after {to_s(self._timeout_ns):g} s without a chunk; "
                    "start a new episode, or enable the arm again"
                )
            if chunk.stamp_ns < self._chunk.stamp_ns - _ORDER_TOLERANCE_NS:
                raise ChunkRefused("its stamp is older than that of the chunk being followed")
        return chunk

    def submit(self, chunk: Chunk, now_ns: int) -> None:
        """Follow `chunk` from the next step on, or raise `ChunkRefused` and change nothing."""
        self._chunk, self._timeline, self._target = self.check(chunk, now_ns), None, None

    def track(self, joint_names: Sequence[str], target: ArrayLike) -> None:
        """Go to `target` (J,) as fast as the limits allow, or raise `ChunkRefused`."""
        goals = checked_positions(joint_names, [np.asarray(target)], self.limits)[0].tolist()
        self.brake()
        self._target = [(goal, 0.0, goal, goal) for goal in goals]

    def brake(self) -> None:
        """Forget the plan, slow down within the limits and hold."""
        self._chunk = self._timeline = self._target = None

    def step(self, now_ns: int) -> NDArray[np.float64]:
        """The command (J,) for `now_ns`. A clock that has not advanced changes nothing."""
        now_ns = int(now_ns)
        if now_ns - self._now_ns > _STALL_NS:
            while any(self._state[1]) and self._now_ns < now_ns:
                dt_ns = min(_SUBSTEP_NS, now_ns - self._now_ns)
                self._state = self._limiter.step(self._state, None, dt_ns / NS_PER_S, 0.0)
                self._now_ns += dt_ns
            self._now_ns, self._timeline = now_ns, None
        while (left_ns := now_ns - self._now_ns) > 0:
            self._advance(left_ns // math.ceil(left_ns / _SUBSTEP_NS))
        return self.position

    def _advance(self, dt_ns: int) -> None:
        reference, ease_s = self._target, _TARGET_EASE_S
        # Once latched, even a joint that is still on its way to the last point stops.
        if self._chunk is not None and not self.timed_out:
            plan_ns = self._now_ns + self._delay_ns
            if self._timeline is None:
                self._timeline = Timeline(
                    self._chunk, plan_ns, *self._state, self.limits.velocity, self._join_s
                )
            reference, ease_s = self._timeline.at(plan_ns + dt_ns), _CHUNK_EASE_S
        state = self._limiter.step(self._state, reference, dt_ns / NS_PER_S, ease_s)
        self.blocked = reference is not None and not self._can_stop_inside(state)
        if self.blocked:
            state = self._limiter.step(self._state, None, dt_ns / NS_PER_S, 0.0)
        self._state = state
        self._now_ns += dt_ns

    def _can_stop_inside(self, state: State) -> bool:
        if self.clearance is None:
            return True
        # Joints stop one after another, so the way to rest is curved: look along it.
        worst = min(self.clearance(self._limiter.braked(state, s)) for s in (0.15, 0.35, 0.6, 1.0))
        return worst >= 0 or worst >= self.clearance(self._state[0])
