"""Demonstrations as takes, stamped in simulator time."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from tfp_core.bags import BagWriter, TakeInfo
from tfp_core.bags.definitions import COMPRESSED_IMAGE, JOINT_STATE
from tfp_core.bags.encode import encode_compressed, encode_joint_state, encode_picture_file
from tfp_core.config import TaskConfig, load_config
from tfp_core.errors import TfpError
from tfp_training.data.folders import new_folder
from tfp_training.libero.conventions import ACTION_WIDTH, CONFIG, JOINTS, step_stamp_ns
from tfp_training.libero.demonstrations import Collection, Demonstration


def _check(demonstration: Demonstration) -> None:
    states, actions = demonstration.states, demonstration.actions
    steps = len(states)
    if steps < 2 or (states.shape, actions.shape) != ((steps, len(JOINTS)), (steps, ACTION_WIDTH)):
        raise TfpError(
            f"{demonstration.name}: has states {states.shape} and actions {actions.shape}, where "
            f"LIBERO has several steps of {len(JOINTS)} and {ACTION_WIDTH} values. "
            "For other data, use `tfp import`."
        )
    if not (np.isfinite(states).all() and np.isfinite(actions).all()):
        raise TfpError(f"{demonstration.name}: has values that are not finite. Download it again.")


def _write_take(path: Path, demonstration: Demonstration, config: TaskConfig) -> None:
    _check(demonstration)
    cameras = {camera.name: f"{camera.topic}/compressed" for camera in config.cameras}
    take = TakeInfo.for_task(
        config,
        origin="simulated",
        source="imported",
        outcome="success",
        instruction=demonstration.instruction,
        notes=f"LIBERO, {demonstration.name}",
    )
    take = take.updated(roles=take.roles.model_copy(update={"cameras": cameras}))
    vectors = {
        config.robot.state_topics[0]: demonstration.states,
        config.robot.action_topics[0]: np.pad(demonstration.actions, ((0, 0), (0, 1))),
    }
    with BagWriter(path, take, compression="none") as writer:  # the pictures are compressed
        for topic in vectors:
            writer.add_topic(topic, JOINT_STATE)
        for topic in cameras.values():
            writer.add_topic(topic, COMPRESSED_IMAGE)
        for step, pictures in enumerate(zip(*demonstration.pictures, strict=True)):
            stamp_ns = step_stamp_ns(step)
            for topic, values in vectors.items():
                writer.write(topic, stamp_ns, encode_joint_state(stamp_ns, JOINTS, values[step]))
            for topic, picture in zip(cameras.values(), pictures, strict=True):
                if isinstance(picture, bytes):
                    writer.write(topic, stamp_ns, encode_picture_file(stamp_ns, picture))
                else:
                    writer.write(topic, stamp_ns, encode_compressed(stamp_ns, picture, "png"))


def import_demonstrations(
    collections: Sequence[Collection], out: Path, progress: Callable[[int], None]
) -> None:
    """Write one take for each demonstration under `out`, which appears only if all succeed."""
    config = load_config(CONFIG)
    with new_folder(out) as folder:
        for number, demonstration in enumerate(chain.from_iterable(collections), start=1):
            _write_take(folder / f"{config.name}_{number:04d}", demonstration, config)
            progress(number)
