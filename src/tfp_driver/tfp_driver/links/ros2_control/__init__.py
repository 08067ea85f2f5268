"""The link to any arm that runs under ros2_control, or that takes the same messages."""
