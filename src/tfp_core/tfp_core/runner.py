"""One episode's memory and clock, as evaluation, replay and the live node all keep them."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace

import numpy as np

from tfp_core.checkpoint import Checkpoint
from tfp_core.config.goals import Goal, draw_goal
from tfp_core.errors import TfpError
from tfp_core.motion import Chunk
from tfp_core.motion.ensemble import ensembled
from tfp_core.runtimes import Runtime, make_runtime
from tfp_core.runtimes.base import Floats
from tfp_core.sensing.intervals import interval_s
from tfp_core.sensing.observation import Observation
from tfp_core.sensing.stamps import to_ns


@dataclass(frozen=True)
class Query:
    """What one observation led to."""

    stamp_ns: int
    dt_s: float  # as the memory got it
    chunk: Chunk
    state: Floats
    time_constants_s: Floats
    write_gains: Floats


@dataclass(frozen=True)
class EpisodeState:
    """All that a runner carries from one query to the next."""

    memory: Floats
    instruction: str
    episode_id: str = ""
    last_stamp_ns: int | None = None
    queries: int = 0
    goal: Goal = field(default_factory=dict)
    plan: Chunk | None = None  # the last one, for `model.ensemble_s`


class Runner:
    """Feeds observations to a policy, advancing its memory by the time between their stamps.

    Args:
        checkpoint: The policy.
        seed: With the query's index, fixes the solver's starting noise.
        clock_scale: Multiplies every interval that the memory gets (an intervention).
        fixed_dt_s: Replaces every measured interval (an intervention).
        clear_memory: Starts every query from zero memory (an intervention).
        runtime: A `Runtime`, or the name of one on the CPU.
    """

    def __init__(
        self,
        checkpoint: Checkpoint,
        seed: int = 0,
        clock_scale: float = 1.0,
        fixed_dt_s: float | None = None,
        clear_memory: bool = False,
        runtime: Runtime | str = "auto",
    ) -> None:
        for name, value in (("clock scale", clock_scale), ("fixed interval", fixed_dt_s)):
            if value is not None and not 0 < value < math.inf:
                raise TfpError(f"The {name} must be a positive number, not {value}.")
        if seed < 0:
            raise TfpError(f"The seed must not be negative, but is {seed}.")
        self.info = checkpoint.info
        self.config = checkpoint.info.config
        self.runtime = make_runtime(checkpoint, runtime) if isinstance(runtime, str) else runtime
        self._seed = seed
        self._clock_scale = clock_scale
        self._fixed_dt_s = fixed_dt_s
        self._clear_memory = clear_memory
        model = self.config.model
        self._offsets_ns = np.arange(model.horizon) * to_ns(model.action_period_s)
        self.reset()

    def reset(
        self, instruction: str | None = None, episode_id: str = "", goal: Goal | None = None
    ) -> None:
        """Begin an episode, with zero memory. A task that has goals needs a value for each."""
        self.info.check_goal(goal or {}, whole=goal is not None)
        zeros = np.zeros(self.config.model.memory.state_width, np.float32)
        words = instruction or self.config.instruction
        self._episode = EpisodeState(zeros, words, episode_id, goal=dict(goal or {}))

    def snapshot(self) -> EpisodeState:
        """The episode so far, for `restore` to return to."""
        return self._episode

    def restore(self, snapshot: EpisodeState) -> None:
        self._episode = snapshot

    def forget(self) -> None:
        """Zero the memory in mid-episode (an intervention). The next interval is still measured."""
        self._episode = replace(self._episode, memory=np.zeros_like(self._episode.memory))

    def warm_up(self, queries: int = 3) -> None:
        """Pay for lazy initialisation now, on blank frames. Leaves the memory at zero."""
        images = {}
        for camera in self.config.cameras:
            width, height = camera.size
            images[camera.name] = np.zeros((height, width, 3), np.uint8)
        state = np.array(self.info.statistics.state_mean)
        self.reset(goal=draw_goal(self.info.goal_ranges, 0))
        for index in range(1, queries + 1):
            self.query(Observation(index * to_ns(0.1), images, state))
        self.reset()

    def query(self, observation: Observation) -> Query:
        """Update the memory once and plan a chunk. If this raises, the episode is unchanged."""
        episode = self._episode
        stamp_ns = int(observation.stamp_ns)
        measured_s = interval_s(episode.last_stamp_ns, stamp_ns)
        dt_s = (self._fixed_dt_s or measured_s) * self._clock_scale
        joints = self.config.robot.joints
        noise = np.random.default_rng([self._seed, episode.queries]).standard_normal(
            (self.config.model.predicted_points, len(joints)), np.float32
        )
        memory = np.zeros_like(episode.memory) if self._clear_memory else episode.memory
        given = observation, memory, dt_s, noise, episode.instruction
        if self.config.goals:
            self.info.check_goal(episode.goal)
            values = np.array([episode.goal[name] for name in self.config.goals], np.float32)
            result = self.runtime.infer(*given, values)
        else:
            result = self.runtime.infer(*given)
        if not (np.isfinite(result.actions).all() and np.isfinite(result.state).all()):
            raise TfpError(
                "The policy's output is not finite. Check the joint values it was given."
            )
        positions = result.actions.astype(np.float64)
        chunk = Chunk(stamp_ns, stamp_ns + self._offsets_ns, joints, positions, episode.episode_id)
        if episode.plan is not None and self.config.model.ensemble_s:
            chunk = ensembled(episode.plan, chunk, self.config.model.ensemble_s)
        self._episode = replace(
            episode,
            memory=result.state,
            last_stamp_ns=stamp_ns,
            queries=episode.queries + 1,
            plan=chunk,
        )
        return Query(
            stamp_ns, dt_s, chunk, result.state, result.time_constants_s, result.write_gains
        )
