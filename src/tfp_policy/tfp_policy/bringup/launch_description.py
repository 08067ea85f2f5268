"""The earlier name of `tfp_bringup.launch_description`."""

from tfp_bringup.launch_description import describe

__all__ = ["describe"]
