"""What the ROS graph tells the policy node: what its chunks would move, and who else is there."""

from __future__ import annotations

from rclpy.node import Node

from tfp_core.checkpoint import CheckpointInfo
from tfp_msgs.msg import ArmStatus
from tfp_policy.outputs import Outputs
from tfp_ros.wiring import refuse_on_hardware


class Surroundings:
    def __init__(self, node: Node, outputs: Outputs) -> None:
        self._node = node
        self._outputs = outputs

    @property
    def has_driver(self) -> bool:
        return bool(self._node.count_publishers(self._node.resolve_topic_name("arm_status")))

    def refuse_checkpoint(
        self, info: CheckpointInfo, allow_simulated: bool, arm: ArmStatus | None
    ) -> str | None:
        """Whatever takes the chunks is a real robot, unless its status or its clock says not."""
        refusal = refuse_on_hardware(info, allow_simulated)
        if refusal is None:
            return None
        if arm is not None:
            return None if arm.simulated else refusal
        if self._node.get_parameter("use_sim_time").value or not self._outputs.has_follower:
            return None
        return (
            f"{refusal} A node subscribes to {self._outputs.chunk_topic}, and neither arm_status "
            "nor use_sim_time says that it is a simulator."
        )

    def refuse_rivals(self, action_name: str) -> str | None:
        """Every server of an action gets each goal, and the client hears only the first answer."""
        action = self._node.resolve_topic_name(action_name)
        servers = self._node.count_publishers(f"{action}/_action/status")
        if servers < 2:
            return None
        return (
            f"{servers} nodes serve {action}, and each would take the goal. Stop the others, or "
            "give each its own action_name. One that was killed may linger for 20 s."
        )
