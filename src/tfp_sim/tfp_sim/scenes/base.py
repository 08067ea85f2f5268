"""What every task scene shares: an arm at a table, two cameras and a clock."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import TypeVar
from xml.etree.ElementTree import Element, tostring

import mujoco
import numpy as np
from numpy.typing import ArrayLike, NDArray

from tfp_core.arm import Arm, Kinematics, Tool
from tfp_core.config import Section, validate
from tfp_core.errors import TfpError, suggest
from tfp_sim.a1 import A1
from tfp_sim.a1.model import arm_document
from tfp_sim.correction import Corrector
from tfp_sim.physics import ACTUATION_DELAY_S, PHYSICS_STEP_S
from tfp_sim.rendering import Look, Renderer, set_quality
from tfp_sim.scenes import room, wrist
from tfp_sim.scenes.judge import Judge
from tfp_sim.scenes.outcome import Outcome
from tfp_sim.scenes.settings import SceneSettings, TimingLimits
from tfp_sim.script import Demonstrator, Script, point_down_at
from tfp_sim.servos import JointMap, servo_document

DEFAULT_IMAGE_SIZE = (160, 120)
CONTROL_STEP_S = 0.01

_POSITIONING_JOINTS = 3  # The joints after these count as the wrist.
_START_WRIST_RAD = 0.08

_SceneT = TypeVar("_SceneT", bound="Scene")


class Scene(ABC):
    """One task in MuJoCo. Joint arrays are in the order of `arm.joint_names`.

    The arm's base is at the origin, on the table. Nothing needs a renderer until `render` is first
    called; call it from one thread.
    """

    # The arm, and what the driver needs to know of it in this scene.
    arm: Arm = A1
    tool: Tool | None = None  # what scripts steer and point down, if not the arm's first tool
    box_m: tuple[room.Point, room.Point] = ((-0.3, -0.7, 0.0), (0.85, 0.7, 0.9))
    actuation_delay_s = ACTUATION_DELAY_S
    chunk_timeout_s = 5.0

    # The task. Its config replaces the next four.
    timeout_s = 20.0
    holds_s: tuple[float, ...] = ()  # the intervals that the task times
    hold_tolerance_s = 0.5
    options = Section()
    timing_limits = TimingLimits()
    goal: Mapping[str, float] = {}  # the goals besides holds that it can judge, with their defaults
    events: tuple[str, ...] = ()  # those of a success, in order
    eventful = False  # things happen whatever the arm does, so it must not start unwatched
    _judge: Judge  # `_arrange` makes a new one, and `_watch` feeds it

    cameras: tuple[str, ...] = ("static", "wrist")
    view = room.View()
    overview = room.OVERVIEW
    wrist_view = wrist.WristView()

    # What a shift may change without changing the task.
    spare_bodies: tuple[str, ...] = ()  # bodies on the table that the task never uses
    incidental_colours: tuple[str, ...] = ()  # geoms whose colour tells nothing

    def __init__(
        self,
        image_size: tuple[int, int],
        presentation: bool = False,
        timeout_s: float | None = None,
        settings: SceneSettings | None = None,
    ) -> None:
        self._configure(settings or SceneSettings(), timeout_s)
        self.image_size = image_size
        self.kinematics = Kinematics(self.arm, self.tool)
        limits = self.arm.limits
        self.home = (limits.lower + limits.upper) / 2 if self.arm.home is None else self.arm.home
        self.model = self._compile(presentation)
        self.data = mujoco.MjData(self.model)
        self._joints = JointMap(self.arm, self.model)
        self._tool = self.data.site(wrist.TOOL_SITE).xpos  # a view, which follows the simulation
        self._renderer: Renderer | None = None
        self.shift: Callable[[Scene], list[Look]] | None = None  # see `tfp_sim.shifts`
        self.reset(0)

    @classmethod
    def check(cls, settings: SceneSettings) -> None:
        """Refuse settings that the scene cannot demonstrate or judge."""
        cls.timing_limits.check(settings, cls.holds_s)
        cls._options_with(settings)
        for name in sorted(settings.goal.keys() - {*cls.goal, *settings.hold_goals}):
            raise TfpError(
                f"goals: the scene can neither show nor judge '{name}'. If it is the length of a "
                f"hold, name it in holds_s. The scene's others: {', '.join(cls.goal) or 'none'}."
            )

    def aim(self, settings: SceneSettings) -> None:
        """Take the holds and the goal of `settings`, for the episodes from the next `reset` on."""
        self.check(settings)
        self.holds_s = settings.holds_s or self.holds_s
        self.goal = {**self.goal, **settings.goal}

    @classmethod
    def _options_with(cls, settings: SceneSettings) -> Section:
        given = {**dict(cls.options), **settings.options}
        return validate(type(cls.options), given, "scene_options")

    def _configure(self, settings: SceneSettings, timeout_s: float | None) -> None:
        self.aim(settings)
        if timeout_s is not None and not timeout_s > 0:
            raise TfpError(f"The scene's timeout must be positive, not {timeout_s} s.")
        self.timeout_s = timeout_s or settings.timeout_s or self.timeout_s
        self.hold_tolerance_s = settings.hold_tolerance_s or self.hold_tolerance_s
        self.options = self._options_with(settings)

    def _compile(self, presentation: bool) -> mujoco.MjModel:
        root = self._arm_document()
        set_quality(root, self.image_size, presentation)
        room.furnish(root, self.view, self.overview)
        wrist.equip(root, self.kinematics.tool, self.wrist_view)
        self._build(root, 48 if presentation else 16)
        try:
            model = mujoco.MjModel.from_xml_string(tostring(root, encoding="unicode"))
        except ValueError as error:
            cause = " ".join(str(error).split())
            raise TfpError(f"The scene {type(self).__name__} cannot be built: {cause}") from error
        room.paint_wood(model)
        if presentation:
            model.vis.headlight.diffuse = 0.55  # fills in the shadows
            model.material("paint").emission = 0
        return model

    def _arm_document(self) -> Element:
        """The arm alone as an MJCF tree, with one position servo for each of its joints."""
        return arm_document() if self.arm is A1 else servo_document(self.arm)

    @abstractmethod
    def _build(self, root: Element, slices: int) -> None:
        """Add the task's objects to the MJCF tree. Round ones get `slices` facets."""

    @abstractmethod
    def _arrange(self, rng: np.random.Generator) -> None:
        """Place the arm (with `_start_arm`) and the objects, and forget the last episode."""

    @abstractmethod
    def _watch(self) -> None:
        """Follow the task's rules. Called at least every `CONTROL_STEP_S`."""

    @abstractmethod
    def demonstrate(
        self, script: Script, demonstrator: Demonstrator, rng: np.random.Generator
    ) -> None:
        """Add to `script` the moves that solve the scene as it was just reset."""

    def corrector(self) -> Corrector | None:
        """A new corrector for the scene as it was just reset, if the scene has one."""
        return None

    def outcome(self) -> Outcome:
        """The verdict so far, from geometry alone."""
        return self._judge.outcome()

    def hold_bounds_s(self, index: int = 0) -> tuple[float, float]:
        """The shortest and the longest that one of `holds_s` may last."""
        hold_s = self.holds_s[index]
        return hold_s - self.hold_tolerance_s, hold_s + self.hold_tolerance_s

    def pose_at(self, position: ArrayLike) -> NDArray[np.float64]:
        """Joints near the home pose that put the tool at `position`, pointing down."""
        return point_down_at(self.kinematics, position, self.home)

    def reset(self, seed: int) -> None:
        """Build the random scene that belongs to `seed`, and start `time_s` again from zero."""
        if seed < 0:
            raise TfpError(f"Scene seed {seed} is negative. Give 0 or more.")
        self.seed = seed
        rng = np.random.default_rng(seed)
        mujoco.mj_resetData(self.model, self.data)
        self._steps = 0
        self._owed_s = 0.0
        room.redecorate(self.model, rng)
        self._place_arm(self.home)
        self._arrange(rng)
        mujoco.mj_forward(self.model, self.data)
        self._looks = self.shift(self) if self.shift else []

    def _place_arm(self, joints: NDArray[np.float64]) -> None:
        self._joints.place(self.data, joints)
        self.data.ctrl[:] = joints
        mujoco.mj_kinematics(self.model, self.data)

    def _start_arm(
        self,
        rng: np.random.Generator,
        box_m: tuple[room.Point, room.Point],
        opening: float | None = None,
    ) -> None:
        """Put the tool anywhere in a box, pointing roughly down, and any grippers at `opening`."""
        joints = self.pose_at(rng.uniform(*box_m))
        wrist_joints = joints[_POSITIONING_JOINTS : self.arm.dof]
        wrist_joints += rng.uniform(-_START_WRIST_RAD, _START_WRIST_RAD, len(wrist_joints))
        if opening is not None:
            joints[self.arm.dof :] = opening
        self._place_arm(self.arm.limits.clip(joints))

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
        count = len(self.arm.joint_names)
        if command.shape != (count,) or not np.isfinite(command).all():
            raise ValueError(f"targets must be {count} finite numbers, not {command}")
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
        return self._joints.positions(self.data)

    def joint_velocities(self) -> NDArray[np.float64]:
        return self._joints.velocities(self.data)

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
        return self._renderer.render(self.data, camera_name, self._looks)

    def close(self) -> None:
        """Free the renderer."""
        if self._renderer is not None:
            self._renderer.close()
            self._renderer = None

    def __enter__(self: _SceneT) -> _SceneT:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
