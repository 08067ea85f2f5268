"""Between Ctrl-C and the driver's exit."""

import signal

import pytest

from driver_desk import Desk
from tfp_driver.control.shutdown import Shutdown

PARK = (0.0, 0.9, 0.7, 0.5, 0.0)


class Leaving:
    def __init__(self, desk, has_keys=True):
        self.desk, self.said = desk, []
        self.shutdown = Shutdown(desk.controller, desk.now, has_keys, self.said.append)

    def exits(self, seconds, keys=(), signals=()):
        for _ in range(round(seconds * 100)):
            if self.shutdown.done(self.desk.now, keys, signals):
                return True
            keys = signals = ()
            self.desk.step()
        return False


def test_ctrl_c_holds_first_then_parks_on_a_key():
    desk = Desk("five", park_rad=PARK).in_motion()
    leaving = Leaving(desk)
    assert not leaving.exits(0.5)
    assert not leaving.exits(5, signals=[signal.SIGINT])  # the launcher's echo of the same Ctrl-C
    desk.assert_holds()
    assert "Press p to park" in leaving.said[-1]
    assert not leaving.exits(2, ["p"]) and desk.controller.moving
    assert not leaving.exits(1, ["space"])
    desk.assert_holds()
    assert leaving.exits(60, ["p"])
    assert desk.plant.position == pytest.approx(PARK, abs=1e-3)
    desk.assert_smooth()


@pytest.mark.parametrize("answer", [{"keys": ["q"]}, {"signals": [signal.SIGINT]}])
def test_the_operator_can_decline_to_park(answer):
    leaving = Leaving(Desk("five", park_rad=PARK).in_motion())
    assert not leaving.exits(2)
    assert leaving.exits(0.01, **answer)


def test_without_a_terminal_the_driver_exits_once_the_arm_rests():
    desk = Desk("five", park_rad=PARK).in_motion()
    assert Leaving(desk, has_keys=False).exits(1)
    assert not desk.controller.moving


@pytest.mark.parametrize("parking", [False, True])
def test_a_lost_terminal_never_ends_the_hold(parking):
    desk = Desk("five", park_rad=PARK).in_motion()
    leaving = Leaving(desk, has_keys=parking)
    if parking:
        assert not leaving.exits(1.5) and not leaving.exits(1, ["p"])
    assert not leaving.exits(2, signals=[signal.SIGHUP])
    assert not leaving.exits(2, signals=[signal.SIGHUP])
    desk.assert_holds()
    assert leaving.exits(0.01, signals=[signal.SIGTERM])


@pytest.mark.parametrize("holds_alone", [False, True])
def test_without_a_park_pose_only_an_arm_that_may_fall_waits_for_the_operator(holds_alone):
    desk = Desk("five").in_motion()
    desk.link.holds_alone = holds_alone
    leaving = Leaving(desk)
    assert leaving.exits(2) == holds_alone and not desk.controller.moving
    if not holds_alone:
        assert "no park pose" in leaving.said[-1] and leaving.exits(0.01, ["q"])
