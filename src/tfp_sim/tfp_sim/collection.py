"""Simulated episodes, written as bags."""

from __future__ import annotations

import contextlib
import itertools
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tfp_core.bags import Bag, BagWriter, TakeInfo, Takeover, claim_take_dir
from tfp_core.bags.encode import encode_compressed, encode_image, encode_joint_state
from tfp_core.bags.take import note_control
from tfp_core.config import TaskConfig
from tfp_core.config.goals import Goal, draw_goal
from tfp_core.errors import TfpError, suggest
from tfp_core.sensing.stamps import NS_PER_S, to_ns
from tfp_sim.demonstration import demonstrate
from tfp_sim.scenes import (
    DEFAULT_IMAGE_SIZE,
    Outcome,
    Scene,
    SceneSettings,
    make_scene,
    scene_class,
)
from tfp_sim.script import CAREFUL, Demonstrator

FIRST_EVALUATION_SEED = 1_000_000

_START_NS = 1000 * NS_PER_S  # a zero stamp means "unstamped"
_COMMANDS_PER_FRAME = 5  # 100 Hz and 20 Hz
_UNSEEN = 2e-5  # metres or radians: a fiftieth of a pixel, or less


def check_task(config: TaskConfig) -> None:
    """Refuse a config that asks for something that its scene does not have or cannot judge."""
    if config.scene is None:
        raise TfpError(
            f"Task '{config.name}' has no simulator scene. Set 'scene' in its config, "
            "or record it on the robot."
        )
    scene = scene_class(config.scene)
    for kind, wanted, known in (
        ("camera", [camera.name for camera in config.cameras], scene.cameras),
        ("joint", config.robot.joints, scene.arm.joint_names),
    ):
        for name in wanted:
            if name not in known:
                raise TfpError(
                    f"Task '{config.name}': scene '{config.scene}' has no {kind} '{name}'. "
                    f"{suggest(name, known)}"
                )
    try:
        for end in (0, 1):
            goal = {name: bounds[end] for name, bounds in config.goals.items()}
            scene.check(SceneSettings.of(config, goal))
    except TfpError as error:
        raise TfpError(f"Task '{config.name}' in scene '{config.scene}': {error}") from error


def scene_for(config: TaskConfig, image_size: tuple[int, int] = DEFAULT_IMAGE_SIZE) -> Scene:
    """Build a task's scene, with the task's holds, tolerance, timeout and options."""
    check_task(config)
    return make_scene(str(config.scene), image_size, settings=SceneSettings.of(config))


def aim_scene(scene: Scene, config: TaskConfig, goal: Goal) -> None:
    """Have the scene demonstrate and judge this goal, from its next reset on."""
    if config.goals:
        scene.aim(SceneSettings.of(config, goal))


def _appearance(scene: Scene) -> NDArray[np.float64]:
    """Where everything is that a camera can see, and its colour."""
    model, data = scene.model, scene.data
    poses = data.geom_xpos, data.geom_xmat, model.geom_size, data.site_xpos, model.cam_pos
    colours = model.geom_rgba, model.geom_matid, model.mat_rgba, model.mat_emission, model.site_rgba
    lights = model.light_pos, model.light_dir, model.light_diffuse, model.light_active
    return np.concatenate([part.ravel() for part in (*poses, *colours, *lights)])


