"""The operator's console: what the keys do, and what the terminal shows. Imports no ROS."""
