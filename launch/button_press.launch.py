"""Hold a button down for 3.0 to 3.5 seconds."""

from launch import LaunchDescription

from tfp_bringup.launch_description import describe


def generate_launch_description() -> LaunchDescription:
    return describe("button_press")
