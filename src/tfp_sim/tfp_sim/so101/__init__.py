"""The SO-101 of TheRobotStudio and Hugging Face: five joints and a jaw, all in radians."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import numpy as np

from tfp_core.arm import Arm, Tool, Urdf

# The maker's tool frame lies on the fixed jaw's inner face, with z out of the jaws.
TOOL_FRAME = "gripper_frame_link"

_described = Arm.from_urdf(
    Urdf.read(Path(__file__).with_name("so101.urdf")),
    grippers=["gripper"],
    tools=[Tool(TOOL_FRAME)],
    # The jaws are level, open sideways, and nearly closed.
    home=[0.0, -0.6, 0.55, 0.05, -1.52, -0.05],
)

# The URDF's 10 rad/s would protect nothing, so these limits are ours.
SO101 = replace(
    _described,
    limits=replace(_described.limits, velocity=np.full(6, 2.5), acceleration=np.full(6, 15.0)),
)
