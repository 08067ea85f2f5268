"""The ros2_control link's settings, trajectories and feedback, on simulated time."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from control_arms import FIVE, FIVE_URDF, LEFT, PAIR_URDF, RIGHT, SEVEN, SEVEN_URDF
from tfp_core.arm import Arm, ArmFollower, Urdf
from tfp_core.config import validate
from tfp_core.errors import TfpError
from tfp_core.motion.limiter import Limiter
from tfp_core.sensing.stamps import to_ns, to_s
from tfp_driver.links.ros2_control.feedback import FeedbackMerger
from tfp_driver.links.ros2_control.outputs import GoalThrottle, braking_trajectory
from tfp_driver.links.ros2_control.settings import Ros2Control
from tfp_driver.simulation.controllers import TrajectoryController
from tfp_driver.simulation.mock_arm import LAG_S, MockArm
from tfp_ros.convert import to_joint_state

FIVE_ARM = Arm.from_urdf(Urdf(FIVE_URDF))
SEVEN_ARM = Arm.from_urdf(Urdf(SEVEN_URDF), grippers=["finger"])
PAIR = Arm.from_urdf(Urdf(PAIR_URDF), grippers=["left_finger", "right_finger"])
START_NS = to_ns(100)
TICK_NS = to_ns(0.01)


def routes(arm, **keys):
    found = validate(Ros2Control, keys, "rig.yaml").routes(arm)
    return {route.name: route.joints for route in found}


def test_an_output_without_joints_takes_those_that_are_left():
    assert routes(SEVEN_ARM, trajectory="arm") == {"arm": (*SEVEN, "finger")}
    assert routes(SEVEN_ARM, positions="arm", gripper="jaw") == {"arm": SEVEN, "jaw": ("finger",)}
    left = {"trajectory": "left", "joints": [*LEFT[::-1], "left_finger"]}
    assert routes(PAIR, trajectory="right", controllers=[left]) == {
        "left": (*LEFT[::-1], "left_finger"),
        "right": (*RIGHT, "right_finger"),
    }


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({}, "No controller commands pan, lift"),
        ({"trajectory": "a b"}, "not a ROS name"),
        ({"trajectory": "a", "positions": "b"}, "only one of trajectory and positions"),
        ({"trajectory": "a", "joint_states": []}, "needs a topic"),
        ({"joint_commands": "/joint_states"}, "both feedback and commands"),
        ({"trajectory": "a", "gripper": "b"}, "needs an arm with one gripper"),
        ({"controllers": [{"joints": ["pan"]}]}, "exactly one of"),
        ({"controllers": [{"gripper": "a", "joints": ["pan", "lift"]}]}, "exactly one joint"),
        ({"controllers": [{"positions": "a", "joints": ["pam"]}]}, "'pam'.*pan"),
        ({"controllers": [{"positions": "a", "joints": ["pan", "pan"]}]}, "'pan' twice"),
        ({"trajectory": "a", "controllers": [{"positions": "a", "joints": FIVE}]}, "listed twice"),
        ({"trajectory": "a", "controllers": [{"positions": "b", "joints": FIVE}]}, "no joint for"),
    ],
)
def test_a_wrong_section_is_refused_with_its_cause(keys, cause):
    with pytest.raises(TfpError, match=cause):
        routes(FIVE_ARM, **keys)


@given(st.lists(st.floats(-2, 2), min_size=5, max_size=5))
def test_the_controller_takes_any_trajectory_and_brakes_as_the_follower_would(speeds):
    limits = FIVE_ARM.limits
    controller = TrajectoryController(FIVE[::-1], pytest.fail)
    controller.receive(braking_trajectory(limits, np.zeros(5), np.array(speeds)), START_NS)
    lagging = np.full(5, -0.1)
    for time_ns in range(0, to_ns(0.6), 7_000_000):
        target = controller.update(START_NS + time_ns, lagging, lagging)[::-1]
        expected, _ = Limiter(limits).brake(([0.0] * 5, speeds), to_s(time_ns))
        assert target == pytest.approx(expected, abs=1e-5)


class Drive:
    """A follower that swings the mock arm's first joint through its trajectory controller."""

    def __init__(self):
        self.controller = TrajectoryController(FIVE, pytest.fail)
        self.mock = MockArm(FIVE_ARM.urdf, [self.controller], START_NS)
        self.follower = ArmFollower(FIVE_ARM.limits, None, np.zeros(5), START_NS, brakes_alone=True)
        self.follower.track(FIVE, [2.5, 0, 0, 0, 0])
        self.now_ns = START_NS

    def run(self, seconds, sending=True):
        """Returns the first joint's position at each tick."""
        positions = []
        for _ in range(round(seconds * 100)):
            self.now_ns += TICK_NS
            if sending:
                position = self.follower.step(self.now_ns)
                message = braking_trajectory(FIVE_ARM.limits, position, self.follower.velocity)
                self.controller.receive(message, self.now_ns)
            self.mock.step(self.now_ns)
            positions.append(self.mock.position[0])
        return np.array(positions)


