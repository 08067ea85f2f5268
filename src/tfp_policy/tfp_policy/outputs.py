"""The policy node's publishers."""

from __future__ import annotations

from array import array
from collections.abc import Mapping, Sequence

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rclpy.node import Node

from tfp_core.sensing.stamps import to_s
from tfp_msgs.msg import ActionChunk, EpisodeEvent, MemoryState
from tfp_policy.live.episode import Answer
from tfp_ros import qos
from tfp_ros.convert import chunk_message, to_header, to_key_values, to_time


class Outputs:
    """Chunks, memory, events and diagnostics."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._chunks = node.create_publisher(ActionChunk, "action_chunk", qos.RELIABLE)
        self._memory = node.create_publisher(MemoryState, "memory_state", qos.RELIABLE)
        self._events = node.create_publisher(EpisodeEvent, "episode_events", qos.RELIABLE)
        self._diagnostics = node.create_publisher(DiagnosticArray, "/diagnostics", qos.RELIABLE)

    def _now_ns(self) -> int:
        return int(self._node.get_clock().now().nanoseconds)

    @property
    def chunk_topic(self) -> str:
        return str(self._chunks.topic_name)

    @property
    def has_follower(self) -> bool:
        """Whether a chunk would reach anyone."""
        return bool(self._chunks.get_subscription_count())

    def answer(self, answer: Answer) -> MemoryState:
        """Publish the chunk first, then the memory, which is returned."""
        query = answer.query
        stamps_ns = answer.stamps_ns
        self._chunks.publish(chunk_message(query.chunk))
        state = MemoryState(
            header=to_header(query.stamp_ns),
            episode_id=query.chunk.episode_id,
            query_index=answer.index,
            streams=list(stamps_ns),
            stream_stamps=[to_time(stamp_ns) for stamp_ns in stamps_ns.values()],
            dt_s=query.dt_s,
            state=array("f", query.state.tobytes()),
            time_constants_s=array("f", query.time_constants_s.tobytes()),
            write_gains=array("f", query.write_gains.tobytes()),
            latency_s=to_s(self._now_ns() - query.stamp_ns),
            inference_s=answer.inference_s,
        )
        self._memory.publish(state)
        return state

    def event(self, episode_id: str, kind: str, detail: str, **values: object) -> None:
        self._events.publish(
            EpisodeEvent(
                header=to_header(self._now_ns()),
                episode_id=episode_id,
                kind=kind,
                source=self._node.get_name(),
                detail=detail,
                values=to_key_values(values),
            )
        )

    def diagnostics(self, problems: Sequence[str], values: Mapping[str, object]) -> None:
        status = DiagnosticStatus(
            level=DiagnosticStatus.WARN if problems else DiagnosticStatus.OK,
            name=self._node.get_fully_qualified_name(),
            message=" ".join(problems) or "Observations are arriving.",
            values=to_key_values(values),
        )
        self._diagnostics.publish(
            DiagnosticArray(header=to_header(self._now_ns()), status=[status])
        )
