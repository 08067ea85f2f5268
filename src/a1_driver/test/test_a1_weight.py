"""The driver with an arm that has weight, through the in-process bridge and through the relay."""

import numpy as np
import pytest

from a1_fake_arm import TRACKER_HZ, TRACKER_START_POSE, Desk
from a1_heavy_arm import CUBE_AT_M, HeavyArm, cube_on_the_table, pick
from a1_relay_desk import RelayDesk
from tfp_core.motion import Chunk
from tfp_sim import a1

pytestmark = pytest.mark.nodeless

FLOOR_M = 0.01  # the default table_margin_m


@pytest.fixture(params=["ros2", "ros1"])
def make(request, tmp_path_factory):
    def make(plant=None):
        if request.param == "ros2":
            return Desk(plant=plant).enabled()
        desk = RelayDesk(tmp_path_factory.mktemp("a1") / "s", plant)
        request.addfinalizer(desk.server.close)
        request.addfinalizer(desk.link.close)
        return desk.enabled()

    return make


def height_m(desk):
    return a1.tool_position(desk.plant.joint_positions())[2]


@pytest.mark.parametrize("too_low_m", [0.003, 0.005])
def test_a_cube_is_picked_with_targets_that_are_too_low(make, too_low_m):
    scene = cube_on_the_table()
    desk = make(HeavyArm(scene))
    times_s, poses = pick(FLOOR_M - too_low_m)
    times_ns = desk.now.ros_ns + (times_s * 1e9).astype(np.int64)
    desk.controller.submit(Chunk(desk.now.ros_ns, times_ns, a1.JOINT_NAMES, poses), desk.now)
    desk.run(5.5)
    assert desk.controller.enabled and a1.tool_position(desk.commands)[:, 2].min() >= FLOOR_M
    assert scene.data.body("cube").xpos == pytest.approx((*CUBE_AT_M, 0.08), abs=0.006)


@pytest.mark.parametrize(("knows", "sag_m"), [(True, 0), (False, 0.015)])
def test_the_arm_sags_if_the_trackers_model_lacks_the_gripper(knows, sag_m):
    desk = Desk(plant=HeavyArm(cube_on_the_table(), knows)).enabled()
    for _ in range(3):
        desk.run(1)
        desk.controller.stop("")
        desk.enabled()
    assert 0.06 - height_m(desk) == pytest.approx(sag_m, abs=0.004)


def in_the_air(make):
    desk = make(HeavyArm(cube_on_the_table()))
    desk.controller.submit(desk.chunk(a1.HOME - desk.commands[-1], seconds=1), desk.now)
    desk.run(1.3)
    assert height_m(desk) > 0.15
    return desk


def test_an_arm_that_falls_in_a_power_cut_is_not_jerked_when_power_returns(make):
    desk = in_the_air(make)
    desk.plant.powered, desk.arm.serial_fails = False, True
    desk.run(1.5)
    assert desk.controller.state == "fault" and height_m(desk) < 0.1
    desk.arm.serial_fails, desk.arm.limp_when_idle = False, True
    desk.run(0.3)  # Feedback comes before the motors wake.
    desk.plant.powered, count = True, len(desk.arm.commands)
    desk.run(1.5)
    assert len(desk.arm.commands) == count and height_m(desk) < 0.1


def test_only_the_relay_keeps_up_an_arm_that_goes_limp_when_its_driver_dies(make):
    desk = in_the_air(make)
    desk.arm.limp_when_idle, desk.driver_alive = True, False
    desk.link.close()
    if not desk.link.holds_alone:
        desk.arm.muted.add("tracker_output")  # Its only subscriber has died.
    desk.run(2)
    assert (height_m(desk) > 0.15) == desk.link.holds_alone


def test_every_output_of_the_tracker_is_forwarded_at_its_real_rate(make):
    desk = make()
    count = len(desk.arm.commands)
    desk.run(1)
    assert len(desk.arm.commands) - count == TRACKER_HZ


def test_a_tracker_that_runs_away_in_small_steps_is_cut_off_early():
    desk = Desk().enabled()
    desk.driver_alive = False
    desk.arm.receive("tracker_target", {"position": TRACKER_START_POSE})
    desk.run(0.2)
    assert "runs from its target" in desk.bridge.gate.problem
    assert np.abs(np.array(desk.poses) - a1.HOME).max() < 0.2
