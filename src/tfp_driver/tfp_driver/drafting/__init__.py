"""A first rig file for a running ros2_control robot: `survey` listens, and `draft` writes."""
