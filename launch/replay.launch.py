"""Play a bag into the live policy node, with no driver."""

from launch import LaunchDescription

from tfp_bringup.launch_description import describe


def generate_launch_description() -> LaunchDescription:
    return describe("replay")
