"""An error that nobody foresaw brakes the arm like any other fault."""

import signal

import numpy as np
import pytest

from a1_fake_arm import Desk
from tfp_core.arm.workspace import Enclosure
from tfp_core.errors import TfpError
from tfp_core.motion.timeline import Timeline
from tfp_driver.control.shutdown import Shutdown


def fail(*_):
    raise ZeroDivisionError("nobody foresaw this")


@pytest.mark.parametrize("part", ["feedback", "plan", "box"])
def test_the_arm_brakes_within_its_limits_and_no_enable_frees_it(part, monkeypatch):
    desk = Desk().enabled()
    desk.send(change=0.7, seconds=0.7)
    desk.run(0.3)
    assert desk.commands[-1][0] - desk.commands[-2][0] > 0.009
    sent, send = [*desk.commands[-2:]], desk.link.send
    monkeypatch.setattr(
        desk.link, "send", lambda *words: (sent.append(words[0].position), send(*words))
    )
    owner, name = {
        "feedback": (desk.link, "poll"),
        "plan": (Timeline, "at"),
        "box": (Enclosure, "close_in"),
    }[part]
    monkeypatch.setattr(owner, name, fail)
    for _ in range(100):
        try:
            desk.step()
        except ZeroDivisionError:
            assert desk.controller.state == "fault"
    assert len(sent) == 102 and np.abs(np.diff(sent, 2, axis=0)).max() / 0.01**2 < 8.001
    assert desk.plant.position[0] == pytest.approx(sent[1][0] + 1 / 16, abs=0.03)
    monkeypatch.undo()
    desk.assert_holds()
    with pytest.raises(TfpError, match=r"nobody foresaw this.*restart it"):
        desk.controller.enable(desk.now)


def test_a_driver_that_alone_holds_the_arm_stays_until_it_is_told_to_go():
    desk, said = Desk().in_motion(), []
    desk.controller.break_down(ZeroDivisionError())
    shutdown = Shutdown(desk.controller, desk.now, False, said.append)
    for _ in range(300):
        assert not shutdown.done(desk.now, [], [])
        desk.step()
    desk.assert_holds()
    assert "Support it" in said[0] and shutdown.done(desk.now, [], [signal.SIGINT])
