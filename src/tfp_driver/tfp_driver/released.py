"""What the first release, which knew only the Galaxea A1, promised to go on accepting."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from tfp_driver.links.base import link_type

if TYPE_CHECKING:
    from tfp_driver.rig import Rig

A1 = "a1"  # Both the arm's name, and a second name for `robot:=real`.
A1_LINK = "ros1"  # The link of a rig file that `tfp calibrate` starts from nothing.
A1_TASK = "tea_steeping"  # The task of a command that is given none.


def a1_rig_type() -> type[Rig]:
    """The A1's rig, whose every key has a default."""
    return link_type(A1_LINK).rig_type


def names_no_arm(data: dict[str, Any]) -> bool:
    """Whether a simulated rig's file is an A1's, which needs no `arm`."""
    return data.get("arm", A1) in (A1, {"name": A1})
