"""Who may drive from a browser, and what its page says, without ROS or a browser."""

import json
import math
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from pydantic import ValidationError

from tfp_console.browser_view.encoding import Encoder
from tfp_console.browser_view.next_step import next_step
from tfp_console.browser_view.panels import panels
from tfp_console.browser_view.requests import REQUEST, Drive, Pad, Press
from tfp_console.browser_view.tabs import Tabs
from tfp_console.parameters import ConsoleParameters
from tfp_console.pictures import Earlier
from tfp_console.readings import Plan, Query
from tfp_console.snapshot import Snapshot
from tfp_console.state import ConsoleState
from tfp_core.bags.encode import encode_image
from tfp_core.config import load_config
from tfp_core.sensing.images import prepare_image
from tfp_ros.stream_report import StreamReport
from tfp_ros.trial_status import TrialStatus

CONFIG = load_config("tea_steeping")
STATIC, WRIST = CONFIG.cameras
ENABLE = Press(type="action", name="enable", seen_s=10)
PUSHED = Pad(axes=(1, 0, 0, 0), pressed={0, 4})
LET_GO = Drive(pad=Pad(axes=(0, 0, 0, 0), pressed={0}))


@pytest.fixture
def tabs():
    """The first of two tabs holds a key and a pad, since the time 10."""
    tabs = Tabs()
    tabs.join("first")
    tabs.join("second")
    held = Drive(keys=("f",), pad=PUSHED, seen_s=10)
    tabs.receive("first", held, 10)
    assert tabs.collect(10.1) == (False, [held])
    return tabs


def test_a_silent_tab_lets_go_once_after_200_ms(tabs):
    assert tabs.collect(10.19) == (False, [])
    assert tabs.collect(10.21) == (False, [LET_GO])
    assert tabs.collect(11) == (False, [])


@pytest.mark.parametrize("seen_s", [9, 99])
def test_a_tab_that_does_not_see_the_present_cannot_drive(tabs, seen_s):
    tabs.receive("first", Drive(keys=("f",), seen_s=seen_s), 10.1)
    assert tabs.collect(10.1) == (False, [LET_GO])


def test_a_press_that_the_network_held_up_is_dropped(tabs):
    tabs.receive("first", ENABLE, 14)
    assert tabs.collect(14) == (False, [LET_GO])


def test_a_watching_tab_is_ignored_until_it_takes_control(tabs):
    tabs.receive("second", ENABLE, 10.1)
    tabs.receive("second", Drive(keys=("r",), seen_s=10.1), 10.1)
    assert tabs.collect(10.1) == (False, [])
    tabs.claim("second")
    tabs.receive("first", Drive(keys=("f",), seen_s=10.1), 10.1)
    tabs.receive("second", ENABLE, 10.1)
    assert tabs.collect(10.1) == (False, [LET_GO, ENABLE])


def test_control_passes_to_a_reloaded_tab_and_not_to_a_watcher(tabs):
    tabs.leave("first")
    assert tabs.collect(10.1) == (False, [LET_GO]) and tabs.in_control is None
    tabs.join("first again")
    tabs.leave("second")
    assert tabs.in_control == "first again"


def test_a_stop_withdraws_what_came_before_and_no_flood_displaces_it(tabs):
    tabs.receive("first", ENABLE, 10.1)
    tabs.stop()
    assert tabs.collect(10.1) == (True, [LET_GO])
    tabs.stop()
    for _ in range(1000):
        tabs.receive("first", Drive(seen_s=10.1), 10.1)
    stop, requests = tabs.collect(10.1)
    assert stop and len(requests) < 1000


@pytest.mark.parametrize(
    "text",
    [
        "stop",
        '{"type": "shell"}',
        '{"type": "key", "name": "w s", "seen_s": 0}',
        '{"type": "drive", "pad": {"axes": [NaN, 0, 0, 0], "pressed": []}}',
        '{"type": "drive", "pad": {"axes": [0, 0], "pressed": []}}',
    ],
)
def test_a_malformed_request_is_refused(text):
    with pytest.raises(ValidationError):
        REQUEST.validate_json(text)


def test_a_browser_s_pad_gets_the_layout_and_signs_of_ros():
    axes, buttons = Pad(axes=(0.5, -7, 0, 0), pressed={4, 9, 12}).as_joy()
    assert axes[:2] == [-0.5, 1]
    assert list(np.flatnonzero(buttons)) == [6, 9, 11]  # Start, LB and up


