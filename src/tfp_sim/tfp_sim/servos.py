"""Any `Arm` as a MuJoCo model with position servos, made from its URDF."""

from __future__ import annotations

from xml.etree.ElementTree import Element, fromstring, tostring

import mujoco
import numpy as np
from numpy.typing import NDArray

from tfp_core.arm import Arm
from tfp_core.arm.urdf import MOVABLE, Joint, Mimic
from tfp_core.errors import TfpError
from tfp_sim import links
from tfp_sim.markup import add, section
from tfp_sim.physics import DAMPING_OVER_STIFFNESS_S, empty_document

# A URDF gives no gains or rotor inertia. This frequency damps the heaviest pose critically.
_NATURAL_FREQUENCY_RAD_S = 2 / DAMPING_OVER_STIFFNESS_S
_ARMATURE = {"hinge": 0.03, "slide": 0.2}
_WEIGHED_POSES = 32


def servo_document(arm: Arm) -> Element:
    """The arm alone as an MJCF tree. Bodies, joints and actuators have the URDF's names.

    `ctrl` is in the order of `arm.joint_names`. Gravity is compensated, and a joint that the arm
    does not command is fixed at zero.
    """
    root = empty_document(arm.name)
    section(root, "compiler").attrib.update(
        boundmass="0.001", boundinertia="1e-8", balanceinertia="true"
    )
    try:
        _add_link(root, section(root, "worldbody"), arm, fromstring(arm.urdf.text), None, 0)
        inertias = _greatest_inertias(_compile(root), arm)
    except ValueError as error:
        cause = " ".join(str(error).split())
        raise TfpError(f"{arm.urdf.source}: cannot be simulated: {cause}") from error
    for name, inertia in zip(arm.joint_names, inertias, strict=True):
        stiffness = inertia * _NATURAL_FREQUENCY_RAD_S**2
        gains = {"kp": stiffness, "kv": stiffness * DAMPING_OVER_STIFFNESS_S}
        add(section(root, "actuator"), "position", name=name, joint=name, **gains)
    return root


def servo_model(arm: Arm) -> mujoco.MjModel:
    """A new model of the arm alone. It needs no renderer."""
    return _compile(servo_document(arm))


class JointMap:
    """Converts between an arm's joint vectors and a model's, where mimic joints have places too."""

    def __init__(self, arm: Arm, model: mujoco.MjModel) -> None:
        drives = {
            joint.name: drive
            for joint in arm.urdf.joints.values()
            if (drive := _drive(arm, joint))
            and mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_JOINT, joint.name) >= 0
        }
        self._qpos = np.array([model.joint(name).qposadr[0] for name in drives])
        self._qvel = np.array([model.joint(name).dofadr[0] for name in drives])
        self._offsets = np.array([drive.offset for drive in drives.values()])
        self._gears = np.zeros((len(drives), len(arm.joint_names)))
        for row, drive in enumerate(drives.values()):
            self._gears[row, arm.joint_names.index(drive.joint)] = drive.multiplier
        # Least squares, since a model may have only the fingers that mimic a gripper's opening.
        self._readout = (self._gears / (self._gears**2).sum(axis=0)).T

    def place(self, data: mujoco.MjData, joints: NDArray[np.float64]) -> None:
        data.qpos[self._qpos] = self._gears @ joints + self._offsets

    def positions(self, data: mujoco.MjData) -> NDArray[np.float64]:
        return self._readout @ (data.qpos[self._qpos] - self._offsets)

    def velocities(self, data: mujoco.MjData) -> NDArray[np.float64]:
        return self._readout @ data.qvel[self._qvel]


def _compile(root: Element) -> mujoco.MjModel:
    return mujoco.MjModel.from_xml_string(tostring(root, encoding="unicode"))


def _drive(arm: Arm, joint: Joint) -> Mimic | None:
    """How a joint follows the arm's commands, if it does."""
    drive = joint.mimic or Mimic(joint.name, multiplier=1.0, offset=0.0)
    return drive if joint.kind in MOVABLE and drive.joint in arm.joint_names else None


def _add_link(
    root: Element, parent: Element, arm: Arm, robot: Element, joint: Joint | None, moved_by: int
) -> None:
    """Add the link below `joint` and all that hangs on it. `moved_by` counts the joints above."""
    name = joint.child if joint else arm.urdf.root
    placement = {"pos": joint.xyz, "euler": joint.rpy} if joint else {}
    body = add(parent, "body", gravcomp=1, **placement)
    if name != "world":  # MuJoCo keeps that name for itself.
        body.set("name", name)
    if joint and _drive(arm, joint):
        _add_joint(root, body, robot, joint)
        moved_by += 1
    link = next(link for link in robot.findall("link") if link.get("name") == name)
    below = [each for each in arm.urdf.joints.values() if each.parent == name]
    links.add_inertial(link, body)
    if not links.add_shapes(robot, link, body, solid=moved_by > 0):
        ends = [each.xyz for each in below] + [t.offset_m for t in arm.tools if t.link == name]
        # The first moving link's rod may well start inside the table.
        links.add_rods(body, ends, solid=moved_by > 1)
    for each in below:
        _add_link(root, body, arm, robot, each, moved_by)


def _add_joint(root: Element, body: Element, robot: Element, joint: Joint) -> None:
    kind = "slide" if joint.kind == "prismatic" else "hinge"
    settings: dict[str, object] = {"type": kind, "axis": joint.axis, "armature": _ARMATURE[kind]}
    if mimic := joint.mimic:
        coupling = {"polycoef": (mimic.offset, mimic.multiplier, 0, 0, 0), "solref": (0.005, 1)}
        add(section(root, "equality"), "joint", joint1=joint.name, joint2=mimic.joint, **coupling)
    else:
        if joint.kind != "continuous":
            settings["range"] = (joint.lower, joint.upper)
        element = next(each for each in robot.findall("joint") if each.get("name") == joint.name)
        [effort] = links.numbers(element, "limit", "effort", (0,))
        if effort > 0:
            settings["actuatorfrcrange"] = (-effort, effort)
    add(body, "joint", name=joint.name, **settings)


def _greatest_inertias(model: mujoco.MjModel, arm: Arm) -> NDArray[np.float64]:
    """The most inertia that each commanded joint has to move, over a sample of poses."""
    data = mujoco.MjData(model)
    joints = JointMap(arm, model)
    dofs = [model.joint(name).dofadr[0] for name in arm.joint_names]
    rng = np.random.default_rng(0)
    greatest = np.zeros(len(dofs))
    momentum = np.zeros(model.nv)
    for _ in range(_WEIGHED_POSES):
        joints.place(data, rng.uniform(arm.limits.lower, arm.limits.upper))
        mujoco.mj_fwdPosition(model, data)
        for index, dof in enumerate(dofs):
            mujoco.mj_mulM(model, data, momentum, np.eye(model.nv)[dof])
            greatest[index] = max(greatest[index], momentum[dof])
    return greatest
