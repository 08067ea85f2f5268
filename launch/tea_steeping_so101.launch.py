"""Steep tea for three seconds with an SO-101."""

from launch import LaunchDescription

from tfp_bringup.launch_description import describe


def generate_launch_description() -> LaunchDescription:
    return describe("tea_steeping_so101")