def test_streamed_trajectories_add_no_lag_to_the_servos_own():
    drive = Drive()
    drive.run(0.8)
    assert drive.follower.velocity[0] == 2
    assert 0 < drive.follower.position[0] - drive.mock.position[0] < 2 * LAG_S


@pytest.mark.parametrize("death_s", [0.2, 0.8, 1.4])
def test_the_last_trajectory_brings_the_arm_to_rest_inside_its_limits(death_s):
    drive = Drive()
    drive.run(death_s)
    assert drive.follower.moving
    positions = drive.run(1.5, sending=False)
    assert positions[-1] == pytest.approx(drive.follower.stopping_position[0], abs=1e-6)
    assert positions.max() <= positions[-1] + 1e-6 < 2.5
    assert np.abs(drive.mock.velocity).max() < 1e-6


def test_after_a_stall_of_the_driver_the_arm_is_not_thrown_back():
    drive = Drive()
    positions = np.concatenate([drive.run(0.6), drive.run(0.3, sending=False), drive.run(0.5)])
    assert (np.diff(positions) >= 0).all()


def test_a_gripper_gets_few_goals_none_at_first_and_the_last_exactly():
    throttle = GoalThrottle(span=0.04)
    targets = np.concatenate([np.full(50, 0.04), np.linspace(0.04, 0.01, 33), np.full(99, 0.01)])
    goals = [
        target
        for tick, target in enumerate(targets)
        if throttle.is_due(target, not 50 <= tick < 83, tick * TICK_NS)
    ]
    assert 2 <= len(goals) <= 5
    assert goals[0] < 0.04 and goals[-1] == 0.01


class Listener:
    def __init__(self):
        self.merger = FeedbackMerger(SEVEN_ARM, 0.25, "/joint_states")
        self.now_ns = START_NS

    def hear(self, names, positions, stamp_ns=None, after_s=0.01):
        self.now_ns += to_ns(after_s)
        message = to_joint_state(self.now_ns if stamp_ns is None else stamp_ns, names, positions)
        self.merger.take(message, self.now_ns, self.now_ns)
        return self.merger.unfit(self.now_ns)


def test_feedback_is_merged_by_name_and_paced_by_the_arm():
    listener = Listener()
    assert "no feedback has come on /joint_states" in listener.merger.unfit(START_NS)
    assert "no position for finger (it names axis_1" in listener.hear(SEVEN, [0] * 7)
    listener.hear(["finger_twin", "finger"], [9, 0.02])
    assert listener.hear(["wheel", *SEVEN[::-1]], [9, 7, 6, 5, 4, 3, 2, 1], stamp_ns=0)
    assert listener.hear(["finger"], [0.02], after_s=0.24)
    assert not listener.hear(["wheel", *SEVEN[::-1]], [9, 7, 6, 5, 4, 3, 2, 1], after_s=0.02)
    feedback = listener.merger.feedback
    assert feedback.position.tolist() == [1, 2, 3, 4, 5, 6, 7, 0.02]
    assert feedback.stamp_ns == listener.now_ns
    listener.hear(["finger"], [0.021])
    assert listener.merger.feedback is feedback


@pytest.mark.parametrize(
    ("names", "positions", "stamp_ns"),
    [
        (["wheel"], [0], None),
        (["finger"], [math.nan], None),
        (["finger"], [], None),
        (["finger"], [0.02], START_NS),
    ],
    ids=["absent", "nan", "unpaired", "frozen"],
)
def test_one_silent_publisher_makes_the_arm_unfit(names, positions, stamp_ns):
    listener = Listener()
    listener.hear(["finger"], [0.02], START_NS)
    assert not listener.hear(SEVEN, [0] * 7)
    listener.hear(names, positions, stamp_ns, after_s=0.3)
    assert "no feedback for finger on" in listener.hear(SEVEN, [0] * 7)


def test_two_publishers_may_share_a_joint_only_while_they_agree():
    listener = Listener()
    listener.hear(["finger"], [0.02])
    listener.hear(SEVEN, [3.14, *[0] * 6])
    assert not listener.hear([*SEVEN, "finger"], [-3.14, *[0] * 6, 0.02])
    assert "disagree about finger" in listener.hear(["finger"], [0])
