"""Where the A1's tool is, and joint angles that put it somewhere."""

from __future__ import annotations

import threading

import mujoco
import numpy as np
from numpy.typing import ArrayLike, NDArray

from tfp_sim.a1.description import ARM_JOINTS, TOOL_FRAME
from tfp_sim.a1.model import arm_model

_LOWER = np.array([joint.lower for joint in ARM_JOINTS])
_UPPER = np.array([joint.upper for joint in ARM_JOINTS])
_MAX_STEP_RAD = 0.3


class Kinematics:
    """The tool frame in `base_link`. Joints are in `JOINT_NAMES` order; the gripper is optional.

    An instance belongs to one thread at a time.
    """

    def __init__(self) -> None:
        self._model = arm_model()
        self._data = mujoco.MjData(self._model)
        self._tool = self._model.site(TOOL_FRAME).id

    def tool_pose(self, joints: ArrayLike) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Position (3,) and rotation (3, 3). The fingers point along the rotation's z."""
        self._data.qpos[:6] = np.asarray(joints)[:6]
        mujoco.mj_kinematics(self._model, self._data)
        rotation = self._data.site_xmat[self._tool].reshape(3, 3)
        return self._data.site_xpos[self._tool].copy(), rotation.copy()

    def reach(
        self, position: ArrayLike, start: ArrayLike, direction: ArrayLike = (0, 0, -1)
    ) -> NDArray[np.float64]:
        """Joints near `start` that put the tool at `position`, pointing along a unit `direction`.

        Joint 6 and the gripper stay as in `start`. Raises ValueError if it is out of reach.
        """
        joints = np.array(start, np.float64)
        jacobian = np.zeros((6, self._model.nv))
        for _ in range(100):
            at, rotation = self.tool_pose(joints)
            axis = rotation[:, 2]
            error = np.concatenate([np.subtract(position, at), np.subtract(direction, axis)])
            if np.abs(error).max() < 1e-6:
                return joints
            mujoco.mj_comPos(self._model, self._data)
            mujoco.mj_jacSite(self._model, self._data, jacobian[:3], jacobian[3:], self._tool)
            x, y, z = axis
            turning = np.array([[0, z, -y], [-z, 0, x], [y, -x, 0]]) @ jacobian[3:, :5]
            step = np.linalg.lstsq(np.vstack([jacobian[:3, :5], turning]), error, rcond=1e-4)[0]
            joints[:5] += step * min(1.0, _MAX_STEP_RAD / max(np.abs(step).max(), 1e-12))
            joints[:6] = joints[:6].clip(_LOWER, _UPPER)
        raise ValueError(f"the tool cannot reach {np.round(np.asarray(position), 3).tolist()}")


_per_thread = threading.local()


def tool_position(joints: ArrayLike) -> NDArray[np.float64]:
    """The tool's position in `base_link`, (..., 3), for joints of shape (..., 6) or (..., 7)."""
    if not hasattr(_per_thread, "kinematics"):
        _per_thread.kinematics = Kinematics()
    poses = np.asarray(joints, np.float64)
    rows = [_per_thread.kinematics.tool_pose(row)[0] for row in poses.reshape(-1, poses.shape[-1])]
    return np.reshape(rows, (*poses.shape[:-1], 3))