def test_in_trials_the_page_can_only_answer_the_manager_and_stop(tmp_path):
    calls = []
    keys = []
    outputs = SimpleNamespace(
        call=lambda c: calls.append(c.service) or 1, send_trial_key=keys.append
    )
    state = ConsoleState(ConsoleParameters(output=str(tmp_path), mode="trials"), outputs, print)
    state.hear_trials(TrialStatus(phase="ready", choices={"enter": "Start"}))
    for action in ("enable", "home", "take", "discard", "stop"):
        state.act(action, 0)
    for key in ("s", "enter"):
        state.answer(key)
    state.close()
    assert (calls, keys) == (["driver/stop"], ["space", "enter"])


IDLE = {"state": "idle", "last_take": "", "free_bytes": "5"}


@pytest.mark.parametrize(
    ("known", "words", "buttons"),
    [
        ({"arm_state": ""}, "error from the driver", ["home"]),
        ({"recorder": {}}, "error from the recorder", []),
        ({"arm_state": "fault", "arm_reason": "it fell"}, "It fell. Mend", ["enable", "home"]),
        ({"arm_state": "locked", "arm_obstacle": "no feedback"}, "no feedback", ["enable", "home"]),
        ({"has_home": False}, "Set the scene up", ["take"]),
        ({"mode": "robot", "has_home": False}, "tfp run record", []),
    ],
)
def test_each_state_says_what_to_do_next(known, words, buttons):
    step = next_step(Snapshot(CONFIG, **{"arm_state": "holding", "recorder": IDLE, **known}))
    assert words in step.advice and [button.name for button in step.buttons] == buttons


@pytest.mark.parametrize(
    ("values", "keys", "pose"),
    [
        ({"gripper_rad": "0.5236"}, "wsadrfkijlou][", ["x", "y", "z", "grip"]),
        ({"mode": "joint", "selected": "rail", "joint_m": "0.2"}, "ws", ["rail"]),
        ({"device": "leader"}, "c", ["x", "y", "z"]),
        ({"device": "gamepad"}, "", ["x", "y", "z"]),
    ],
)
def test_the_page_offers_the_keys_of_this_arm_and_device(values, keys, pose):
    teleop = {"state": "ready", "problem": "", "tool_m": "0.1 0.2 0.3", **values}
    shown = panels(Snapshot(CONFIG, arm_state="holding", teleop=teleop))
    assert "".join(key for g in shown["driving"]["groups"] for key, _ in g["keys"]) == keys
    assert list(shown["arm"]["pose"]) == pose


def test_a_plan_has_each_joint_s_unit_and_survives_a_diverged_policy():
    plan = Plan(1.0, {"rail": (0.1, 0.15), "elbow": (0, math.pi / 2), "wrist": (0, math.nan)})
    query = Query(0.1, 0.02, 0.001, [0.5, math.inf])
    shown = panels(Snapshot(CONFIG, plan=plan, query=query, joint_units={"rail": "m"}))
    assert [joint["change"] for joint in shown["plan"]["joints"]] == ["+50 mm", "+90°", "+0°"]
    json.dumps(shown, allow_nan=False)


def test_a_picture_that_is_no_longer_live_is_covered():
    silent = StreamReport(STATIC.topic, 0, 4.0, 0, {"silent": "silent for 4 s"})
    static, wrist = panels(Snapshot(CONFIG, cameras={STATIC.topic: silent}))["cameras"]
    assert "No picture for 4 s" in static["trouble"] and WRIST.topic in wrist["trouble"]


def test_the_views_of_a_bumped_camera_and_of_a_broken_one():
    noise = np.random.default_rng(0).integers(0, 256, (144, 240, 3), np.uint8)
    table = cv2.GaussianBlur(noise, (5, 5), 0)
    first = np.ascontiguousarray(table[:, :192])
    now = np.ascontiguousarray(table[:, 10:202])
    earlier = Earlier("tea_0002", {"static": prepare_image(first, STATIC)}, {"static": first})
    frames = {STATIC.topic: encode_image(1, now), WRIST.topic: b"not an image"}
    state = Snapshot(CONFIG, frames=frames, earlier=earlier)
    encoder = Encoder()

    def shown(view):
        file = np.frombuffer(encoder.pictures(view, state)["static"].file, np.uint8)
        return cv2.imdecode(file, cv2.IMREAD_COLOR)[..., ::-1]

    assert np.array_equal(shown("input"), prepare_image(now, STATIC))
    assert np.abs(shown("overlay") - (now / 2 + first / 2)).mean() < 10
    assert encoder.pictures("overlay", state)["static"].caption == "static over take 0002: 5 px off"
    pictures = encoder.pictures("cameras", state)
    assert pictures["static"] is encoder.pictures("cameras", state)["static"]
    assert not pictures["wrist"].file and pictures["wrist"].caption.startswith("wrist: ")
