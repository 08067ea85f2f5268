"""Listens to a running graph, and checks its driver and the content of its messages."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from functools import partial

from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.serialization import deserialize_message
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CompressedImage, Image, JointState

from tfp_core.config import TaskConfig
from tfp_core.errors import TfpError
from tfp_core.sensing.images import decode_image
from tfp_core.sensing.joints import gather_joints
from tfp_core.sensing.stamps import cdr_stamp_ns, stamp_ns
from tfp_driver.observer import START_THE_ROBOT, Observer, detail
from tfp_driver.preflight.finding import Finding
from tfp_driver.preflight.streams import Heard
from tfp_driver.rig import Rig
from tfp_msgs.msg import ArmStatus
from tfp_ros.streams import Stream


def _message_types(task: TaskConfig) -> dict[str, type]:
    cameras = {c.topic: CompressedImage if c.compressed else Image for c in task.cameras}
    return {**dict.fromkeys(task.robot.state_topics, JointState), **cameras}


def listen(
    observer: Observer, task: TaskConfig, rig: Rig | None, seconds: float, wait_s: float
) -> list[Heard]:
    """Wait up to `wait_s` for each of the task's topics, then note `seconds` of their stamps."""
    node = observer.node
    simulated_ns: list[int] = []
    heard = {topic: Heard(topic) for topic in task.robot.state_topics}
    for camera in task.cameras:
        section = rig.cameras.get(camera.name) if rig else None
        rate_hz = section.rate_hz if section and section.kind != "external" else None
        heard[camera.topic] = Heard(camera.topic, camera.name, rate_hz)

    def note(stream: Heard, data: bytes) -> None:
        real = observer.status is not None and not observer.status.simulated
        stream.last = data
        stream.stamps_ns.append(cdr_stamp_ns(data))
        stream.clock_ns.append(simulated_ns[-1] if simulated_ns and not real else time.time_ns())

    newest = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
    node.create_subscription(
        Clock, "/clock", lambda message: simulated_ns.append(stamp_ns(message.clock)), newest
    )
    streams = [
        Stream(node, kind, topic, partial(note, heard[topic]), depth=100)
        for topic, kind in _message_types(task).items()
    ]
    deadline_s = time.monotonic() + wait_s
    while time.monotonic() < deadline_s:
        if observer.wait(0.3, lambda: observer.status and all(h.last for h in heard.values())):
            break
        for stream in streams:
            stream.refresh()
    observer.wait(0.3)  # What queued up during discovery would count as old.
    for each in heard.values():
        each.stamps_ns.clear()
        each.clock_ns.clear()
    observer.wait(seconds)
    for stream in streams:
        each = heard[stream.topic]
        each.silence = stream.explain_silence()
        each.publishers = node.count_publishers(node.resolve_topic_name(stream.topic))
        each.reliable = stream.reliability == ReliabilityPolicy.RELIABLE
        stream.close()
    return list(heard.values())


def check_contents(streams: Sequence[Heard], task: TaskConfig) -> Iterator[Finding]:
    """The images decode, and the joints are all there by name."""
    types = _message_types(task)
    messages = {s.topic: deserialize_message(s.last, types[s.topic]) for s in streams if s.last}
    for camera in task.cameras:
        try:
            if camera.topic in messages:
                decode_image(messages[camera.topic])
        except TfpError as error:
            remedy = "Set its driver to rgb8, bgr8 or JPEG."
            yield Finding("failure", f"camera '{camera.name}'", str(error), remedy)
    if all(topic in messages for topic in task.robot.state_topics):
        try:
            gather_joints(task.robot.joints, {t: messages[t] for t in task.robot.state_topics})
            yield Finding("ok", "joint names", ", ".join(task.robot.joints))
        except TfpError as error:
            cause, _, remedy = str(error).rpartition(". ")
            yield Finding("failure", "joint names", cause, remedy)


def check_driver(status: ArmStatus | None, rig: Rig | None) -> Finding:
    if status is None:
        return Finding("failure", "driver", "nothing publishes arm_status", START_THE_ROBOT)
    obstacle = detail(status, "not_ready")
    if obstacle:
        cause, _, remedy = obstacle.rpartition("; ")
        remedy = remedy if cause else "look up the message in docs/driver.md"
        remedy = f"{remedy[0].upper()}{remedy[1:]}."
        return Finding("failure", "driver", f"cannot be enabled: {cause or obstacle}", remedy)
    if rig is not None and not status.simulated and status.link != rig.link:
        cause = f"it uses the link {status.link}, but the rig says {rig.link}"
        return Finding("failure", "driver", cause, "Restart it with this rig.")
    if status.state == ArmStatus.FAULT:
        remedy = "The cause has gone; driver/enable clears the fault."
        return Finding("warning", "driver", f"latched a fault: {status.reason}", remedy)
    return Finding("ok", "driver", f"{status.state}, link {status.link}")
