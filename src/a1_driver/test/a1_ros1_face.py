"""Runs under Debian's Python: the fake arm's ROS 1 topics, to and from lines of JSON."""

import contextlib
import json
import os
import sys
import threading

import rospy
from sensor_msgs.msg import JointState
from signal_arm import msg as vendor

from a1_driver.relay.names import TOPICS

OUT = {
    "joint_states": JointState,
    "gripper_stroke": JointState,
    "arm_status": vendor.status_stamped,
    "tracker_output": vendor.arm_control,
}
IN = {
    "tracker_target": (JointState, "position"),
    "arm_command": (vendor.arm_control, "p_des", "v_des", "kp", "kd", "t_ff"),
    "gripper_command": (vendor.gripper_position_control, "gripper_stroke"),
}
printing = threading.Lock()


def pass_on(message, key):
    fields = {field: getattr(message, field) for field in IN[key][1:]}
    with printing, contextlib.suppress(BrokenPipeError):
        print(json.dumps([key, fields]), flush=True)


rospy.init_node("iarm_node_single_arm")
publishers = {key: rospy.Publisher(TOPICS[key], kind, queue_size=10) for key, kind in OUT.items()}
for key, (kind, *_) in IN.items():
    rospy.Subscriber(TOPICS[key], kind, pass_on, key, tcp_nodelay=True)
for line in sys.stdin:
    key, fields = json.loads(line)
    stamp = rospy.Time(*divmod(fields.pop("stamp_ns"), 10**9))
    if key == "arm_status":
        motors = [vendor.motor_error(error_code=code) for code in fields["codes"]]
        fields = {"data": vendor.status(motor_errors=motors)}
    message = OUT[key](**fields)
    message.header.stamp = stamp
    publishers[key].publish(message)
os._exit(0)  # The bench has gone, and the master may have too.
