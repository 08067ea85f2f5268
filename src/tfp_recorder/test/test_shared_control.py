"""Each device takes a moving arm over from where it stops, and lets go at the hand-back."""

import numpy as np
import pytest

from driven_arm import DT_S, LB, DrivenArm
from tfp_recorder.teleop.leader import LeaderPose
from tfp_recorder.teleop.takeover import SharedControl
from tfp_sim import a1

FAR_FROM_THE_ARM = LeaderPose(np.full(6, 2.0), (1.0,))


class SharedArm(DrivenArm):
    """A policy swings the first joint until the driver, a little late, grants a take-over."""

    def __init__(self, teleop):
        super().__init__(teleop=teleop)
        self.asked_s = []
        self.owner = "policy"
        self.shared = SharedControl(lambda: self.asked_s.append(self.now_s))
        self.follower.track(self.arm.joint_names, a1.HOME + np.eye(7)[0] * 2)

    def run(self, seconds, each_step=lambda: None):
        for _ in range(round(seconds / DT_S)):
            self.now_s += DT_S
            if self.asked_s and self.now_s > self.asked_s[0] + 0.1:
                self.asked_s.clear()
                self.owner = "operator"
                self.follower.brake()
            self.shared.hear(self.owner, self.follower.moving and not self.targets)
            each_step()
            target = self.shared.step(self.control, self.joints, DT_S, self.now_s)
            if target is not None:
                assert self.owner == "operator"
                self.targets.append(target)
                self.rested = getattr(self, "rested", self.joints)
                self.follower.track(self.arm.joint_names, target)
            self.follower.step(round(self.now_s * 1e9))


def by_key(arm, engage):
    if engage:
        arm.press("r")
    arm.run(0.6)


def by_pad(arm, engage):
    arm.hold_pad(0.04, [LB])
    arm.hold_pad(0.56, [LB], up=0.5)


def by_leader(arm, engage):
    if engage:
        arm.press("c")
    arm.run(0.6, lambda: arm.control.move(FAR_FROM_THE_ARM, arm.now_s))


@pytest.mark.parametrize(
    ("teleop", "drive"), [("keyboard", by_key), ("gamepad", by_pad), ("leader", by_leader)]
)
def test_driving_starts_where_the_policy_left_the_arm(teleop, drive):
    arm = SharedArm(teleop)

    def idle():
        arm.pad.update([0.0] * 8, [False] * 11, arm.now_s)
        arm.control.move(FAR_FROM_THE_ARM, arm.now_s)

    arm.run(0.2, idle)
    assert arm.follower.moving and not arm.asked_s
    engaged_at = arm.joints
    drive(arm, engage=True)
    assert arm.owner == "operator" and arm.rested[0] > engaged_at[0] + 0.05
    assert arm.targets[0] == pytest.approx(arm.rested, abs=0.01)

    arm.owner = "policy"
    drive(arm, engage=False)
    assert arm.owner == "policy" and not arm.asked_s and not arm.control.engaged
