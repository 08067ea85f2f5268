"""Land on a moving target after it has vanished."""

from launch import LaunchDescription

from tfp_bringup.launch_description import describe


def generate_launch_description() -> LaunchDescription:
    return describe("interception")
