"""The space where the tool may be: inside the rig's box and above its table."""

from __future__ import annotations

from dataclasses import replace

from tfp_core.arm import workspace
from tfp_driver.rig import Rig
from tfp_sim.a1 import A1, Kinematics


class Workspace(workspace.Workspace):
    """A rig's box, with its floor raised to the table's margin."""

    def __init__(self, rig: Rig) -> None:
        x, y, z = rig.box.lower_m
        floor_m = max(z, rig.table_height_m + rig.table_margin_m)
        arm = replace(A1, tools=(replace(A1.tools[0], offset_m=rig.tool_offset_m),))
        super().__init__(arm, (x, y, floor_m), rig.box.upper_m)
        self.kinematics = Kinematics()
