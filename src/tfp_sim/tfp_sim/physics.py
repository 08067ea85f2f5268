"""The time step and the collision classes that every arm and scene share."""

from __future__ import annotations

from xml.etree.ElementTree import Element

from tfp_sim.markup import add

PHYSICS_STEP_S = 0.0025

# A joint trails a steadily moving target by its damping over its stiffness, plus half of the
# 10 ms for which each command is held.
ACTUATION_DELAY_S = 0.03
DAMPING_OVER_STIFFNESS_S = 0.025

# An arm's coarse shapes overlap when it folds, so it does not hit itself.
ARM_CONTACT = {"contype": 1, "conaffinity": 0}
NO_CONTACT = {"contype": 0, "conaffinity": 0}
# Harder than MuJoCo's default, which the servos would push straight through.
WORLD_CONTACT = {
    "contype": 0,
    "conaffinity": 1,
    "priority": 1,
    "solref": (0.005, 1),
    "solimp": (0.999, 0.9999, 0.001),
}


def empty_document(name: str) -> Element:
    """An MJCF tree whose angles are a URDF's: radians, about fixed axes."""
    root = Element("mujoco", model=name)
    add(root, "compiler", angle="radian", eulerseq="XYZ")
    add(root, "option", timestep=PHYSICS_STEP_S, integrator="implicitfast")
    return root
