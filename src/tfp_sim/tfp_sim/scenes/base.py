"""What every task scene shares: the arm at a table, two cameras and a clock."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TypeVar
from xml.etree.ElementTree import Element, tostring

import mujoco
import numpy as np
from numpy.typing import ArrayLike, NDArray

from tfp_core.arm import Arm
from tfp_core.errors import TfpError, suggest
from tfp_sim.a1 import A1, ACTUATION_DELAY_S, HOME, JOINT_NAMES, TOOL_FRAME, Kinematics
from tfp_sim.a1.model import PHYSICS_STEP_S, arm_document
from tfp_sim.rendering import Renderer, set_quality
from tfp_sim.scenes import room
from tfp_sim.scenes.judge import Judge
from tfp_sim.scenes.outcome import Outcome
from tfp_sim.scenes.settings import SceneSettings
from tfp_sim.script import Manner, Script

DEFAULT_IMAGE_SIZE = (160, 120)
CONTROL_STEP_S = 0.01

_START_WRIST_RAD = 0.08

_SceneT = TypeVar("_SceneT", bound="Scene")


class Scene(ABC):
    """One task in MuJoCo. Joint arrays are in `JOINT_NAMES` order, the gripper in metres.

    Nothing needs a renderer until `render` is first called; call it from one thread.
    """

    arm: Arm = A1
    box_m: tuple[room.Point, room.Point] = ((-0.3, -0.7, 0.0), (0.85, 0.7, 0.9))
    actuation_delay_s = ACTUATION_DELAY_S
    chunk_timeout_s = 5.0
    cameras: tuple[str, ...] = ("static", "wrist")
    timeout_s: float
    holds_s: tuple[float, ...]  # the intervals that the task times
    events: tuple[str, ...] = ()  # those of a success, in order
    eventful = False  # things happen whatever the arm does, so it must not start unwatched
    view = room.View()
    _judge: Judge  # `_arrange` makes a new one, and `_watch` feeds it

    def __init__(
        self,
        image_size: tuple[int, int],
        presentation: bool = False,
        timeout_s: float | None = None,
        settings: SceneSettings | None = None,
    ) -> None:
        if settings is not None and settings.timeout_s is not None:
            self.timeout_s = settings.timeout_s
        if timeout_s is not None:
            if not timeout_s > 0:
                raise TfpError(f"The scene's timeout must be positive, not {timeout_s} s.")
            self.timeout_s = timeout_s
        root = arm_document()
        set_quality(root, image_size, presentation)
        room.furnish(root, self.view)
        self._build(root, 48 if presentation else 16)
        self.image_size = image_size
        self.model = mujoco.MjModel.from_xml_string(tostring(root, encoding="unicode"))
        room.paint_wood(self.model)
        if presentation:
            self.model.vis.headlight.diffuse = 0.55  # fills in the shadows
            self.model.material("paint").emission = 0
        self.data = mujoco.MjData(self.model)
        self._tool = self.data.site(TOOL_FRAME).xpos  # a view, which follows the simulation
        self.kinematics = Kinematics()
        self._renderer: Renderer | None = None
        self.reset(0)

    @abstractmethod
    def _build(self, root: Element, slices: int) -> None:
        """Add the task's objects to the MJCF tree. Round ones get `slices` facets."""

    @abstractmethod
    def _arrange(self, rng: np.random.Generator) -> None:
        """Place the arm (with `_place_arm`) and the objects, and forget the last episode."""

    @abstractmethod
    def _watch(self) -> None:
        """Follow the task's rules. Called at least every `CONTROL_STEP_S`."""

    def outcome(self) -> Outcome:
        """The verdict so far, from geometry alone."""
        return self._judge.outcome()

    @abstractmethod
    def demonstrate(self, script: Script, manner: Manner, rng: np.random.Generator) -> None:
        """Add to `script` the moves that solve the scene as it was just reset."""

    def reset(self, seed: int) -> None:
        """Build the random scene that belongs to `seed`, and start `time_s` again from zero."""
        if seed < 0:
            raise TfpError(f"Scene seed {seed} is negative. Give 0 or more.")
        self.seed, rng = seed, np.random.default_rng(seed)
        mujoco.mj_resetData(self.model, self.data)
        self._steps = 0
        self._owed_s = 0.0
        room.redecorate(self.model, rng)
        self._arrange(rng)
        mujoco.mj_forward(self.model, self.data)

    def _place_arm(self, joints: NDArray[np.float64]) -> None:
        self.data.qpos[:6] = joints[:6]
        self.data.qpos[6:8] = joints[6] / 2
        self.data.ctrl[:] = joints
        mujoco.mj_kinematics(self.model, self.data)

    def _start_arm(
        self, rng: np.random.Generator, box_m: tuple[room.Point, room.Point], opening_m: float
    ) -> None:
        """Put the tool anywhere in a box, pointing roughly down."""
        joints = self.kinematics.reach(rng.uniform(*box_m), HOME)
        joints[3:6] += rng.uniform(-_START_WRIST_RAD, _START_WRIST_RAD, 3)
        joints[6] = opening_m
        self._place_arm(joints)

    def _stand(self, body: str, place: NDArray[np.float64], yaw: float = 0.0) -> None:
        """Put a mocap body on the table."""
        index = self.model.body(body).mocapid[0]
        self.data.mocap_pos[index] = (*place, 0)
        self.data.mocap_quat[index] = (np.cos(yaw / 2), 0, 0, np.sin(yaw / 2))

    def _touching(self, body: int) -> set[int]:
        """The bodies in contact with a body, all by id."""
        if not self.data.ncon:
            return set()
        pairs = self.model.geom_bodyid[self.data.contact.geom].tolist()
        return {first + second - body for first, second in pairs if body in (first, second)}

    def _obeys(self) -> bool:
        """False while the task's rules hold the arm still."""
        return True

    def step(self, targets: ArrayLike, dt_s: float = CONTROL_STEP_S) -> None:
        """Hold the servos' targets for `dt_s`. A part of a physics step carries over."""
        command = np.asarray(targets, np.float64)
        if command.shape != (len(JOINT_NAMES),) or not np.isfinite(command).all():
            raise ValueError(f"targets must be {len(JOINT_NAMES)} finite numbers, not {command}")
        if not 0 <= dt_s < np.inf:
            raise ValueError(f"dt_s must be zero or more, not {dt_s}")
        self._owed_s += dt_s
        while (due := int(self._owed_s / PHYSICS_STEP_S + 1e-6)) > 0:
            if self._obeys():
                self.data.ctrl[:] = command
            steps = min(due, round(CONTROL_STEP_S / PHYSICS_STEP_S))
            mujoco.mj_step(self.model, self.data, steps)
            # mj_step leaves positions in space one step behind the joints.
            mujoco.mj_kinematics(self.model, self.data)
            self._steps += steps
            self._owed_s -= steps * PHYSICS_STEP_S
            self._watch()

    @property
    def time_s(self) -> float:
        """Simulated time since the reset."""
        return round(self._steps * PHYSICS_STEP_S, 9)

    def joint_positions(self) -> NDArray[np.float64]:
        return np.append(self.data.qpos[:6], self.data.qpos[6:8].sum())

    def joint_velocities(self) -> NDArray[np.float64]:
        return np.append(self.data.qvel[:6], self.data.qvel[6:8].sum())

    def render(self, camera_name: str) -> NDArray[np.uint8]:
        """(height, width, 3) RGB from one of `cameras`, or from "overview", which is for people."""
        views = (*self.cameras, "overview")
        if camera_name not in views:
            raise TfpError(
                f"The scene has no camera '{camera_name}'. {suggest(camera_name, views)}"
            )
        if self._renderer is None:
            self._renderer = Renderer(self.model)
        mujoco.mj_camlight(self.model, self.data)
        return self._renderer.render(self.data, camera_name)

    def close(self) -> None:
        """Free the renderer."""
        if self._renderer is not None:
            self._renderer.close()
            self._renderer = None

    def __enter__(self: _SceneT) -> _SceneT:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
