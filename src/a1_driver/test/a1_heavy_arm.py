"""A scene's arm with its weight: it has only the torque that the vendor's command asks for."""

import mujoco
import numpy as np

from tfp_sim import a1
from tfp_sim.scenes import make_scene, props

CUBE_AT_M = (0.35, 0.0)
GRIPPER_BODIES = ("arm_seg6", "gripper1", "gripper2")


class HeavyArm:
    """A hand supports it until its first command. The tracker's model of it may lack the gripper,
    as the vendor's default does."""

    def __init__(self, scene, tracker_knows_the_gripper=True):
        self.scene, self.powered = scene, True
        self.joint_positions, self.joint_velocities = scene.joint_positions, scene.joint_velocities
        self._belief = a1.arm_model()
        if not tracker_knows_the_gripper:
            for name in GRIPPER_BODIES:
                self._belief.body(name).mass = 1e-4
        self._believed = mujoco.MjData(self._belief)

    def holding_torques(self, pose):
        """The tracker's feed-forward."""
        self._believed.qpos[:6] = pose
        mujoco.mj_forward(self._belief, self._believed)
        return self._believed.qfrc_bias[:6].tolist()

    def drive(self, command):
        """Torque = kp (p_des - q) + kd (v_des - dq) + t_ff. None leaves the motors limp."""
        model, on = self.scene.model, self.powered and command is not None
        kp, kd, v_des, t_ff = (
            np.array(command[key]) if on else np.zeros(6) for key in ("kp", "kd", "v_des", "t_ff")
        )
        model.body_gravcomp[:] = 0
        model.actuator_gainprm[:6, 0] = kp
        model.actuator_biasprm[:6, :3] = np.column_stack([t_ff + kd * v_des, -kp, -kd])

    def step(self, targets, dt_s):
        self.scene.step(targets, dt_s)


def cube_on_the_table():
    """The open gripper is 6 cm above the table, over a cube."""
    scene = make_scene("counting_pick_and_place")
    scene._place_arm(over_the_cube(0.06, props.OPEN_M))
    scene.data.joint("cube").qpos = (*CUBE_AT_M, props.CUBE_M / 2, 1, 0, 0, 0)
    mujoco.mj_forward(scene.model, scene.data)
    return scene


def over_the_cube(height_m, opening_m, behind_m=0.0):
    x, y = CUBE_AT_M
    return a1.Kinematics().reach((x - behind_m, y, height_m), [*a1.HOME[:6], opening_m])


def pick(lowest_m):
    """Times in seconds and poses. The tool comes down 4 cm short of the cube, slides up to it at
    `lowest_m`, grips and lifts."""
    way = np.array(
        [  # seconds, height, opening, distance short of the cube
            (0.0, 0.06, props.OPEN_M, 0),
            (0.3, 0.06, props.OPEN_M, 0),
            (1.3, lowest_m, props.OPEN_M, 0.04),
            (2.3, lowest_m, props.OPEN_M, 0),
            (2.6, lowest_m, props.OPEN_M, 0),
            (3.2, lowest_m, props.GRASPING_M, 0),
            (3.4, lowest_m, props.GRASPING_M, 0),
            (4.4, 0.08, props.GRASPING_M, 0),
        ]
    )
    times_s = np.arange(47) / 10
    columns = (np.interp(times_s, way[:, 0], column) for column in way.T[1:])
    return times_s, np.array([over_the_cube(*point) for point in zip(*columns, strict=True)])
