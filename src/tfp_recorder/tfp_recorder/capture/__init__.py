"""From received messages to takes on disk. Imports no ROS."""
