"""Closed-loop trials in simulation, through the live node's runner and the driver's guards."""

from __future__ import annotations

import itertools
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from tfp_core.arm.guards import MAX_START_GAP_RAD, require_near
from tfp_core.config import TaskConfig
from tfp_core.config.goals import Goal, draw_goal
from tfp_core.errors import TfpError, suggest
from tfp_core.motion import ChunkRefused
from tfp_core.runner import Runner
from tfp_core.sensing.images import prepare_image
from tfp_core.sensing.observation import Observation
from tfp_core.sensing.stamps import NS_PER_S, to_ns, to_s
from tfp_sim import guards
from tfp_sim.collection import FIRST_EVALUATION_SEED, SceneRecorder, aim_scene, scene_for
from tfp_sim.scenes import DEFAULT_IMAGE_SIZE, Outcome, Scene
from tfp_sim.schedules import intervals_s
from tfp_training.correcting import ScriptedOperator

_CONTROL_PERIOD_NS = 10_000_000


@dataclass(frozen=True)
class Moment:
    """A time in each trial: `delay_s` after one of the scene's events, or after its start."""

    event: str
    delay_s: float = 0.0

    @classmethod
    def parse(cls, text: str) -> Moment:
        """Read "pressed+1.5", "cue_off" or "start+2"."""
        match = re.fullmatch(r"([a-z_0-9]+)(?:\+(\d{1,6}(?:\.\d*)?))?", text.strip())
        if match is None:
            raise TfpError(f"'{text}' is not a moment. Give an event and seconds, as in cue+1.5.")
        return cls(match[1], float(match[2] or 0))

    def check(self, scene: Scene | type[Scene]) -> None:
        if self.event not in (known := ("start", *scene.events)):
            raise TfpError(f"The scene has no event '{self.event}'. {suggest(self.event, known)}")

    def has_come(self, outcome: Outcome, time_s: float) -> bool:
        since_s = {"start": 0.0, **outcome.events}.get(self.event)
        return since_s is not None and time_s >= since_s + self.delay_s - 1e-9


def open_scene(config: TaskConfig, image_size: tuple[int, int] = DEFAULT_IMAGE_SIZE) -> Scene:
    """The task's scene, provided that the policy commands all of its arm."""
    scene = scene_for(config, image_size)
    if missing := [name for name in scene.arm.joint_names if name not in config.robot.joints]:
        scene.close()
        raise TfpError(
            f"Task '{config.name}' does not command {', '.join(missing)} of the simulated arm. "
            "Judge it on bags with `tfp replay`."
        )
    return scene


def observe(scene: Scene, config: TaskConfig, stamp_ns: int) -> Observation:
    """What a policy would see of the scene now."""
    images = {c.name: prepare_image(scene.render(c.name), c) for c in config.cameras}
    order = [scene.arm.joint_names.index(name) for name in config.robot.joints]
    return Observation(stamp_ns, images, scene.joint_positions()[order])


def run_trial(
    scene: Scene,
    runner: Runner,
    seed: int,
    intervals: Iterator[float],
    forget_at: Moment | None = None,
    stop_when_lost: bool = False,
    recorder: SceneRecorder | None = None,
    goal: Goal | None = None,
) -> Outcome:
    """One episode. The arm moves on between observations, which `intervals` spaces.

    `forget_at` zeroes the memory once. `stop_when_lost` gives the same verdict sooner, but leaves
    unmeasured how late a late policy would have been. A tracking error that would fault the driver
    ends the trial as a failure. Goals that are not given follow from `seed`.
    """
    if forget_at:
        forget_at.check(scene)
    _begin(scene, runner, runner.config, seed, goal)
    return _attempt(scene, runner, intervals, forget_at, stop_when_lost, recorder)


def _begin(scene: Scene, runner: Runner, config: TaskConfig, seed: int, given: Goal | None) -> Goal:
    goal = draw_goal(runner.info.goal_ranges, seed, given)
    runner.reset(goal=goal)
    aim_scene(scene, config, goal)
    scene.reset(seed)
    return goal


