"""The A1 as a MuJoCo model with position servos."""

from __future__ import annotations

from xml.etree.ElementTree import Element, tostring

import mujoco

from tfp_sim.a1 import description as a1
from tfp_sim.markup import add, section
from tfp_sim.physics import ARM_CONTACT, DAMPING_OVER_STIFFNESS_S, NO_CONTACT, empty_document

# Galaxea publishes no gains, rotor inertia or friction, so these are ours, by `JOINT_NAMES`.
_STIFFNESS = (2000, 2400, 1500, 300, 300, 150, 1500)
_ARMATURE = (0.05, 0.05, 0.04, 0.01, 0.01, 0.01, 0.2)
_DAMPING = (0.5, 0.5, 0.5, 0.1, 0.1, 0.1, 0.0)
_GRIP_FORCE_N = 100


def arm_document() -> Element:
    """The arm alone as an MJCF tree, with its base at the origin, for a scene to add to.

    `qpos` starts with the six arm joints and the two fingers; `ctrl` is in `JOINT_NAMES` order.
    """
    root = empty_document("galaxea_a1")
    bodies: dict[str, Element] = {}
    for link in a1.LINKS:
        parent = bodies[link.joint.parent] if link.joint else section(root, "worldbody")
        bodies[link.name] = _add_link(parent, link)
    add(bodies[a1.FLANGE_FRAME], "site", name=a1.TOOL_FRAME, pos=(0, 0, a1.TOOL_OFFSET_M), group=5)
    _add_servos(root)
    return root


def _add_link(parent: Element, link: a1.Link) -> Element:
    joint = link.joint
    placement = {"pos": joint.xyz, "euler": joint.rpy} if joint else {}
    body = add(parent, "body", name=link.name, gravcomp=1, **placement)
    xx, xy, xz, yy, yz, zz = link.inertia
    add(body, "inertial", pos=link.centre, mass=link.mass, fullinertia=(xx, yy, zz, xy, xz, yz))
    if joint:
        index = min(a1.JOINTS.index(joint), len(a1.ARM_JOINTS))
        add(
            body,
            "joint",
            name=joint.name,
            type="hinge" if joint.kind == "revolute" else "slide",
            range=(joint.lower, joint.upper),
            armature=_ARMATURE[index],
            damping=_DAMPING[index],
            # Holding the arm up uses part of each motor's torque, as on the real one.
            actuatorgravcomp=True,
            actuatorfrcrange=(-joint.effort, joint.effort),
        )
    for shape in link.shapes:
        size = [length / 2 for length in shape.size]
        if shape.kind == "cylinder":
            size[0] = shape.size[0]
        look = {"type": shape.kind, "size": size, "rgba": a1.COLOURS[shape.colour]}
        contact = ARM_CONTACT if joint else NO_CONTACT
        add(body, "geom", pos=shape.xyz, euler=shape.rpy, **look, **contact)
    return body


def _add_servos(root: Element) -> None:
    first, second = (joint.name for joint in a1.FINGER_JOINTS)
    add(section(root, "equality"), "joint", joint1=first, joint2=second, solref=(0.005, 1))
    opening = add(section(root, "tendon"), "fixed", name="gripper")
    for finger in (first, second):
        add(opening, "joint", joint=finger, coef=1)

    for index, name in enumerate(a1.JOINT_NAMES):
        stiffness = _STIFFNESS[index]
        gains = {"kp": stiffness, "kv": stiffness * DAMPING_OVER_STIFFNESS_S - _DAMPING[index]}
        drive: dict[str, object] = {"joint": name, "inheritrange": 1}
        if name == "gripper":
            drive = {
                "tendon": name,
                "ctrlrange": (0, a1.GRIPPER_STROKE_M),
                "forcerange": (-_GRIP_FORCE_N, _GRIP_FORCE_N),
            }
        add(section(root, "actuator"), "position", name=name, **gains, **drive)


def mjcf() -> str:
    """The arm alone as MJCF text."""
    return tostring(arm_document(), encoding="unicode")


def arm_model() -> mujoco.MjModel:
    """A new model of the arm alone, with a site called `tool`. It needs no renderer."""
    return mujoco.MjModel.from_xml_string(mjcf())
