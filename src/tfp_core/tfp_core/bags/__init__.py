"""Reading any rosbag and writing takes, without ROS. Imports no torch."""

from tfp_core.bags.definitions import message_definition
from tfp_core.bags.take import TakeEvent, TakeInfo, TopicRoles
from tfp_core.bags.writer import BagWriter, WriteFailed, claim_take_dir

__all__ = [
    "BagWriter",
    "TakeEvent",
    "TakeInfo",
    "TopicRoles",
    "WriteFailed",
    "claim_take_dir",
    "message_definition",
]
