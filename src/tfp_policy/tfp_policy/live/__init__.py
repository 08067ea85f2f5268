"""The policy node's logic, free of ROS."""
