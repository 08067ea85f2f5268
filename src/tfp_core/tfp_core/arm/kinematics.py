"""Where an arm's tool is, and joint positions that put it somewhere."""

from __future__ import annotations

from collections.abc import Sequence

import mujoco
import numpy as np
from numpy.typing import ArrayLike, NDArray

from tfp_core.arm.arm import Arm, Tool
from tfp_core.arm.urdf import MOVABLE, Joint, Mimic

Joints = Sequence[float] | NDArray[np.float64]

_REACH_STEPS = 100
_MAX_STEP_RAD = 0.3
_REACHED = 1e-6


class Kinematics:
    """One tool's frame in the URDF's root link. In joint vectors the grippers are optional.

    Joints on the way to the tool that the arm does not command count as being at zero. An instance
    belongs to one thread at a time.
    """

    def __init__(self, arm: Arm, tool: Tool | None = None) -> None:
        self.arm = arm
        self.tool = tool or arm.tools[0]
        chain = arm.urdf.chain(self.tool.link)
        self._model = _chain_model(chain, self.tool)
        self._data = mujoco.MjData(self._model)
        self._gears, self._offsets = _coupling(arm, [j for j in chain if j.kind in MOVABLE])
        self._direct = not self._offsets.any() and np.array_equal(self._gears, np.eye(arm.dof))
        self._dof = arm.dof
        self._axis = np.array(self.tool.axis) / np.linalg.norm(self.tool.axis)
        # These are views of MuJoCo's own arrays.
        self._qpos = self._data.qpos
        self._position = self._data.site_xpos[0]
        self._rotation = self._data.site_xmat[0].reshape(3, 3)

    def locate(self, joints: Joints) -> list[float]:
        """The tool's position in plain floats, since the guards ask many times for a command."""
        moving = joints[: self._dof]
        self._qpos[:] = moving if self._direct else self._gears @ moving + self._offsets
        mujoco.mj_kinematics(self._model, self._data)
        return self._position.tolist()

    def tool_pose(self, joints: ArrayLike) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The tool's position (3,), and the rotation (3, 3) of its link."""
        return np.array(self.locate(np.asarray(joints, np.float64))), self._rotation.copy()

    def direction(self, joints: Joints) -> NDArray[np.float64]:
        """The unit vector (3,) along which the tool points."""
        self.locate(joints)
        return self._rotation @ self._axis

    def jacobian(self, joints: Joints) -> NDArray[np.float64]:
        """The tool's linear and then angular velocity for each arm joint's, (6, dof)."""
        self.locate(joints)
        mujoco.mj_comPos(self._model, self._data)
        jacobian = np.zeros((6, self._model.nv))
        mujoco.mj_jacSite(self._model, self._data, jacobian[:3], jacobian[3:], 0)
        return jacobian @ self._gears

    def reach(
        self, position: ArrayLike, start: ArrayLike, direction: ArrayLike = (0, 0, -1)
    ) -> NDArray[np.float64]:
        """Joints near `start` that put the tool at `position`, pointing along a unit `direction`.

        Grippers, and a joint that only spins the tool, stay as in `start`. Raises ValueError if
        the place is out of reach.
        """
        joints = np.array(start, np.float64)
        moving = joints[: self._dof]
        limits = self.arm.limits
        for _ in range(_REACH_STEPS):
            axis = self.direction(joints)
            error = np.concatenate(
                [np.asarray(position) - self._position, np.asarray(direction) - axis]
            )
            if np.abs(error).max() < _REACHED:
                return joints
            jacobian = self.jacobian(joints)
            jacobian[3:] = np.cross(jacobian[3:], axis, axisa=0, axisc=0)
            step = np.linalg.lstsq(jacobian, error, rcond=1e-4)[0]
            moving += step * _MAX_STEP_RAD / max(np.abs(step).max(), _MAX_STEP_RAD)
            moving[:] = moving.clip(limits.lower[: self._dof], limits.upper[: self._dof])
        raise ValueError(f"the tool cannot reach {np.round(np.asarray(position), 3).tolist()}")


def _chain_model(chain: Sequence[Joint], tool: Tool) -> mujoco.MjModel:
    """A MuJoCo model of the frames alone, with one site at the tool."""
    spec = mujoco.MjSpec()
    body = spec.worldbody
    for joint in chain:
        rotation = np.zeros(4)
        mujoco.mju_euler2Quat(rotation, np.array(joint.rpy), "XYZ")
        # Kinematics needs no mass, but MuJoCo refuses a moving body that has none.
        body = body.add_body(pos=joint.xyz, quat=rotation, mass=1, inertia=(1, 1, 1))
        body.ipos = (0, 0, 0)
        body.explicitinertial = True
        if joint.kind in MOVABLE:
            kinds = mujoco.mjtJoint
            kind = kinds.mjJNT_SLIDE if joint.kind == "prismatic" else kinds.mjJNT_HINGE
            body.add_joint(type=kind, axis=joint.axis)
    body.add_site(pos=tool.offset_m)
    return spec.compile()


def _coupling(
    arm: Arm, movable: Sequence[Joint]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The chain's positions are `gears @ joints + offsets`."""
    gears = np.zeros((len(movable), arm.dof))
    offsets = np.zeros(len(movable))
    for row, joint in enumerate(movable):
        drive = joint.mimic or Mimic(joint.name, multiplier=1.0, offset=0.0)
        offsets[row] = drive.offset
        if drive.joint in arm.arm_joint_names:
            gears[row, arm.arm_joint_names.index(drive.joint)] = drive.multiplier
    return gears, offsets
