"""Pick and place an object a set number of times."""

from launch import LaunchDescription

from tfp_bringup.launch_description import describe


def generate_launch_description() -> LaunchDescription:
    return describe("counting_pick_and_place")
