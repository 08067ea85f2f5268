"""Any arm as a value, made from its URDF, with its kinematics and the guards that need them."""

from tfp_core.arm.arm import Arm, Gripper, Tool, load_arm
from tfp_core.arm.guards import ArmFollower, require_near
from tfp_core.arm.kinematics import Kinematics
from tfp_core.arm.serialization import ARM_TOPIC, arm_from_json, arm_to_json
from tfp_core.arm.urdf import Urdf
from tfp_core.arm.workspace import Workspace

__all__ = [
    "ARM_TOPIC",
    "Arm",
    "ArmFollower",
    "Gripper",
    "Kinematics",
    "Tool",
    "Urdf",
    "Workspace",
    "arm_from_json",
    "arm_to_json",
    "load_arm",
    "require_near",
]
