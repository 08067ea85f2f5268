"""Executes chunks by absolute time. The driver and simulated evaluation both use this."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tfp_core.errors import TfpError
from tfp_core.motion.cadence import Cadence
from tfp_core.motion.chunk import Chunk, ChunkRefused, checked_chunk, checked_positions
from tfp_core.motion.fence import Clearance, Fence
from tfp_core.motion.limiter import Limiter, State
from tfp_core.motion.limits import Limits
from tfp_core.motion.timeline import Reference, Timeline
from tfp_core.sensing.stamps import NS_PER_S, to_ns, to_s

_SUBSTEP_NS = 15_000_000
_STEP_AFTER_A_STALL_NS = 10_000_000
# Converting stamps between clocks can reorder two equal ones by this much.
_ORDER_TOLERANCE_NS = 2_000_000
_CHUNK_EASE_S = 0.01
# Longer, to smooth the staircase of a target that is streamed at 30 Hz.
_TARGET_EASE_S = 0.04
_REST_SPEED = 1e-4
_GLANCE_S = 0.01

Deflect = Callable[[Sequence[float]], Sequence[float] | None]


class Follower:
    """Turns chunks or a streamed target into one command per `step`, always within `limits`.

    Commands run `actuation_delay_s` ahead of the plan, so an arm with that lag is on time. A chunk
    that runs out comes to rest at its last point. If none follows within `chunk_timeout_s` of
    that, the rest of its episode is refused.

    `clearance` maps joint positions to the distance, negative outside, from the edge of the space
    where the robot may be. The command slides along that edge, and joints that do not lead through
    it stay free. From outside, it can go no further out. By default a goal that is outside is met
    as nearly as can be in joint space. `deflect` maps a goal to a better one, or to None where the
    goal will do.

    While the caller stalls the arm gets nothing, so the next command goes on from the last. A stall
    is an interval of over 0.15 s, or one in which a joint could move by over `max_step`. Without
    `max_step`, it is one of over 45 ms and twice the usual. An arm that `brakes_alone` was given
    its way to rest with each command, so after a stall the next one goes on from along that path.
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
        clearance: Clearance | None = None,
        deflect: Deflect | None = None,
        max_step: ArrayLike | None = None,
        brakes_alone: bool = False,
    ) -> None:
        start = np.asarray(position, np.float64)
        if start.shape != limits.lower.shape or not np.isfinite(start).all():
            raise TfpError(f"The start pose needs a finite value for each of {limits.joint_names}.")
        self.limits = limits
        self.clearance = clearance
        self.blocked = False  # The last step gave way to `clearance`.
        self.stalled = False  # The last step came after a stall.
        self.deflect = deflect
        self._brakes_alone = brakes_alone
        self._cadence = Cadence(limits, max_step)
        self._limiter = Limiter(limits)
        self._state: State = (limits.clip(start).tolist(), [0.0] * len(start))
        self._now_ns = int(now_ns)
        self._delay_ns = to_ns(actuation_delay_s)
        self._join_s = join_s
        self._timeout_ns = to_ns(chunk_timeout_s)
        self._max_age_ns = to_ns(max_chunk_age_s)
        self._chunk: Chunk | None = None
        self._timeline: Timeline | None = None
        self._target: Reference | None = None
        self._punctual = True

    @property
    def clearance(self) -> Clearance | None:
        """It may be changed between steps."""
        return None if self._fence is None else self._fence.clearance

    @clearance.setter
    def clearance(self, clearance: Clearance | None) -> None:
        self._fence = None if clearance is None else Fence(self.limits, clearance)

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
        return np.array(self._limiter.brake(self._state, math.inf)[0])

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

    def start_gaps(self, chunk: Chunk, measured: ArrayLike, now_ns: int) -> NDArray[np.float64]:
        """How far (J,) a checked `chunk` is from `measured` where it would be joined.

        Past points do not count. The first command looks ahead by the actuation delay, and that
        much of the plan may lead away as fast as the joints can move.
        """
        times_s = (chunk.times_ns - int(now_ns)) / NS_PER_S
        ahead_s = np.array([0.0, to_s(self._delay_ns + _SUBSTEP_NS)])
        plan = np.array([np.interp(ahead_s, times_s, joint) for joint in chunk.positions.T]).T
        return np.max(np.abs(plan - measured) - np.outer(ahead_s, self.limits.velocity), axis=0)

    def submit(self, chunk: Chunk, now_ns: int, punctual: bool = True) -> None:
        """Follow `chunk` from the next step on, or raise `ChunkRefused` and change nothing.

        After a stall, a `punctual` chunk is caught up with. Any other goes on from where it was.
        """
        self._chunk = self.check(chunk, now_ns)
        self._timeline = None
        self._target = None
        self._punctual = punctual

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
        interval_ns = now_ns - self._now_ns
        self.stalled = interval_ns > 0 and self._cadence.is_stall(interval_ns, self._state[1])
        if self.stalled:
            self._lose(interval_ns - _STEP_AFTER_A_STALL_NS)
        while (left_ns := now_ns - self._now_ns) > 0:
            self._advance(left_ns // math.ceil(left_ns / _SUBSTEP_NS))
        return self.position

    def _lose(self, lost_ns: int) -> None:
        """Let time pass in which no command reached the arm."""
        braked = self._limiter.brake(self._state, lost_ns / NS_PER_S)
        if self._brakes_alone:
            self._state = braked
        else:
            # The arm has been slowing down toward its last command, which stays where it is.
            position = self._state[0]
            slowed = (position, braked[1])
            self._state = (position, [0.0] * len(position))
            if any(slowed[1]) and (self._fence is None or self._fence.admits(slowed, self._state)):
                self._state = slowed
        self._now_ns += lost_ns
        self._timeline = None
        if self._chunk is not None and not self._punctual:
            self._chunk = self._chunk.shifted(lost_ns)

    def _advance(self, dt_ns: int) -> None:
        reference = self._target
        ease_s = _TARGET_EASE_S
        # Once latched, even a joint that is still on its way to the last point stops.
        if self._chunk is not None and not self.timed_out:
            plan_ns = self._now_ns + self._delay_ns
            if self._timeline is None:
                self._timeline = Timeline(
                    self._chunk, plan_ns, *self._state, self.limits.velocity, self._join_s
                )
            reference = self._timeline.at(plan_ns + dt_ns)
            ease_s = _CHUNK_EASE_S
        self.blocked = False
        if reference is None:
            self._state = self._limiter.brake(self._state, dt_ns / NS_PER_S)
        else:
            self._state = self._toward(reference, dt_ns / NS_PER_S, ease_s)
        self._now_ns += dt_ns

    def _toward(self, reference: Reference, dt_s: float, ease_s: float) -> State:
        if self._fence is not None and (deflected := self._deflected(reference)):
            reference = deflected
            self.blocked = True
        speeds = self._limiter.speeds(self._state, reference, dt_s, ease_s)
        state = self._limiter.advance(self._state, speeds, dt_s)
        if self._fence is None or self._fence.admits(state, self._state):
            return state
        self.blocked = True
        return self._fence.slide(self._state, speeds, dt_s)

    def _deflected(self, reference: Reference) -> Reference | None:
        goals = [joint[0] for joint in reference]
        if self.deflect is None or (moved := self.deflect(goals)) is None:
            return None
        soon = [goal + speed * _GLANCE_S for goal, speed, _, _ in reference]
        moved_soon = moved if soon == goals else self.deflect(soon) or soon
        # The plan's extremes must leave room for the shift, and for its growth.
        return [
            (
                new,
                (new_soon - new) / _GLANCE_S,
                lowest + min(2 * (new - goal), 0),
                highest + max(2 * (new - goal), 0),
            )
            for (goal, _, lowest, highest), new, new_soon in zip(
                reference, moved, moved_soon, strict=True
            )
        ]
