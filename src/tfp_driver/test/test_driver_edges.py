"""The driver at the faces of its box, at the start of a source, and after a stall."""

import numpy as np
import pytest

from driver_desk import MS, Desk
from tfp_core.motion import Chunk, ChunkRefused
from tfp_sim import a1

JOINT1 = np.eye(7)[0]
BOX = {"lower_m": (0.2, -0.15, 0.0), "upper_m": (0.4, 0.15, 0.25)}
OPEN = np.append(a1.HOME[:6], 0.05)
reach = a1.Kinematics().reach


def follow(desk, goal, source):
    if source == "policy":
        desk.controller.submit(desk.chunk(goal - desk.commands[-1]), desk.now)
        desk.run(2)
        return
    start = desk.commands[-1]
    for share in np.minimum(np.arange(200) / 100, 1):
        target = start + share * (goal - start)
        desk.controller.teleoperate(0, a1.JOINT_NAMES, target, desk.now)
        desk.step()


@pytest.mark.parametrize("source", ["policy", "teleop"])
@pytest.mark.parametrize(
    ("start", "asked", "allowed"),
    [
        ((0.3, 0, 0.011), (0.3, 0.05, 0.007), (0.3, 0.05, 0.01)),
        ((0.3, 0, 0.011), (0.35, 0, -0.02), (0.35, 0, 0.01)),
        ((0.399, 0, 0.1), (0.405, 0.05, 0.15), (0.4, 0.05, 0.15)),
        ((0.3, -0.149, 0.011), (0.35, -0.16, 0.005), (0.35, -0.15, 0.01)),
        ((0.3, 0, 0.005), (0.3, 0.05, 0.002), (0.3, 0.05, 0.005)),  # It starts below the margin.
    ],
)
def test_the_tool_slides_along_a_face_while_the_wrist_turns_and_the_gripper_closes(
    start, asked, allowed, source
):
    desk = Desk("a1", reach(start, OPEN), box=BOX, table_height_m=0).enabled()
    goal = reach(asked, [*a1.HOME[:5], 0.4, 0.01])
    follow(desk, goal, source)
    tools = a1.tool_position(desk.commands)
    assert tools[-1] == pytest.approx(allowed, abs=0.001)
    assert desk.commands[-1][5:] == pytest.approx([0.4, 0.01], abs=0.001)
    assert tools[:, 2].min() >= min(tools[0, 2] - 0.0005, 0.01)
    assert not desk.controller.moving


def test_coming_back_from_beyond_one_face_is_no_licence_to_cross_another():
    desk = Desk("a1", reach((0.46, 0, 0.02), OPEN), box=BOX, table_height_m=0).enabled()
    follow(desk, reach((0.38, 0, -0.04), OPEN), "policy")
    tools = a1.tool_position(desk.commands)
    assert tools[:, 2].min() >= 0.01 and tools[-1] == pytest.approx((0.38, 0, 0.01), abs=0.001)
    follow(desk, reach((0.45, 0, 0.02), OPEN), "policy")
    assert desk.controller.workspace.clearance(desk.commands[-1]) >= 0


def plan(desk, age_ms, points):
    """`points` maps milliseconds after the stamp to joint 1's distance from the arm."""
    stamp_ns = desk.now.ros_ns - age_ms * MS
    positions = desk.commands[-1] + np.outer(list(points.values()), JOINT1)
    return Chunk(stamp_ns, stamp_ns + np.array(list(points)) * MS, a1.JOINT_NAMES, positions, "one")


@pytest.mark.parametrize("ran_out", [False, True])
@pytest.mark.parametrize(
    ("delay_s", "age_ms", "points"),
    [
        (0, 300, {0: 0, 100: 0.6, 1500: 0.6}),
        (0, 0, {0: 0, 1: 0.6, 1500: 0.6}),
        (0.1, 0, {0: 0, 100: 0.6, 1500: 0.6}),
        (0, 0, {800: 0.6}),
    ],
)
def test_the_start_gap_is_judged_where_the_chunk_would_be_joined(delay_s, age_ms, points, ran_out):
    desk = Desk("a1", guards={"actuation_delay_s": delay_s}).enabled()
    if ran_out:
        desk.send(change=0, seconds=0.2)
        desk.run(0.8)
    with pytest.raises(ChunkRefused, match="max_start_gap_rad"):
        desk.controller.submit(plan(desk, age_ms, points), desk.now)
    desk.assert_holds()


@pytest.mark.parametrize(
    ("delay_s", "age_ms", "points"),
    [
        (0, 20, {0: 0, 2000: 0.6}),
        (0, 300, {0: 0.6, 200: 0, 300: 0, 1500: 0.6}),
        (0.2, 0, {0: 0, 420: 0.6}),
    ],
)
def test_a_chunk_that_is_at_the_arm_now_is_followed(delay_s, age_ms, points):
    desk = Desk("a1", lag_s=delay_s, guards={"actuation_delay_s": delay_s}).enabled()
    desk.controller.submit(plan(desk, age_ms, points), desk.now)
    desk.run(2.2)
    assert desk.plant.position[0] == pytest.approx(0.6, abs=0.002)


def stall(desk, seconds):
    desk.driver_alive = False
    desk.run(seconds)
    desk.driver_alive = True


@pytest.mark.parametrize("stall_s", [0.02, 0.05, 0.1, 0.2, 0.4, 1.0])
def test_no_command_leaps_after_a_stall_at_full_speed(stall_s):
    desk = Desk("a1", [*a1.HOME[:5], -1.7, 0.01]).enabled()
    desk.send(joint=5, change=3.4, seconds=1.7)
    desk.run(0.5)
    assert desk.commands[-1][5] - desk.commands[-2][5] == pytest.approx(0.02)
    for _ in range(10):
        stall(desk, stall_s)
        desk.step()
    assert np.abs(np.diff(desk.commands, axis=0)).max() < 0.05


def test_homing_stays_slow_after_a_stall():
    desk = Desk("a1", a1.HOME + 0.6 * JOINT1).enabled()
    desk.controller.go_to("home", desk.now)
    desk.run(3)
    stall(desk, 0.4)
    desk.until(lambda: desk.controller.pose == "home")
    assert np.abs(np.diff(desk.commands, axis=0)).max() / 0.01 < 0.45
