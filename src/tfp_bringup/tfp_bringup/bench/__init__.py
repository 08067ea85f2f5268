"""The part of `tfp bench` that needs ROS."""