class SceneRecorder:
    """Writes one episode of a scene as a new take in `folder`. `details` describe the take.

    As a context manager it marks the take incomplete if the block raises.
    """

    def __init__(self, scene: Scene, config: TaskConfig, folder: Path, **details: Any) -> None:
        scene.render(scene.cameras[0])  # with no renderer, fail before anything is created
        self._scene = scene
        self._config = config
        self._steps = 0
        self._pictures: dict[str, NDArray[np.uint8]] = {}
        self._drawn: NDArray[np.float64] | None = None  # the appearance that they show
        self.takeovers: list[Takeover] = []
        take = TakeInfo.for_task(config, origin="simulated", **details)
        self._bag = bag = BagWriter(claim_take_dir(folder, config.name), take)
        self.path = bag.path
        for topic in (*config.robot.state_topics, *config.robot.action_topics):
            bag.add_topic(topic, "sensor_msgs/msg/JointState")
        for camera in config.cameras:
            kind = "CompressedImage" if camera.compressed else "Image"
            bag.add_topic(camera.topic, f"sensor_msgs/msg/{kind}")

    def write(self, command: NDArray[np.float64], taken_over: bool = False) -> None:
        """Record the scene as it is, and the command that is sent now. Call at 100 Hz."""
        scene = self._scene
        robot = self._config.robot
        names = scene.arm.joint_names
        now_ns = _START_NS + to_ns(scene.time_s)
        measured = scene.joint_positions(), scene.joint_velocities()
        for topic in robot.state_topics:
            self._bag.write(topic, now_ns, encode_joint_state(now_ns, names, *measured))
        for topic in robot.action_topics:
            self._bag.write(topic, now_ns, encode_joint_state(now_ns, names, command))
        if self._steps % _COMMANDS_PER_FRAME == 0:
            self._write_frames(now_ns)
        self._steps += 1
        if note_control(self.takeovers, taken_over, now_ns):
            self._bag.update(takeovers=self.takeovers)

    def _draw(self) -> None:
        """A task of long waits is drawn again only when something in it has changed."""
        scene = self._scene
        if self._config.training.waits and not scene.shift:
            now = _appearance(scene)
            if self._drawn is not None and np.abs(now - self._drawn).max() < _UNSEEN:
                return
            self._drawn = now
        self._pictures = {c.name: scene.render(c.name) for c in reversed(self._config.cameras)}

    def _write_frames(self, now_ns: int) -> None:
        self._draw()
        # The reference camera goes last, so that on playback its partners have already arrived.
        for camera in reversed(self._config.cameras):
            rgb = self._pictures[camera.name]
            if camera.compressed:
                data = encode_compressed(now_ns, rgb, "png", camera.name)
            else:
                data = encode_image(now_ns, rgb, camera.name)
            self._bag.write(camera.topic, now_ns, data)

    def finish(self, outcome: Outcome, *notes: str) -> None:
        """Close the take. It is marked a success only if the scene judged it one."""
        reason = outcome.reason or "unfinished"
        self._bag.close(
            outcome="success" if outcome.success else "failure",
            reason=reason,
            events={name: _START_NS + to_ns(at_s) for name, at_s in outcome.events.items()},
            quantities_s=dict(outcome.quantities),
            notes=(*self._bag.take.notes, *notes, *(() if outcome.success else (reason,))),
        )

    def __enter__(self) -> SceneRecorder:
        return self

    def __exit__(self, kind: type[BaseException] | None, error: object, trace: object) -> None:
        self._bag.__exit__(kind, error, trace)


def record_take(
    scene: Scene,
    config: TaskConfig,
    folder: Path,
    seed: int,
    demonstrator: Demonstrator = CAREFUL,
    goal: Goal | None = None,
) -> tuple[Path, Outcome]:
    """Add one scripted demonstration to `folder`. Goals that are not given follow from `seed`."""
    goal = draw_goal(config.goals, seed, goal)
    aim_scene(scene, config, goal)
    notes = "" if demonstrator == CAREFUL else f"demonstrator: {demonstrator}"
    about = {"source": "scripted", "seed": seed, "notes": notes, "goal": goal}
    with SceneRecorder(scene, config, folder, **about) as take:
        for command in demonstrate(scene, seed, demonstrator):
            take.write(command)
        take.finish(scene.outcome())
    return take.path, scene.outcome()


def takes_by_seed(folder: Path, task: str) -> dict[int, Path]:
    """The finished takes of `task` in `folder`."""
    found: dict[int, Path] = {}
    for path in sorted(folder.glob(f"{task}_*")):
        # What cannot be read cannot be trained on either, so its seed is free.
        with contextlib.suppress(TfpError), Bag(path) as bag:
            take = bag.take
            if take and take.task == task and take.seed is not None and not take.interrupted:
                found.setdefault(take.seed, path)
    return found


def unused_seeds(folder: Path, task: str, first: int, count: int) -> list[int]:
    """`count` seeds from `first` up, leaving out those of `task`'s finished takes in `folder`."""
    used = takes_by_seed(folder, task)
    free = (seed for seed in itertools.count(first) if seed not in used)
    return list(itertools.islice(free, count))
