"""Reading any rosbag and writing takes, without ROS. Imports no torch."""

from tfp_core.bags.definitions import message_definition
from tfp_core.bags.layout import find_bags
from tfp_core.bags.reader import Bag
from tfp_core.bags.storage import BagMessage, TopicInfo
from tfp_core.bags.take import ControlSpan, TakeEvent, TakeInfo, Takeover, TopicRoles
from tfp_core.bags.writer import BagWriter, WriteFailed, claim_take_dir

__all__ = [
    "Bag",
    "BagMessage",
    "BagWriter",
    "ControlSpan",
    "TakeEvent",
    "TakeInfo",
    "Takeover",
    "TopicInfo",
    "TopicRoles",
    "WriteFailed",
    "claim_take_dir",
    "find_bags",
    "message_definition",
]
