"""Closed-loop trials in simulation, through the live node's runner and the driver's motion code."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from tfp_core.config import TaskConfig
from tfp_core.errors import TfpError
from tfp_core.motion import ChunkRefused, Follower
from tfp_core.runner import Runner
from tfp_core.sensing.images import prepare_image
from tfp_core.sensing.observation import Observation
from tfp_core.sensing.stamps import NS_PER_S, to_ns, to_s
from tfp_sim import a1
from tfp_sim.collection import FIRST_EVALUATION_SEED, scene_for
from tfp_sim.scenes import Outcome, Scene
from tfp_sim.schedules import intervals_s

_CONTROL_PERIOD_NS = 10_000_000


def open_scene(config: TaskConfig) -> Scene:
    """The task's scene, provided that the policy commands all of its arm."""
    scene = scene_for(config)
    if missing := [name for name in a1.JOINT_NAMES if name not in config.robot.joints]:
        scene.close()
        raise TfpError(
            f"Task '{config.name}' does not command {', '.join(missing)} of the simulated arm. "
            "Judge it on bags with `tfp replay`."
        )
    return scene


def _observe(scene: Scene, config: TaskConfig, stamp_ns: int) -> Observation:
    images = {c.name: prepare_image(scene.render(c.name), c) for c in config.cameras}
    order = [a1.JOINT_NAMES.index(name) for name in config.robot.joints]
    return Observation(stamp_ns, images, scene.joint_positions()[order])


def run_trial(scene: Scene, runner: Runner, seed: int, intervals: Iterator[float]) -> Outcome:
    """One episode. The arm moves on between observations, which `intervals` spaces."""
    scene.reset(seed)
    runner.reset()
    now_ns = capture_ns = NS_PER_S
    follower = Follower(
        a1.motion_limits(), scene.joint_positions(), now_ns, actuation_delay_s=a1.ACTUATION_DELAY_S
    )
    while not (outcome := scene.outcome()).done:
        if now_ns >= capture_ns:
            chunk = runner.query(_observe(scene, runner.config, now_ns)).chunk
            with suppress(ChunkRefused):  # like the driver, go on with the last good one
                follower.submit(chunk, now_ns)
            capture_ns += to_ns(next(intervals))
        now_ns += _CONTROL_PERIOD_NS
        scene.step(follower.step(now_ns), to_s(_CONTROL_PERIOD_NS))
    return outcome


def run_trials(
    scene: Scene, runner: Runner, schedule: str, trials: int, seed: int = 0
) -> Iterator[Outcome]:
    """Trials on the same scenes for every schedule and policy, so that results pair up."""
    for scene_seed in range(FIRST_EVALUATION_SEED + seed, FIRST_EVALUATION_SEED + seed + trials):
        intervals = intervals_s(schedule, np.random.default_rng(scene_seed))
        yield run_trial(scene, runner, scene_seed, intervals)
