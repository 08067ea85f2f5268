"""The simulator node's logic, without ROS."""

# Between the simulator and the driver's simulated links. Each header's frame_id names the scene.
FEEDBACK_TOPIC = "sim/joint_states"
TARGET_TOPIC = "sim/joint_targets"
TRAJECTORY_TOPIC = "sim/arm_controller/joint_trajectory"
