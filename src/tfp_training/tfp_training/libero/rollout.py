"""One trial. The simulator waits for each query, and its steps are the policy's only clock."""

from __future__ import annotations

import logging
import math
from collections.abc import Mapping
from typing import Any

from tfp_core.checkpoint import CheckpointInfo
from tfp_core.config import TaskConfig
from tfp_core.errors import TfpError
from tfp_core.runner import Runner
from tfp_core.sensing.images import prepare_image
from tfp_core.sensing.intervals import next_due_ns
from tfp_core.sensing.observation import Observation
from tfp_training.libero import conventions
from tfp_training.libero.conventions import ACTION_WIDTH, JOINTS, RATE_HZ, step_stamp_ns

SETTLING_STEPS = 10  # objects start above the table, and must land

_USUAL_RESOLUTION = 256  # of the converted data sets; LIBERO's own files have 128
_STILL_AND_OPEN = [0.0] * 6 + [-1.0]
_IMAGE_KEYS = {"agentview": "agentview_image", "wrist": "robot0_eye_in_hand_image"}

_log = logging.getLogger(__name__)


def steps_per_query(config: TaskConfig) -> int:
    """How many of a chunk's actions run, by the rule that picked the queries in training."""
    due_ns = next_due_ns(step_stamp_ns(0), config.observation.query_period_s)
    return math.ceil((due_ns - step_stamp_ns(0)) / (step_stamp_ns(1) - step_stamp_ns(0)))


def require_libero_policy(config: TaskConfig) -> None:
    """Refuse a checkpoint that would see other inputs, or keep other time, than it was taught."""
    cameras = [camera.name for camera in config.cameras]
    if config.robot.joints != JOINTS or not set(cameras) <= set(conventions.CAMERAS):
        raise TfpError(
            f"The checkpoint is for task '{config.name}', whose joints or cameras are not "
            f"LIBERO's. Train with a config that extends {conventions.CONFIG}."
        )
    if not math.isclose(factor := config.model.action_period_s * RATE_HZ, 1):
        raise TfpError(
            f"The checkpoint's actions are {config.model.action_period_s:g} s apart, but LIBERO "
            f"steps at {RATE_HZ} Hz: a factor of {factor:g}. Import the data with "
            f"`tfp import-libero`, and train with model.action_period_s={1 / RATE_HZ:g}."
        )
    if (steps := steps_per_query(config)) > config.model.horizon:
        raise TfpError(
            f"{steps} steps pass between the checkpoint's queries, but a chunk has only "
            f"{config.model.horizon}. Train with a shorter observation.query_period_s."
        )


def choose_resolution(info: CheckpointInfo, given: int | None) -> int:
    """The side of the renders. A policy that learnt from blurred pictures has seen no sharp one."""
    if info.recorded_size is None:
        if given is None:
            _log.warning(
                "The checkpoint does not say how large its takes' pictures were, so %d pixels are "
                "rendered. If it learnt from LIBERO's own HDF5 files, give --resolution 128.",
                _USUAL_RESOLUTION,
            )
        return given or _USUAL_RESOLUTION
    recorded = info.recorded_size[0]
    if given not in (None, recorded):
        _log.warning("Rendering %d pixels, but the policy learnt from %d.", given, recorded)
    return given or recorded


def _observe(observed: Mapping[str, Any], config: TaskConfig, step: int) -> Observation:
    images = {
        camera.name: prepare_image(conventions.upright(observed[_IMAGE_KEYS[camera.name]]), camera)
        for camera in config.cameras
    }
    return Observation(step_stamp_ns(step), images, conventions.hand_state(observed))


def run_trial(
    environment: Any, runner: Runner, instruction: str, initial_state: Any, seed: int, limit: int
) -> tuple[bool, int]:
    """Whether the goal was reached within `limit` steps, and how many were taken."""
    environment.seed(seed)  # fixtures are placed at reset, and are not in the initial state
    environment.reset()
    observed = environment.set_init_state(initial_state)
    for _ in range(SETTLING_STEPS):
        observed, *_ = environment.step(_STILL_AND_OPEN)
    runner.reset(instruction)
    stride = steps_per_query(runner.config)
    for step in range(limit):
        if step % stride == 0:
            actions = runner.query(_observe(observed, runner.config, step)).chunk.positions
        observed, _, success, _ = environment.step(actions[step % stride, :ACTION_WIDTH].tolist())
        if success:
            return True, step + 1
    return False, limit