def _attempt(
    scene: Scene,
    runner: Runner,
    intervals: Iterator[float],
    forget_at: Moment | None = None,
    stop_when_lost: bool = False,
    recorder: SceneRecorder | None = None,
    operator: ScriptedOperator | None = None,
) -> Outcome:
    """While the operator has the arm, the policy is still queried, so that its memory runs on."""
    now_ns = capture_ns = NS_PER_S
    follower = guards.simulated_follower(scene, now_ns)
    tracking = guards.simulated_tracking(scene)
    started = taken_over = False
    while not (outcome := scene.outcome()).done:
        if stop_when_lost and outcome.lost:
            return replace(outcome, done=True, reason=outcome.lost)
        measured = scene.joint_positions()
        if fault := tracking.judge(measured, now_ns):
            return replace(
                outcome, done=True, reason=outcome.lost or f"the driver faulted: {fault}"
            )
        if operator is not None:
            operator.step(follower)
            taken_over = operator.in_control
            started &= not taken_over
        if now_ns >= capture_ns:
            if forget_at and forget_at.has_come(outcome, scene.time_s):
                runner.forget()
                forget_at = None
            chunk = runner.query(observe(scene, runner.config, now_ns)).chunk
            with suppress(ChunkRefused):  # like the driver, go on with the last good one
                if not started or follower.ran_out:
                    gaps = follower.start_gaps(follower.check(chunk, now_ns), measured, now_ns)
                    require_near(scene.arm, gaps, MAX_START_GAP_RAD)
                if not taken_over:
                    follower.submit(chunk, now_ns)
                    started = True
            capture_ns += to_ns(next(intervals))
        now_ns += _CONTROL_PERIOD_NS
        command = follower.step(now_ns)
        tracking.note_command(command, now_ns)
        if recorder is not None:
            recorder.write(command, taken_over)
        scene.step(command, to_s(_CONTROL_PERIOD_NS))
    return outcome


def trial_goals(runner: Runner, trials: int, seed: int, given: Goal | None) -> dict[int, Goal]:
    """Each trial's goal, by the seed of its scene."""
    seeds = range(FIRST_EVALUATION_SEED + seed, FIRST_EVALUATION_SEED + seed + trials)
    return {each: draw_goal(runner.info.goal_ranges, each, given) for each in seeds}


def run_trials(
    scene: Scene,
    runner: Runner,
    schedule: str,
    trials: int,
    seed: int = 0,
    forget_at: Moment | None = None,
    stop_when_lost: bool = False,
    save: Path | None = None,
    checkpoint: str = "",
    goal: Goal | None = None,
) -> Iterator[Outcome]:
    """Trials on the same scenes for every schedule and policy, so that results pair up.

    With `save`, each is added to that folder as a take, which names `checkpoint`.
    """
    for scene_seed, drawn in trial_goals(runner, trials, seed, goal).items():
        intervals = intervals_s(schedule, np.random.default_rng(scene_seed))
        trial = partial(run_trial, scene, runner, scene_seed, intervals, forget_at, stop_when_lost)
        if save is None:
            yield trial(goal=drawn)
            continue
        about = {"source": "policy", "seed": scene_seed, "checkpoint": checkpoint}
        with SceneRecorder(scene, runner.config, save, goal=drawn, **about) as recorder:
            outcome = trial(recorder, drawn)
            shifted = [f"shift: {scene.shift}"] if scene.shift else []
            recorder.finish(outcome, f"schedule: {schedule}", *shifted)
        yield outcome


def record_correction(
    scene: Scene,
    runner: Runner,
    config: TaskConfig,
    folder: Path,
    seed: int,
    checkpoint: str = "",
    goal: Goal | None = None,
) -> tuple[Path | None, Outcome]:
    """Let the policy try while the corrector watches. A take is kept only if that stepped in."""
    goal = _begin(scene, runner, config, seed, goal)
    operator = ScriptedOperator(scene)
    intervals = itertools.repeat(runner.config.observation.query_period_s)
    about = {"source": "policy", "seed": seed, "checkpoint": checkpoint}
    with SceneRecorder(scene, config, folder, goal=goal, **about) as recorder:
        outcome = _attempt(scene, runner, intervals, recorder=recorder, operator=operator)
        recorder.finish(outcome, *operator.reasons)
    if not recorder.takeovers:
        shutil.rmtree(recorder.path)
        return None, outcome
    return recorder.path, outcome
