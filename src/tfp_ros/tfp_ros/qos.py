"""The suite's few quality-of-service profiles."""

from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

# For publishing anything, and for subscribing to the suite's own commands and events.
RELIABLE = QoSProfile(depth=10)
# A best-effort subscriber matches every publisher.
BEST_EFFORT = QoSProfile(depth=10, reliability=ReliabilityPolicy.BEST_EFFORT)
# For `arm_status` and `sim/outcome`: a late subscriber gets the current value.
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
