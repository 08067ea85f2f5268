"""Everything between a joint target and the vendor's topics, and the ROS 1 relay that runs it.

This folder is copied alone into a ROS Noetic environment, so it needs only Python 3.8's standard
library and imports its own modules relatively. The ROS 2 link runs the same `Bridge` in-process.
"""
