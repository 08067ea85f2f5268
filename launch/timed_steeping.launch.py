"""Steep tea for as long as `goal:=hold_s=7.5` asks."""

from launch import LaunchDescription

from tfp_bringup.launch_description import describe


def generate_launch_description() -> LaunchDescription:
    return describe("timed_steeping")
