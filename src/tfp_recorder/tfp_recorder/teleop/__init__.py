"""From an operator's devices to joint targets. Imports no ROS."""
