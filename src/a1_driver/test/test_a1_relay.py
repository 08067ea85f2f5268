"""The ROS 1 link and the relay's server over a real Unix socket, on a clock that the test turns."""

import ast
import json
import stat
from pathlib import Path

import pytest

from a1_driver import relay
from a1_driver.links.ros1 import Ros1Link
from a1_driver.relay.server import Server
from a1_relay_desk import RelayDesk
from tfp_core.errors import TfpError
from tfp_driver.control.controller import Controller
from tfp_sim import a1


@pytest.fixture
def desk(tmp_path_factory):
    desk = RelayDesk(tmp_path_factory.mktemp("a1") / "s")
    yield desk
    desk.link.close()
    desk.server.close()


def test_the_relay_holds_when_the_driver_dies_and_a_new_one_can_take_over(desk):
    desk.in_motion()
    desk.plant.lowest[6] = 0.02  # An object keeps the fingers wider than their command.
    desk.driver_alive = False
    desk.link.close()
    desk.assert_holds()
    assert desk.bridge.gate.problem == "the driver disconnected"
    desk.link = Ros1Link(desk.rig)
    desk.controller, desk.driver_alive = Controller(desk.rig, desk.rig.fit(a1.A1), desk.link), True
    desk.assert_holds()
    desk.assert_resumes_only_after_an_enable()
    assert desk.bridge.gate.stroke_mm == pytest.approx(12)


def test_the_lease_latches_when_the_driver_freezes(desk):
    desk.in_motion()
    desk.driver_alive = False
    desk.assert_holds()
    held, desk.driver_alive = desk.plant.position, True
    desk.assert_holds()
    assert desk.controller.state == "fault" and "lease ran out" in desk.controller.reason
    assert desk.plant.position == pytest.approx(held)
    desk.assert_resumes_only_after_an_enable()


def test_a_frozen_relay_is_reported_within_300_ms(desk):
    desk.in_motion()
    desk.relay_runs = False
    assert desk.until(lambda: desk.controller.state == "fault") <= 0.3
    assert "relay has been silent" in desk.controller.reason


def test_a_restarted_relay_sends_nothing_until_a_new_enable(desk):
    desk.in_motion()
    desk.server.close()
    desk.relay_runs = False
    assert desk.until(lambda: desk.controller.state == "fault") <= 0.02
    desk.run(1)
    with pytest.raises(TfpError, match="start the relay"):
        desk.controller.enable(desk.now)
    count = len(desk.arm.commands)
    desk.start_relay()
    desk.run(2)
    assert len(desk.arm.commands) == count
    desk.assert_resumes_only_after_an_enable()


def test_a_second_driver_and_a_second_relay_are_turned_away(desk):
    desk.in_motion()
    second = Ros1Link(desk.rig)
    second.poll(desk.now)
    desk.run(0.05)
    assert "another driver is connected" in second.poll(desk.now).unfit
    with pytest.raises(OSError, match="another relay"):
        Server(desk.path, desk.bridge)
    assert desk.controller.state == "following"
    assert stat.S_IMODE(desk.path.stat().st_mode) == 0o660


HELLO = b'{"protocol": 1, "settings": {}}\n'


def target(position, stroke_mm=10):
    return json.dumps({"target": position, "stroke_mm": stroke_mm, "grant": 7}).encode() + b"\n"


@pytest.mark.parametrize(
    "lines",
    [
        [b"not json\n"],
        [b"[1]\n"],
        [b"x" * 70_000],
        [b'{"protocol": 2}\n'],
        [b'{"protocol": 1, "settings": {"alignment_rad": NaN}}\n'],
        [HELLO, b"{}\n"],
        [HELLO, target([0, 1])],
        [HELLO, target([float("nan")] * 6)],
        [HELLO, target([1.0] * 6)],
        [HELLO, target([0, 1.5, -1.25, -1.571, 1.321, 0], stroke_mm=1e9)],
    ],
)
def test_a_client_that_sends_nonsense_moves_nothing(desk, lines):
    desk.driver_alive = False
    desk.run(0.3)
    with desk.client(*lines):
        desk.run(0.3)
    assert desk.arm.commands == [] and desk.bridge.gate.stroke_mm is None
    desk.driver_alive = True
    desk.run(0.6)
    assert desk.enabled().controller.enabled


def test_the_relay_never_replaces_a_file(desk):
    notes = desk.path.with_name("notes")
    notes.write_text("mine")
    with pytest.raises(OSError, match="in use"):
        Server(notes, desk.bridge)
    assert notes.read_text() == "mine"


def test_the_relay_stands_alone_on_python_3_8_and_calls_no_vendor_service():
    for path in Path(relay.__file__).parent.glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(), feature_version=(3, 8))):
            if isinstance(node, ast.ImportFrom) and node.level == 0:
                assert not node.module.startswith(("a1_driver", "tfp_", "numpy"))
            assert not (isinstance(node, ast.keyword) and node.arg == "strict")
    # That service disables the motors and rewrites their zeros.
    for path in Path(relay.__file__).parents[1].rglob("*.py"):
        assert "function_frame" not in path.read_text()


def test_an_unexpected_error_in_the_relay_does_not_end_the_hold(desk, monkeypatch):
    desk.in_motion()
    monkeypatch.setattr(desk.bridge.gate, "command", lambda *_: 1 / 0)
    desk.assert_holds()
    assert desk.controller.state == "fault" and "division by zero" in desk.controller.reason
