"""A way of driving and the driver's own motion code, stepped together in simulated time."""

import numpy as np

from tfp_core.arm import Kinematics, Workspace
from tfp_core.motion import Follower
from tfp_recorder.parameters import TeleopSettings
from tfp_recorder.teleop.controls import make_control
from tfp_recorder.teleop.gamepad import Gamepad
from tfp_recorder.teleop.leader import LeaderPose
from tfp_sim import a1

A1_BOX = (-0.3, -0.7, 0.0), (0.85, 0.7, 0.9)
DT_S = 0.02
LB = 4
RB = 5


class DrivenArm:
    def __init__(self, start=a1.HOME, arm=a1.A1, box=A1_BOX, leader_angles=None, **options):
        self.arm = arm
        workspace = Workspace(arm, *box) if box else None
        self._angles = leader_angles or arm.dof
        self.pad = Gamepad("xbox")
        self.control = make_control(
            TeleopSettings(**options), arm, workspace, self.pad, leader_angles
        )
        self.follower = Follower(arm.limits, start, 0)
        self.now_s = 0.0
        self.enabled = True
        self.targets = []

    @property
    def joints(self):
        return self.follower.position

    @property
    def tool(self):
        return Kinematics(self.arm).tool_pose(self.joints)[0]

    def run(self, seconds, each_step=lambda: None):
        for _ in range(round(seconds / DT_S)):
            self.now_s += DT_S
            each_step()
            target = self.control.step(self.joints if self.enabled else None, DT_S, self.now_s)
            if target is not None:
                self.targets.append(target)
                self.follower.track(self.arm.joint_names, target)
            self.follower.step(round(self.now_s * 1e9))

    def press(self, key):
        self.control.press(key, self.now_s)

    def hold_pad(self, seconds, buttons=(), **axes):
        order = ("left", "forward", "lt", "turn", "up", "rt", "cross_left", "cross_up")
        state = [axes.get(name, 0.0) for name in order], [i in buttons for i in range(11)]
        self.run(seconds, lambda: self.pad.update(*state, self.now_s))

    def grip(self):
        self.hold_pad(0.1)
        self.hold_pad(0.1, [LB])
        assert self.control.engaged

    def lead(self, seconds, angles, opening=0.5):
        pose = LeaderPose(np.zeros(self._angles) + angles, (opening,))
        self.run(seconds, lambda: self.control.move(pose, self.now_s))
