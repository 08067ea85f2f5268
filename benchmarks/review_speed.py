"""How long `tfp review` takes over many takes, and over one long take.

    python benchmarks/review_speed.py [--takes 200] [--minutes 10]

The takes are made up: two JPEG cameras at 30 Hz, and seven joints with their commands at
100 Hz. Each figure is CPU time, of this process and its reader, so load changes it little.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from tfp_core.bags import BagWriter, TakeInfo
from tfp_core.bags.definitions import COMPRESSED_IMAGE, JOINT_STATE
from tfp_core.bags.encode import encode_joint_state, encode_picture_file
from tfp_core.config import load_config
from tfp_core.review import Library, edits, timeline
from tfp_core.review.entry import Entry
from tfp_core.sensing.stamps import to_ns

START_NS = to_ns(1_700_000_000)
TICK_HZ = 300


def write_take(path: Path, seconds: float, width: int) -> None:
    config = load_config("tea_steeping")
    noise = np.random.default_rng(0).integers(0, 256, (120, 190, 3), np.uint8)
    scene = cv2.resize(noise, (width + 120, width * 3 // 4))
    options = [cv2.IMWRITE_JPEG_QUALITY, 35]
    jpegs = [
        cv2.imencode(".jpg", scene[:, x : x + width], options)[1].tobytes() for x in range(120)
    ]
    cameras = [camera.topic for camera in config.cameras]
    joints = [*config.robot.state_topics, *config.robot.action_topics]
    with BagWriter(path, TakeInfo.for_task(config, origin="real", source="teleop")) as writer:
        for topic in (*cameras, *joints):
            writer.add_topic(topic, COMPRESSED_IMAGE if topic in cameras else JOINT_STATE)
        for tick in range(round(seconds * TICK_HZ) + 1):
            stamp_ns = START_NS + to_ns(tick / TICK_HZ)
            depth = np.interp(tick / TICK_HZ % 10, [2, 3.5, 6.5, 8], [0, 1, 1, 0])
            pose = [depth] * len(config.robot.joints)
            for topic in joints if tick % 3 == 0 else ():
                writer.write(
                    topic, stamp_ns, encode_joint_state(stamp_ns, config.robot.joints, pose)
                )
            for place, topic in enumerate(cameras) if tick % 10 == 0 else ():
                jpeg = jpegs[(tick // 10 + 60 * place) % len(jpegs)]
                writer.write(topic, stamp_ns, encode_picture_file(stamp_ns, jpeg))


@contextlib.contextmanager
def measured(name: str, repeats: int = 1) -> Iterator[None]:
    def cpu_s() -> float:
        children = os.times()
        return time.process_time() + children.children_user + children.children_system

    began_s = cpu_s()
    yield
    print(f"{name}: {(cpu_s() - began_s) / repeats:.4f} s", flush=True)


def checked(library: Library) -> list[Entry]:
    while True:
        library.watch()
        entries = list(library.listing.entries.values())
        if entries and not any(entry.is_checking for entry in entries):
            return entries
        time.sleep(0.1)


def measure(folder: Path) -> None:
    with measured("  check everything"), contextlib.closing(Library([folder])) as library:
        checked(library)
    with contextlib.closing(Library([folder])) as library:
        with measured("  open again"):
            entry = checked(library)[-1]
        assert entry.recording, entry.error
        with measured("  choose a take"):
            json.dumps(timeline.playback(entry.recording))
            library.picture(entry.id, 0, 0)
        frames = np.random.default_rng(0).permutation(len(entry.recording.stamps_ns))[:100]
        with measured("  jump to a frame, both cameras", len(frames)):
            for frame in frames.tolist():
                library.picture(entry.id, 0, frame)
                library.picture(entry.id, 1, frame)
        with measured("  save a mark"):
            library.edit(entry.id, edits.add_mark(START_NS))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--takes", type=int, default=200)
    parser.add_argument("--minutes", type=float, default=10)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        os.environ["TFP_CACHE_DIR"] = str(root / "cache")
        write_take(first := root / "many" / "take_0", 10, 160)
        for number in range(1, arguments.takes):
            (copy := first.with_name(f"take_{number}")).mkdir()
            for file in first.iterdir():
                os.link(file, copy / file.name)
        print(f"{arguments.takes} takes of 10 s, 160x120")
        measure(first.parent)
        write_take(root / "sharp", 10, 640)
        print("One take of 10 s, 640x480")
        measure(root / "sharp")
        write_take(root / "long", 60 * arguments.minutes, 640)
        size = sum(file.stat().st_size for file in (root / "long").iterdir())
        print(f"One take of {arguments.minutes:g} minutes, 640x480, {size / 1e9:.1f} GB")
        measure(root / "long")


if __name__ == "__main__":
    main()
