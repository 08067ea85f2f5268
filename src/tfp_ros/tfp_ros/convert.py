"""Between the suite's plain values and ROS messages."""

from __future__ import annotations

from array import array
from collections.abc import Iterable, Mapping, Sequence

from builtin_interfaces.msg import Duration, Time
from diagnostic_msgs.msg import KeyValue
from sensor_msgs.msg import JointState
from std_msgs.msg import Header
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from tfp_core.motion import Chunk
from tfp_core.sensing.stamps import NS_PER_S
from tfp_msgs.msg import ActionChunk


def to_time(stamp_ns: int) -> Time:
    sec, nanosec = divmod(int(stamp_ns), NS_PER_S)
    return Time(sec=sec, nanosec=nanosec)


def to_duration(duration_ns: int) -> Duration:
    sec, nanosec = divmod(int(duration_ns), NS_PER_S)
    return Duration(sec=sec, nanosec=nanosec)


def to_header(stamp_ns: int, frame_id: str = "") -> Header:
    return Header(stamp=to_time(stamp_ns), frame_id=frame_id)


def to_joint_state(stamp_ns: int, names: Sequence[str], positions: Iterable[float]) -> JointState:
    return JointState(
        header=to_header(stamp_ns), name=list(names), position=[float(p) for p in positions]
    )


def to_key_values(values: Mapping[str, object]) -> list[KeyValue]:
    return [KeyValue(key=key, value=str(value)) for key, value in values.items()]


def chunk_message(chunk: Chunk) -> ActionChunk:
    header = to_header(chunk.stamp_ns)
    offsets_ns = (chunk.times_ns - chunk.stamp_ns).tolist()
    points = [
        JointTrajectoryPoint(positions=array("d", row), time_from_start=to_duration(offset_ns))
        for row, offset_ns in zip(chunk.positions.tolist(), offsets_ns, strict=True)
    ]
    trajectory = JointTrajectory(header=header, joint_names=list(chunk.joint_names), points=points)
    return ActionChunk(header=header, episode_id=chunk.episode_id, trajectory=trajectory)
