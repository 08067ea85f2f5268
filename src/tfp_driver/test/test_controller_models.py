"""The doubles of ros2_controllers behave as the real ones' source says."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
from std_msgs.msg import Float64MultiArray
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from control_arms import FIVE, FIVE_URDF, SEVEN, SEVEN_URDF
from tfp_core.arm import Urdf
from tfp_core.errors import TfpError
from tfp_core.sensing.stamps import to_ns
from tfp_driver.simulation.controllers import (
    ForwardController,
    GripperController,
    JointStateController,
    TrajectoryController,
)
from tfp_driver.simulation.mock_arm import LAG_S, MAX_SAG, MockArm
from tfp_ros.convert import to_duration, to_header, to_joint_state

NOW_NS = to_ns(100)
STILL = np.zeros(2)


def point(time_s, positions=(1.0, 2.0), **more):
    due = to_duration(to_ns(time_s))
    return JointTrajectoryPoint(positions=list(positions), time_from_start=due, **more)


def trajectory(*points, names=("a", "b"), stamp_ns=0):
    return JointTrajectory(header=to_header(stamp_ns), joint_names=list(names), points=list(points))


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (trajectory(point(1, [1.0]), names=["a"]), "joints"),
        (trajectory(point(1), names=["a", "c"]), "joints"),
        (trajectory(), "no points"),
        (trajectory(point(1, velocities=[0.0, 1e-6])), "last point moves"),
        (trajectory(point(1), stamp_ns=NOW_NS - to_ns(1.001)), "in the past"),
        (trajectory(point(1), point(1)), "strictly increase"),
        (trajectory(point(1, [1.0])), "one value for each"),
        (trajectory(point(1, velocities=[0.0])), "one value for each"),
        (trajectory(point(1, accelerations=[0.0])), "one value for each"),
        (trajectory(point(1, effort=[0.0, 0.0])), "efforts"),
    ],
)
def test_a_refused_trajectory_is_only_logged_and_the_last_one_goes_on(message, cause):
    log = []
    controller = TrajectoryController(["a", "b"], log.append)
    controller.receive(trajectory(point(0, [0.5, 0.5])), NOW_NS)
    controller.receive(message, NOW_NS)
    assert len(log) == 1 and cause in log[0]
    assert controller.update(NOW_NS + to_ns(5), STILL, STILL).tolist() == [0.5, 0.5]


def test_a_trajectory_is_taken_by_name_without_a_look_at_its_values():
    controller = TrajectoryController(["a", "b", "c"], pytest.fail)
    controller.receive(trajectory(point(0, [1e6, math.nan, 1.0]), names="bca"), NOW_NS)
    target = controller.update(NOW_NS, np.zeros(3), np.zeros(3))
    np.testing.assert_equal(target, [1.0, 1e6, math.nan])


def test_a_new_trajectory_starts_from_the_measured_pose_not_from_the_last_command():
    controller = TrajectoryController(["a", "b"], pytest.fail)
    controller.receive(trajectory(point(0, [5.0, 5.0])), NOW_NS)
    controller.update(NOW_NS, STILL, STILL)
    controller.receive(trajectory(point(1)), NOW_NS)
    assert controller.update(NOW_NS, STILL, STILL).tolist() == [0, 0]
    assert controller.update(NOW_NS + to_ns(0.25), STILL, STILL).tolist() == [0.25, 0.5]
    assert controller.update(NOW_NS + to_ns(9), STILL, STILL).tolist() == [1, 2]


def test_velocities_make_the_way_cubic():
    controller = TrajectoryController(["a", "b"], pytest.fail)
    controller.receive(trajectory(point(2, velocities=[0.0, 0.0])), NOW_NS)
    controller.update(NOW_NS, STILL, np.array([0.0, 2.0]))
    # The second joint brakes evenly from 2 rad/s.
    assert controller.update(NOW_NS + to_ns(0.5), STILL, STILL) == pytest.approx([0.15625, 0.875])


def test_the_forward_controller_drops_nan_and_fails_on_a_wrong_length():
    log = []
    controller = ForwardController(["a", "b"], log.append)
    for data in ([1.0, 2.0], [3.0, math.nan], [3.0], [3.0, 4.0]):
        controller.receive(Float64MultiArray(data=data), NOW_NS)
    assert controller.update(NOW_NS, STILL, STILL).tolist() == [1, 2]
    assert len(log) == 2 and not controller.active


def test_a_joint_state_must_name_every_joint():
    log = []
    controller = JointStateController(["a", "b"], log.append)
    controller.receive(to_joint_state(0, ["b", "a"], [2, 1]), NOW_NS)
    controller.receive(to_joint_state(0, ["a"], [3]), NOW_NS)
    assert controller.update(NOW_NS, STILL, STILL).tolist() == [1, 2]
    assert len(log) == 1


@pytest.mark.parametrize(("position", "taken"), [(0.1, True), ([0.1], True), ([0.1, 0.1], False)])
def test_a_gripper_takes_one_position(position, taken):
    goal = SimpleNamespace(command=SimpleNamespace(position=position))
    assert GripperController(["jaw"], [].append).accepts(goal) == taken


def test_the_mock_arm_sags_until_it_is_commanded_and_then_lags():
    controller = ForwardController(FIVE, pytest.fail)
    arm = MockArm(Urdf(FIVE_URDF), [controller], NOW_NS)
    arm.step(NOW_NS + to_ns(60))
    assert arm.position == pytest.approx([-MAX_SAG] * 5)
    controller.receive(Float64MultiArray(data=[0.0] * 5), NOW_NS)
    arm.step(NOW_NS + to_ns(60 + LAG_S))
    assert arm.position == pytest.approx([-MAX_SAG / math.e] * 5)


def test_the_mock_arm_reports_untidily():
    controllers = [ForwardController(SEVEN, pytest.fail)]
    arm = MockArm(Urdf(SEVEN_URDF), controllers, NOW_NS)
    arm.position[0] = 4.0
    joints, fingers, wheel = arm.reports()
    assert joints.names == list(SEVEN[::-1])
    assert joints.positions[-1] == pytest.approx(4.0 - math.tau)
    assert fingers.names == ["finger_twin", "finger"]
    assert wheel.names == ["caster_wheel"]
    with pytest.raises(TfpError, match="cannot claim one joint"):
        MockArm(Urdf(SEVEN_URDF), controllers * 2, NOW_NS)
