"""The A1's frames, limits and masses as Galaxea publishes them, with primitive shapes of our own.

Units are m, rad, kg and N m. Every joint turns about, or slides along, its link's +z.
"""

from __future__ import annotations

from dataclasses import dataclass
from math import pi
from typing import Literal

import numpy as np

Vector = tuple[float, float, float]

ARM_JOINT_NAMES = tuple(f"arm_joint{number}" for number in range(1, 7))
JOINT_NAMES = (*ARM_JOINT_NAMES, "gripper")
GRIPPER_STROKE_M = 0.06

BASE_FRAME = "base_link"
FLANGE_FRAME = "arm_seg6"
TOOL_FRAME = "tool"
TOOL_OFFSET_M = 0.075  # along the flange's z, between the fingertips

# The vendor's only pose, all zeros, has joints 2 and 3 on their limits. This one is clear of every
# limit, with the gripper pointing down at the table and nearly closed.
HOME = np.array([0.0, 1.5, -1.25, -pi / 2, pi / 2 - 0.25, 0.0, 0.012])
HOME.flags.writeable = False

COLOURS = {"shell": (0.86, 0.87, 0.89, 1.0), "motor": (0.17, 0.18, 0.2, 1.0)}


@dataclass(frozen=True)
class Shape:
    """A box (x, y, z lengths) or a cylinder (radius, length along z) in its link's frame."""

    kind: Literal["box", "cylinder"]
    size: tuple[float, ...]
    xyz: Vector
    colour: str
    rpy: Vector = (0, 0, 0)


@dataclass(frozen=True)
class Joint:
    """Where a link hangs on its parent, and how far, fast and hard it can move."""

    name: str
    parent: str
    xyz: Vector
    rpy: Vector
    lower: float
    upper: float
    velocity: float
    effort: float
    kind: Literal["revolute", "prismatic"] = "revolute"


@dataclass(frozen=True)
class Link:
    """A rigid body. `inertia` is xx, xy, xz, yy, yz, zz about the centre of mass."""

    name: str
    joint: Joint | None
    mass: float
    centre: Vector
    inertia: tuple[float, ...]
    shapes: tuple[Shape, ...]


_ALONG_Y = (pi / 2, 0, 0)


def _finger(name: str, xyz: Vector, rpy: Vector) -> Link:
    return Link(
        name,
        Joint(
            f"{name}_axis", FLANGE_FRAME, xyz, rpy, 0, GRIPPER_STROKE_M / 2, 0.25, 200, "prismatic"
        ),
        0.057,
        (0.022575, -0.01276, 0.015787),
        (1.7676e-6, 8.2594e-8, 2.5995e-7, 4.7258e-6, 1.2291e-7, 5.2672e-6),
        (Shape("box", (0.0763, 0.016, 0.009), (0.03815, -0.014, 0.016414), "motor"),),
    )


# fmt: off
LINKS = (
    Link(
        BASE_FRAME, None,
        1.0, (-0.00056269, -4.1498e-6, 0.038934),
        (0.0010597, 1.6825e-7, 1.9821e-5, 0.0010647, 1.9312e-7, 0.0011787),
        (Shape("box", (0.11, 0.11, 0.012), (0, 0, 0.006), "motor"),
         Shape("cylinder", (0.048, 0.077), (0, 0, 0.0505), "shell")),
    ),
    Link(
        "arm_seg1",
        Joint("arm_joint1", BASE_FRAME, (-0.0011147, 0, 0.0892), (0, 0, 3.1416),
              -2.8798, 2.8798, 20.944, 40),
        1.391, (-1.4403e-6, -0.00074041, 0.056573),
        (0.00058101, -7.5672e-9, -2.9207e-8, 0.00070857, 8.5639e-7, 0.00044583),
        (Shape("cylinder", (0.036, 0.03), (0, 0, 0.015), "motor"),
         Shape("cylinder", (0.05, 0.072), (0, 0, 0.0615), "motor", _ALONG_Y)),
    ),
    Link(
        "arm_seg2",
        Joint("arm_joint2", "arm_seg1", (0, -0.00004, 0.0615), (1.5708, 0, 0),
              0, 3.1415, 20.944, 40),
        1.3, (0.23622, 0.016356, 9.154e-5),
        (0.00060643, -0.00041827, 0.00014951, 0.0075939, 8.093e-6, 0.0075715),
        (Shape("cylinder", (0.04, 0.088), (0, 0, 0), "shell"),
         Shape("box", (0.33, 0.042, 0.056), (0.175, 0.01, 0), "shell", (0, 0, 0.057)),
         Shape("cylinder", (0.035, 0.08), (0.34928, 0.02, 0), "motor")),
    ),
    Link(
        "arm_seg3",
        Joint("arm_joint3", "arm_seg2", (0.34928, 0.02, 0), (0, 0, 1.5708),
              -3.3161, 0, 7.5398, 27),
        0.818, (0.054443, 0.045347, 0.00042807),
        (0.0013904, -0.00022559, 9.6874e-6, 0.00059564, 7.1658e-6, 0.0014962),
        (Shape("box", (0.105, 0.052, 0.066), (0.045, 0, 0), "shell"),
         Shape("cylinder", (0.025, 0.22), (0.07, 0.13, 0), "shell", _ALONG_Y)),
    ),
    Link(
        "arm_seg4",
        Joint("arm_joint4", "arm_seg3", (0.07, -0.00395, -0.00004), (-1.5708, 1.5708, 0),
              -2.8798, 2.8798, 25.133, 7),
        0.816, (7.6256e-7, -0.0021448, 0.27415),
        (9.7042e-5, -5.177e-9, -2.2681e-9, 0.00010174, 8.2528e-7, 8.4501e-5),
        (Shape("cylinder", (0.0315, 0.062), (0, 0, 0.2776), "motor", _ALONG_Y),),
    ),
    Link(
        "arm_seg5",
        Joint("arm_joint5", "arm_seg4", (0, 0, 0.2776), (-1.5708, 0, 3.1416),
              -1.6581, 1.6581, 25.133, 7),
        0.801, (-3.9997e-6, -0.05431, 0.0034482),
        (0.00011332, 7.432e-8, 1.368e-8, 8.3999e-5, -1.6234e-5, 9.8497e-5),
        (Shape("cylinder", (0.029, 0.068), (0, -0.05, 0), "shell", _ALONG_Y),),
    ),
    Link(
        FLANGE_FRAME,
        # Galaxea gives both 105 and 165 degrees for this joint. The narrower range is the safe one.
        Joint("arm_joint6", "arm_seg5", (0, -0.1575, -0.00023266), (1.5708, 0, 0),
              -1.8326, 1.8326, 25.133, 7),
        0.465, (2.406e-6, -9.4582e-8, -0.038796),
        (0.00011445, 3.336e-10, 1.4799e-8, 0.00011239, -6.1057e-10, 7.4519e-5),
        (Shape("cylinder", (0.03, 0.062), (0, 0, -0.043), "motor"),
         Shape("box", (0.03, 0.082, 0.014), (0, 0, -0.005), "shell")),
    ),
    _finger("gripper1", (0.014, -0.011914, 0.003125), (1.5708, -1.5708, 3.1415)),
    _finger("gripper2", (-0.014, 0.011914, 0.003125), (-1.5708, -1.5708, 3.1415)),
)
# fmt: on

JOINTS = tuple(link.joint for link in LINKS if link.joint is not None)
ARM_JOINTS = JOINTS[:6]
FINGER_JOINTS = JOINTS[6:]
