"""Which source has the arm, and what happens when one stops."""

import numpy as np
import pytest

from driver_desk import MS, Desk
from tfp_core.motion import ChunkRefused

NAMES = ("five", "seven", "pair")
BRISK = {
    name: {"velocity": [1.5] * dof, "acceleration": [8.0] * dof}
    for name, dof in zip(NAMES, (5, 7, 4), strict=True)
}
pytestmark = pytest.mark.parametrize("name", NAMES)


def first_joint(desk):
    return np.eye(len(desk.names))[0]


def test_a_dead_policy_ends_in_a_hold_that_latches_until_a_new_episode(name):
    desk = Desk(name, limits=BRISK[name]).in_motion()
    assert desk.until(lambda: desk.controller.state == "holding") <= 1.03
    assert desk.controller.reason == "the last chunk ran out"
    desk.send(change=-0.2)
    assert desk.controller.state == "following"
    desk.until(lambda: "latched" in desk.controller.reason)
    with pytest.raises(ChunkRefused, match="interrupted"):
        desk.send()
    desk.assert_holds()
    desk.send(change=-0.2, episode_id="two")


def test_an_ended_episode_brakes_and_stays_refused(name):
    desk = Desk(name, limits=BRISK[name]).in_motion()
    desk.controller.end_episode("another")
    assert desk.controller.state == "following"
    desk.controller.end_episode("one")
    desk.assert_holds()
    with pytest.raises(ChunkRefused, match="'one' has ended"):
        desk.enabled().send()


def test_two_senders_cannot_take_turns(name):
    desk = Desk(name, limits=BRISK[name]).in_motion()
    desk.send(episode_id="two")
    with pytest.raises(ChunkRefused, match="interrupted"):
        desk.send(episode_id="one")


def test_a_step_of_the_wall_clock_does_not_disturb_a_running_chunk(name):
    desk = Desk(name, limits=BRISK[name]).in_motion()
    desk.wall_ns -= 3000 * MS
    desk.run(0.5)
    assert desk.commands[-1][0] == pytest.approx(0.5 / 1.5, abs=0.001)


def test_teleoperation_takes_over_and_holds_when_it_stops(name):
    desk = Desk(name, limits=BRISK[name]).in_motion()
    target = desk.commands[-1] - 0.1 * first_joint(desk)
    desk.run(1, lambda: desk.teleoperate(target))
    assert desk.controller.source == "teleop" and desk.commands[-1] == pytest.approx(target)
    with pytest.raises(ChunkRefused, match="teleoperation has the arm"):
        desk.send(episode_id="two")
    with pytest.raises(ChunkRefused, match="NaN"):
        desk.teleoperate(target * np.nan)
    desk.teleoperate(target - 2 * first_joint(desk))
    desk.assert_holds()
    assert desk.controller.state == "holding" and desk.commands[-1][0] > target[0] - 0.5
    desk.assert_smooth()
    with pytest.raises(ChunkRefused, match="interrupted"):
        desk.send()
