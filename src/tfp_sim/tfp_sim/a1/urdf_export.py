"""The A1 as a URDF, for `robot_state_publisher`, RViz and Foxglove."""

from __future__ import annotations

from xml.etree.ElementTree import Element, indent, tostring

from tfp_sim.a1 import description as a1
from tfp_sim.markup import add


def urdf() -> str:
    """URDF text whose movable joints are `JOINT_NAMES`. The fingers mimic `gripper`."""
    robot = Element("robot", name="galaxea_a1")
    for name, rgba in a1.COLOURS.items():
        add(add(robot, "material", name=name), "color", rgba=rgba)
    for link in a1.LINKS:
        _add_link(robot, link)
        if link.joint:
            joint = _add_joint(robot, link.joint, link.name)
            if link.joint in a1.FINGER_JOINTS:
                add(joint, "mimic", joint="gripper", multiplier=0.5)

    # `joint_states` carries the whole opening, which no single finger travels.
    add(robot, "link", name="gripper_opening")
    opening = a1.Joint(
        "gripper",
        a1.FLANGE_FRAME,
        (0, 0, 0),
        (0, 0, 0),
        0,
        a1.GRIPPER_STROKE_M,
        0.5,
        100,
        "prismatic",
    )
    _add_joint(robot, opening, "gripper_opening")

    add(robot, "link", name=a1.TOOL_FRAME)
    tool = add(robot, "joint", name="tool_joint", type="fixed")
    add(tool, "parent", link=a1.FLANGE_FRAME)
    add(tool, "child", link=a1.TOOL_FRAME)
    add(tool, "origin", xyz=(0, 0, a1.TOOL_OFFSET_M))
    indent(robot)
    return tostring(robot, encoding="unicode") + "\n"


def _add_link(robot: Element, link: a1.Link) -> None:
    element = add(robot, "link", name=link.name)
    inertial = add(element, "inertial")
    add(inertial, "origin", xyz=link.centre)
    add(inertial, "mass", value=link.mass)
    moments = zip(("ixx", "ixy", "ixz", "iyy", "iyz", "izz"), link.inertia, strict=True)
    add(inertial, "inertia", **dict(moments))
    for shape in link.shapes:
        for purpose in ("visual", "collision"):
            part = add(element, purpose)
            add(part, "origin", xyz=shape.xyz, rpy=shape.rpy)
            geometry = add(part, "geometry")
            if shape.kind == "box":
                add(geometry, "box", size=shape.size)
            else:
                add(geometry, "cylinder", radius=shape.size[0], length=shape.size[1])
            if purpose == "visual":
                add(part, "material", name=shape.colour)


def _add_joint(robot: Element, joint: a1.Joint, child: str) -> Element:
    element = add(robot, "joint", name=joint.name, type=joint.kind)
    add(element, "parent", link=joint.parent)
    add(element, "child", link=child)
    add(element, "origin", xyz=joint.xyz, rpy=joint.rpy)
    add(element, "axis", xyz=(0, 0, 1))
    bounds = {"lower": joint.lower, "upper": joint.upper}
    add(element, "limit", velocity=joint.velocity, effort=joint.effort, **bounds)
    return element
