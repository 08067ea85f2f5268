"""Which nodes run with which parameters, and the two ways to start them."""

from tfp_policy.bringup.graphs import Graph, argument_model, launch_names, plan

__all__ = ["Graph", "argument_model", "launch_names", "plan"]
