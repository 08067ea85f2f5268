"""The two ways to reach an A1: the vendor's ROS 2 SDK, and its ROS 1 driver through the relay."""
