"""Record two 640x480 cameras at 30 Hz and joints at 200 Hz; print lost messages and memory.

Each source is a process that notes every stamp that it publishes. A message is lost if it was
stamped between the answer to `recorder/start` and the end of the run, and is not in the bag.
"""

from __future__ import annotations

import contextlib
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import cv2
import numpy as np
import psutil
import rclpy
import typer
from sensor_msgs.msg import Image, JointState
from std_srvs.srv import Trigger

from tfp_core.bags import Bag
from tfp_core.bags.encode import encode_image, encode_joint_state
from tfp_core.config import load_config
from tfp_core.sensing.stamps import cdr_stamp_ns
from tfp_ros import qos
from tfp_ros.domains import claim_sim_domain
from tfp_ros.environment import isolated_environment

CONFIG = load_config("tea_steeping")
CAMERAS = [camera.topic for camera in CONFIG.cameras]
JOINTS = ["joint_states", "joint_commands"]


def pictures(count: int = 30) -> list[np.ndarray]:
    """Texture at several scales, with noise like a sensor's, so that JPEG has work to do."""
    rng = np.random.default_rng(0)
    layers = [cv2.resize(rng.normal(0, 25, (n, n, 3)), (640, 480)) for n in (4, 16, 64)]
    scene = 128 + sum(layers)
    noisy = (scene + rng.normal(0, 2, scene.shape) for _ in range(count))
    return [picture.clip(0, 255).astype(np.uint8) for picture in noisy]


def with_time_code(picture: np.ndarray, stamp_ns: int) -> np.ndarray:
    """The stamp's low 20 bits in milliseconds, as bars along the top, for console_load.py."""
    bits = (stamp_ns // 1_000_000 >> np.arange(20)) & 1
    picture[:16] = np.repeat(255 * bits, 32)[:, None]
    return picture


def publish(topics: list[str], rate_hz: float, stop: Any, results: Any) -> None:
    rclpy.init()
    node = rclpy.create_node(f"source_{os.getpid()}")
    frames = pictures() if topics[0] in CAMERAS else []
    kind = Image if frames else JointState
    publishers = [node.create_publisher(kind, topic, qos.RELIABLE) for topic in topics]
    sent: list[int] = []
    began_s = time.monotonic()
    while not stop.wait(max(began_s + len(sent) / rate_hz - time.monotonic(), 0)):
        sent.append(time.time_ns())
        if frames:
            data = encode_image(sent[-1], with_time_code(frames[len(sent) % len(frames)], sent[-1]))
        else:
            data = encode_joint_state(sent[-1], CONFIG.robot.joints, [len(sent) * 1e-5] * 7)
        for publisher in publishers:
            publisher.publish(data)
    results.put(dict.fromkeys(topics, sent))
    rclpy.shutdown()


@contextlib.contextmanager
def sources(sent: dict[str, list[int]]) -> Iterator[None]:
    """Run the publishers. Afterwards `sent` holds their stamps by topic."""
    spawn = multiprocessing.get_context("spawn")
    stop = spawn.Event()
    results = spawn.Queue()
    loads = [*(([topic], 30) for topic in CAMERAS), (JOINTS, 200)]
    for load in loads:
        spawn.Process(target=publish, args=(*load, stop, results), daemon=True).start()
    yield
    stop.set()
    for _ in loads:
        sent.update(results.get(timeout=30))


@contextlib.contextmanager
def recorder(folder: str, image_format: str) -> Iterator[psutil.Process]:
    settings = {"output": folder, "image_format": image_format, "start_timeout_s": 30}
    command = [sys.executable, "-m", "tfp_recorder.recorder_node", "--ros-args"]
    command += [word for key, value in settings.items() for word in ("-p", f"{key}:={value}")]
    with subprocess.Popen(command) as process:
        try:
            yield psutil.Process(process.pid)
        finally:
            process.terminate()


def call(node: Any, service: str) -> str:
    client = node.create_client(Trigger, service)
    if not client.wait_for_service(30):
        sys.exit(f"{service} did not appear.")
    future = client.call_async(Trigger.Request())
    rclpy.spin_until_future_complete(node, future, timeout_sec=90)
    if not future.done() or not future.result().success:
        sys.exit(f"{service}: {future.result().message if future.done() else 'no answer'}")
    return str(future.result().message.splitlines()[0])


def report_losses(path: Path, sent: dict[str, list[int]], first_ns: int, last_ns: int) -> int:
    total = 0
    with Bag(path) as bag:
        kept: dict[str, set[int]] = {topic: set() for topic in bag.topics}
        for message in bag.messages():
            kept[message.topic].add(cdr_stamp_ns(message.data))
        for topic, stamps in sorted(sent.items()):
            due = {stamp for stamp in stamps if first_ns <= stamp <= last_ns}
            lost = len(due - kept[bag.resolve(topic)])
            total += lost
            rate_hz = len(due) / (last_ns - first_ns) * 1e9
            print(f"{topic:<24} {len(due):6} sent at {rate_hz:5.1f} Hz, {lost} lost")
        counted = sum(bag.take.lost.values()) if bag.take else None
    print(f"Lost: {total} (the recorder's own count: {counted})")
    return total


def main(
    seconds: Annotated[int, typer.Option(min=5, help="The take's length.")] = 300,
    image_format: Annotated[str, typer.Option(help="jpeg, png or raw.")] = "jpeg",
    folder: Annotated[Path | None, typer.Option(help="On the disk to test.")] = None,
) -> None:
    """Exits with status 1 if a message was lost. The bag is deleted afterwards."""
    held_until_exit = contextlib.ExitStack()
    os.environ.update(isolated_environment(claim_sim_domain(held_until_exit)))
    rclpy.init()
    node = rclpy.create_node("recorder_load")
    sent: dict[str, list[int]] = {}
    with tempfile.TemporaryDirectory(prefix="tfp-load-", dir=folder) as output:
        with recorder(output, image_format) as process, sources(sent):
            call(node, "recorder/start")
            first_ns = time.time_ns()
            memory_mb = []
            process.cpu_percent()
            for _ in range(seconds):
                time.sleep(1)
                memory_mb.append(process.memory_info().rss / 1e6)
            last_ns = time.time_ns()
            cores = process.cpu_percent() / 100
            time.sleep(0.5)  # for the messages that are on their way
            path = Path(call(node, "recorder/save"))
        lost = report_losses(path, sent, first_ns, last_ns)
        size_mb = sum(file.stat().st_size for file in path.iterdir()) / 1e6
    fifths = " ".join(f"{np.median(part):.0f}" for part in np.array_split(memory_mb, 5))
    print(f"Resident memory in MB, median of each fifth: {fifths}; peak {max(memory_mb):.0f}")
    print(f"Recorder: {cores:.2f} cores. Bag: {size_mb:.0f} MB in {seconds} s ({image_format}).")
    raise typer.Exit(int(lost > 0))


if __name__ == "__main__":
    typer.run(main)
