"""An operator takes the arm from a running episode, and hands it back."""

import numpy as np
import pytest

from driver_desk import Desk
from tfp_core.errors import TfpError
from tfp_core.motion import ChunkRefused

NUDGE = np.array([0.1, 0, 0, 0, 0])


@pytest.fixture
def desk():
    desk = Desk("five").in_motion()
    assert desk.controller.control == "policy"
    desk.controller.take_over()
    return desk


def test_the_arm_changes_hands_twice_without_a_jump(desk):
    controller = desk.controller
    controller.take_over()
    assert not controller.submit(desk.chunk(NUDGE), desk.now)
    desk.assert_holds()
    target = desk.commands[-1] - NUDGE
    desk.run(1, lambda: desk.teleoperate(target))
    assert desk.commands[-1] == pytest.approx(target, abs=1e-4)
    desk.run(10)  # letting go hands nothing back, and no hold latches
    assert (controller.control, controller.source, controller.takeovers) == ("operator", "", 1)

    controller.hand_back(desk.now)
    desk.run(0.1)
    assert controller.submit(desk.chunk(NUDGE), desk.now)
    desk.run(2)
    assert desk.commands[-1] == pytest.approx(target + NUDGE, abs=1e-4)
    desk.assert_smooth()
    controller.take_over()
    assert controller.takeovers == 2


def test_nothing_from_before_the_hand_back_moves_the_arm(desk):
    desk.run(1)
    stale = desk.chunk(NUDGE)
    desk.teleoperate(desk.commands[-1])
    desk.run(0.05)
    desk.controller.hand_back(desk.now)
    assert not desk.controller.submit(stale, desk.now)
    held = desk.commands[-1]
    desk.teleoperate(held + NUDGE)
    desk.assert_holds()
    assert desk.commands[-1] == pytest.approx(held)
    with pytest.raises(ChunkRefused, match="handed back"):
        desk.teleoperate(held + NUDGE)


def test_neither_side_may_start_far_from_the_arm(desk):
    desk.run(1)
    with pytest.raises(ChunkRefused, match=r"away|from"):
        desk.teleoperate(desk.commands[-1] + 10 * NUDGE)
    desk.controller.hand_back(desk.now)
    desk.run(0.1)
    far = desk.chunk(NUDGE)
    far.positions[:] += 10 * NUDGE
    with pytest.raises(ChunkRefused, match=r"away|from"):
        desk.controller.submit(far, desk.now)
    desk.assert_holds()


def test_only_a_hand_back_returns_the_arm(desk):
    desk.controller.enable(desk.now)
    desk.run(0.1)
    assert not desk.controller.submit(desk.chunk(NUDGE), desk.now)
    with pytest.raises(ChunkRefused, match="operator has taken over"):
        desk.send(episode_id="two")
    desk.assert_holds()


@pytest.mark.parametrize("ending", ["stop", "end_episode"])
def test_a_take_over_ends_with_its_episode(desk, ending):
    controller = desk.controller
    getattr(controller, ending)("one")
    assert (controller.control, controller.takeovers) == ("", 1)
    with pytest.raises(TfpError, match="no episode"):
        controller.hand_back(desk.now)
    with pytest.raises(TfpError, match="no episode"):
        controller.take_over()
    with pytest.raises(ChunkRefused, match=r"not enabled|has ended"):
        desk.send()
    desk.run(1)
    desk.enabled().send(episode_id="two")
    assert (controller.control, controller.takeovers) == ("policy", 0)
