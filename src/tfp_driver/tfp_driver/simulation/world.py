"""A scene with a clock that runs on through resets, and cameras with a frame rate."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tfp_core.config import validate
from tfp_core.config.goals import Goal
from tfp_core.errors import TfpError
from tfp_core.sensing.stamps import NS_PER_S, to_ns, to_s
from tfp_driver.simulation.controllers import TrajectoryController
from tfp_driver.simulation.parameters import SimulatorParameters
from tfp_sim.scenes import SceneSettings, make_scene

STEP_S = 0.01
# Not zero: to ROS, and to the rules for stamps, a time of zero means that there is no clock yet.
START_NS = 1000 * NS_PER_S
_STILL = 1e-9


def _scene_settings(text: str) -> SceneSettings:
    try:
        return validate(SceneSettings, json.loads(text or "{}"), "scene_settings")
    except json.JSONDecodeError as error:
        raise TfpError(f"The parameter scene_settings is not JSON: {error}.") from error


class World:
    """What the simulator node publishes, one step at a time.

    The servos take their targets directly, or from a trajectory controller, whose refusals go to
    `log`. After a reset, a scene with events of its own stands still until the arm is first
    told to move.
    """

    def __init__(self, parameters: SimulatorParameters, log: Callable[[str], None] = print) -> None:
        self._parameters = parameters
        self._log = log
        self._settings = _scene_settings(parameters.scene_settings)
        self.scene = make_scene(
            parameters.scene,
            (parameters.image_width, parameters.image_height),
            timeout_s=parameters.scene_timeout_s or None,
            settings=self._settings,
        )
        self.now_ns = self._frame_due_ns = START_NS
        for camera in parameters.cameras:  # Checks the name, and pays for the slow first frame.
            self.scene.render(camera)
        self.reset(parameters.seed)

    def reset(self, seed: int, goal: Goal | None = None) -> None:
        """Build the scene of `seed`. Data stamped after `reset_ns` shows it.

        The task's goals follow from the seed too, unless they are given.
        """
        settings = self._settings.for_seed(seed, goal or {})
        if seed >= 0:  # or the scene refuses it, and must stay as it was
            self.scene.aim(settings)
            self.goal = settings.goal
        self.scene.reset(seed)
        self.seed = seed
        self.reset_ns = self.now_ns
        self.scene_id = f"scene_{seed}_{self.now_ns}"
        self._targets = self.scene.joint_positions()
        self._controller = TrajectoryController(self.scene.arm.joint_names, self._log)
        self._waiting = self.scene.eventful
        self._losses = np.random.default_rng(seed)

    @property
    def goal_names(self) -> list[str]:
        return list(self._settings.goal_ranges)

    @property
    def waited_s(self) -> float:
        """How far the scene's own time trails the time since the reset."""
        return round(to_s(self.now_ns - self.reset_ns) - self.scene.time_s, 6)

    def command(self, scene_id: str, targets: ArrayLike) -> bool:
        """Take servo targets, unless they are malformed or were meant for an earlier scene."""
        values = np.asarray(targets, np.float64)
        usable = values.shape == self._targets.shape and bool(np.isfinite(values).all())
        if usable and scene_id == self.scene_id:
            self._waiting &= bool(np.allclose(values, self._targets, rtol=0, atol=_STILL))
            self._targets = values
        return usable

    def follow(self, scene_id: str, trajectory: Any) -> None:
        """Give the controller a `JointTrajectory`, unless it was meant for an earlier scene."""
        if scene_id == self.scene_id:
            self._controller.receive(trajectory, self.now_ns)

    def step(self) -> list[str]:
        """Advance by `STEP_S`. Returns the cameras that take a frame now."""
        scene = self.scene
        targets = self._controller.update(
            self.now_ns, scene.joint_positions(), scene.joint_velocities()
        )
        if targets is not None:
            self.command(self.scene_id, targets)
        if not self._waiting:
            scene.step(self._targets, STEP_S)
        self.now_ns += to_ns(STEP_S)
        if self.now_ns < self._frame_due_ns:
            return []
        parameters = self._parameters
        self._frame_due_ns += to_ns(1 / parameters.camera_rate_hz)
        lost = parameters.frame_drop_probability
        return [camera for camera in parameters.cameras if self._losses.random() >= lost]
