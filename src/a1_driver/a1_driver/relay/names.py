"""Default names. The vendor's topics are the same in ROS 1 and ROS 2."""

SOCKET = "/tmp/tfp-a1/relay.sock"
ARM_JOINTS = tuple(f"arm_joint{number}" for number in range(1, 7))
TOPICS = {
    "joint_states": "/joint_states_host",
    "gripper_stroke": "/gripper_stroke_host",
    "arm_status": "/arm_status_host",
    "tracker_target": "/arm_joint_target_position",
    "tracker_output": "/arm_joint_command_staged",
    "arm_command": "/arm_joint_command_host",
    "gripper_command": "/gripper_position_control_host",
}
