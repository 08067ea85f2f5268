"""The earlier name of `tfp_core.confidence`."""

from tfp_core.confidence import describe_rate, mean_interval, wilson_interval

__all__ = ["describe_rate", "mean_interval", "wilson_interval"]
