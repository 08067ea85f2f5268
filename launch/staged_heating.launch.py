"""Preheat for three seconds, then cook for three."""

from launch import LaunchDescription

from tfp_bringup.launch_description import describe


def generate_launch_description() -> LaunchDescription:
    return describe("staged_heating")
