"""The space where the tool may be: inside the rig's box and above its table."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from a1_driver.rig import Rig
from tfp_sim.a1 import Kinematics
from tfp_sim.a1.description import TOOL_OFFSET_M


class Workspace:
    """Guards the tool point only, not the elbow or what the gripper holds."""

    def __init__(self, rig: Rig) -> None:
        self.kinematics = Kinematics()
        self._offset = np.subtract(rig.tool_offset_m, (0, 0, TOOL_OFFSET_M))
        x, y, z = rig.box.lower_m
        self.lower = (x, y, max(z, rig.table_height_m + rig.table_margin_m))
        self.upper = rig.box.upper_m

    def tool(self, joints: ArrayLike) -> NDArray[np.float64]:
        """The rig's tool point in `base_link`."""
        position, rotation = self.kinematics.tool_pose(joints)
        return position + rotation @ self._offset

    def clearance(self, joints: Sequence[float] | NDArray[np.float64]) -> float:
        """The tool's distance in metres from the nearest face, negative outside.

        Outside, the faces add up, so that being far past one is no licence to cross another.
        """
        faces = zip(self.tool(joints).tolist(), self.lower, self.upper, strict=True)
        margins = [min(at - low, high - at) for at, low, high in faces]
        return float(sum(margin for margin in margins if margin < 0) or min(margins))
