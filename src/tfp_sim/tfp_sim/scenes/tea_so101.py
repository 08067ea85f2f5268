"""Tea steeping on an SO-101, with the A1's cup, infuser and rule."""

from __future__ import annotations

from tfp_core.arm import Tool
from tfp_sim.scenes.room import View
from tfp_sim.scenes.tea import GRIP_SLACK_M, TeaSteeping
from tfp_sim.scenes.tea_set import HANDLE_WIDTH_M
from tfp_sim.scenes.wrist import WristView
from tfp_sim.so101 import SO101, TOOL_FRAME

_JAW_GAP_AT_ZERO_M = 0.0158
_JAW_LENGTH_M = 0.0747  # from its hinge to the tool point


def _jaw_angle_rad(gap_m: float) -> float:
    return (gap_m - _JAW_GAP_AT_ZERO_M) / _JAW_LENGTH_M


class TeaSteepingSo101(TeaSteeping):
    """The jaws hold the infuser from the side, since pointing down they cannot clear the cup."""

    arm = SO101
    tool = Tool(TOOL_FRAME, offset_m=(-HANDLE_WIDTH_M / 2, 0, 0), axis=(0, -1, 0))
    box_m = ((-0.3, -0.5, 0.0), (0.55, 0.5, 0.55))
    cup_area_m = ((0.29, -0.1), (0.41, 0.1))
    start_box_m = ((0.26, -0.06, 0.23), (0.32, 0.06, 0.27))
    holding = _jaw_angle_rad(HANDLE_WIDTH_M)
    dropping = _jaw_angle_rad(HANDLE_WIDTH_M + GRIP_SLACK_M)

    view = View((0.7, -0.36, 0.44), (0.33, 0, 0.115), 42)
    overview = View((0.55, -0.72, 0.42), (0.2, 0, 0.12), 33)
    wrist_view = WristView((0.055, -0.058, 0.0), (0.01, 0.04, 0.24), 80, up=(0, 1, 0))
