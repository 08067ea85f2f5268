"""Go through a window 6 to 9 seconds after a cue."""

from launch import LaunchDescription

from tfp_bringup.launch_description import describe


def generate_launch_description() -> LaunchDescription:
    return describe("delayed_passage")
