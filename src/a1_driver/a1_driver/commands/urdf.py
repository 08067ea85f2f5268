"""Print the A1's URDF, for robot_state_publisher, RViz or Foxglove."""

from __future__ import annotations

from tfp_sim.a1 import urdf


def command() -> None:
    """Print the A1's URDF, for robot_state_publisher, RViz or Foxglove."""
    print(urdf(), end="")
