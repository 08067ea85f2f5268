"""Pour water, in order, and put the vessel back."""

from launch import LaunchDescription

from tfp_bringup.launch_description import describe


def generate_launch_description() -> LaunchDescription:
    return describe("water_pouring")
