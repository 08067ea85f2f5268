"""The scenes as Gymnasium environments. Importing this registers `tfp/TeaSteeping-v0` and so on."""

from __future__ import annotations

import re
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from tfp_core.sensing.intervals import FIRST_INTERVAL_S
from tfp_core.sensing.stamps import to_ns
from tfp_sim.guards import simulated_follower
from tfp_sim.scenes import DEFAULT_IMAGE_SIZE, SCENES, SceneSettings, make_scene
from tfp_sim.scenes.base import CONTROL_STEP_S
from tfp_sim.schedules import intervals_s
from tfp_sim.shifts import NO_SHIFT, Shift

Observation = dict[str, Any]  # of arrays

_OVERSHOOT = 0.1  # a joint's stop gives a little, so the measured range is wider than the commanded


class SceneEnv(gymnasium.Env[Observation, NDArray[np.float32]]):
    """A step follows one joint target, within the driver's limits and box, until the next capture.

    The observation holds each camera, `joints`, and `dt_s` since the last capture. The reward is 1
    on the step that succeeds. `reset(seed=n)` builds the same scene as `tfp collect --seed n`.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012

    def __init__(
        self,
        scene: str,
        schedule: str = "10hz",
        image_size: tuple[int, int] = DEFAULT_IMAGE_SIZE,
        render_mode: str | None = None,
        settings: SceneSettings | None = None,
        shift: str = NO_SHIFT,
    ) -> None:
        change = Shift.parse(shift)
        self.render_mode = render_mode
        self.scene = make_scene(scene, image_size, settings=settings)
        self.scene.shift = change
        self._schedule = schedule
        self._begin()
        lower = self.scene.arm.limits.lower.astype(np.float32)
        upper = self.scene.arm.limits.upper.astype(np.float32)
        width, height = image_size
        self.action_space = spaces.Box(lower, upper)
        self.observation_space = spaces.Dict(
            {
                **{
                    camera: spaces.Box(0, 255, (height, width, 3), np.uint8)
                    for camera in self.scene.cameras
                },
                "joints": spaces.Box(lower - _OVERSHOOT, upper + _OVERSHOOT),
                "dt_s": spaces.Box(0, 1, (1,)),
            }
        )

    def _begin(self) -> None:
        self._intervals_s = intervals_s(self._schedule, self.np_random)
        self._follower = simulated_follower(self.scene, 0)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        self.scene.reset(int(self.np_random.integers(2**62)) if seed is None else seed)
        self._begin()
        return self._observe(FIRST_INTERVAL_S), self._info()

    def step(
        self, action: NDArray[np.float32]
    ) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        was_done = self.scene.outcome().done
        self._follower.track(self.scene.arm.joint_names, action)
        dt_s = next(self._intervals_s)
        for _ in range(round(dt_s / CONTROL_STEP_S)):
            self.scene.step(self._follower.step(to_ns(self.scene.time_s + CONTROL_STEP_S)))
        outcome = self.scene.outcome()
        truncated = not outcome.success and self.scene.time_s >= self.scene.timeout_s
        reward = float(outcome.success and not was_done)
        return self._observe(dt_s), reward, outcome.done and not truncated, truncated, self._info()

    def _observe(self, dt_s: float) -> Observation:
        return {
            **{camera: self.scene.render(camera) for camera in self.scene.cameras},
            "joints": self.scene.joint_positions().astype(np.float32),
            "dt_s": np.array([dt_s], np.float32),
        }

    def _info(self) -> dict[str, Any]:
        outcome = self.scene.outcome()
        measured = {name: s for name, s in outcome.quantities.items() if s is not None}
        return {
            "time_s": self.scene.time_s,
            "is_success": outcome.success,
            "reason": outcome.reason,
            "events": dict(outcome.events),
            "quantities": measured,
        }

    def render(self) -> Any:
        return self.scene.render("overview") if self.render_mode == "rgb_array" else None

    def close(self) -> None:
        self.scene.close()


for _name in SCENES:
    _title = "".join(word.capitalize() for word in re.split(r"[\W_]", _name))
    gymnasium.register(f"tfp/{_title}-v0", f"{__name__}:SceneEnv", kwargs={"scene": _name})
