"""What the operator's keys do and what the screen says, without ROS."""

import dataclasses
import re
from concurrent.futures import Future
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from tfp_console.countdown import hold_progress
from tfp_console.parameters import ConsoleParameters
from tfp_console.pictures import VIEWS, load_earlier, make_tiles
from tfp_console.readings import SceneVerdict
from tfp_console.review import review
from tfp_console.session import SAVE_QUESTION, Notice, Session
from tfp_console.snapshot import Snapshot
from tfp_console.state import ConsoleState
from tfp_console.tally import Progress, Tally
from tfp_console.terminal_view.screen import draw
from tfp_core.bags import BagWriter, TakeInfo
from tfp_core.bags.annotations import set_outcome
from tfp_core.bags.definitions import IMAGE, JOINT_STATE
from tfp_core.bags.encode import encode_image, encode_joint_state
from tfp_core.config import load_config
from tfp_ros.stream_report import StreamReport
from tfp_ros.take_folder import TakeFolder

CONFIG = load_config("tea_steeping")
STATIC, WRIST = (camera.topic for camera in CONFIG.cameras)
S = 10**9


class Graph:
    """Answers calls when told to, so that a test can act between them."""

    def __init__(self, first_seed=None):
        self.calls = []
        self.notices = []
        self.absent = set()
        self._open = []
        self.session = Session(
            self._send, self.notices.append, first_seed=first_seed, home_between_takes=True
        )
        self.session.recorder_state = "idle"
        self.session.arm_state = "holding"

    def _send(self, call):
        if call.service in self.absent:
            return None
        self.calls.append(" ".join(map(str, (call.service, *call.request.values()))))
        self._open.append(Future())
        return self._open[-1]

    def answer(self, success=True, message="/data/tea_0007\nDone."):
        self._open.pop(0).set_result(SimpleNamespace(success=success, message=message))
        self.session.step(0)

    def do(self, *actions):
        self.calls.clear()
        for action in actions:
            self.session.act(action, 0)
        while self._open:
            self.answer()
        return self.calls


def test_each_simulated_take_has_a_new_scene():
    graph = Graph(first_seed=40)
    graph.session.scene = SceneVerdict(True, True, "steeped")
    for seed in (40, 41):
        assert graph.do("take") == [
            "driver/enable False",
            f"sim/reset {seed}",
            "driver/enable True",
            "recorder/start",
        ]
        assert graph.do("take") == ["recorder/save"]


def test_the_first_scene_waits_for_a_driver_that_has_not_heard_the_simulator():
    graph = Graph(first_seed=5)
    graph.session.arm_obstacle = "no feedback has come from the simulator yet"
    graph.session.begin(0)
    graph.answer()
    graph.answer()
    graph.session.step(30)
    assert graph.calls == ["driver/enable False", "sim/reset 5"]
    graph.session.arm_obstacle = ""
    graph.session.step(31)
    graph.answer()
    assert graph.calls[2:] == ["driver/enable True"] and graph.notices == []


def test_the_wait_for_a_simulated_driver_ends_with_its_cause_or_on_stop():
    graph = Graph(first_seed=5)
    graph.session.arm_obstacle = "no feedback has come"
    assert graph.do("enable") == []
    graph.session.step(61)
    assert graph.notices == [Notice("Cannot enable: no feedback has come.", "bad")]
    assert graph.do("enable", "stop") == ["driver/stop"]
    graph.session.arm_obstacle = ""
    assert graph.do() == [] and not graph.session.waiting_for


def test_a_real_arm_is_never_enabled_later_than_its_key():
    graph = Graph()
    graph.session.arm_obstacle = "no feedback has come"
    assert graph.do("enable") == ["driver/enable True"]


def test_the_simulator_s_failure_is_not_saved_as_a_success():
    graph = Graph(first_seed=0)
    graph.do("take")
    graph.session.scene = SceneVerdict(True, False, "the immersion was too long")
    assert graph.do("take") == ["recorder/save_failure"]
    assert "too long" in graph.notices[-1].text


def test_an_unfinished_take_becomes_a_success_only_when_asked_twice_in_a_row():
    graph = Graph(first_seed=0)
    graph.do("take")
    graph.session.scene = SceneVerdict(False, False, "")
    assert graph.do("take") == [] and graph.session.question == SAVE_QUESTION
    assert graph.do("cancel", "take") == [] and graph.session.question == SAVE_QUESTION
    assert graph.do("take") == ["recorder/save"]
    graph.do("take")
    assert graph.do("take", "failure") == ["recorder/save_failure"]


@pytest.mark.parametrize(
    ("scene", "calls"),
    [
        (SceneVerdict(False, False, ""), []),
        (SceneVerdict(True, False, "too long"), ["recorder/save_failure"]),
    ],
)
def test_a_restored_take_is_judged_by_its_own_scene(scene, calls):
    graph = Graph(first_seed=0)
    graph.do("take")
    graph.session.scene = scene
    graph.do("discard")
    graph.session.scene = SceneVerdict(True, True, "steeped, but after the take")
    graph.do("undo")
    graph.session.recorder_state = "unjudged"
    assert graph.do("take") == calls


def test_the_scene_s_events_start_and_end_the_countdown(tmp_path):
    outputs = SimpleNamespace(call=None, mark=lambda: 5 * S)
    state = ConsoleState(ConsoleParameters(output=str(tmp_path)), outputs, print)
    state.act("marker", 0)

    def hold(done=False, **events_ns):
        state.hear_scene(SceneVerdict(done, False, "", events_ns, [("wet", "dry")]))
        return state.snapshot(0, 12 * S).hold

    assert hold(other=9 * S) == (1, 7, 3, False)
    assert hold(other=9 * S, wet=10 * S) == (1, 2, 3, False)
    assert hold(wet=10 * S, dry=11 * S) == (1, 1, 3, True)
    assert hold(done=True, wet=10 * S) is None
    state.close()


def test_a_real_arm_moves_only_on_a_key():
    graph = Graph()
    graph.session.begin(0)
    graph.session.arm_state = "locked"
    assert graph.do("take") == [] and "Press e" in graph.notices[-1].text
    assert graph.do("home") == [] and "Stand clear" in graph.session.question
    assert graph.do("enable") == ["driver/enable True"]
    graph.session.arm_state = "holding"
    assert graph.do("take") == ["recorder/start"]
    assert graph.do("home", "home") == []
    assert graph.do("take") == ["recorder/save"] and "Stand clear" in graph.session.question
    assert graph.do("home") == ["driver/enable True", "driver/home"]


def test_stop_goes_out_at_once_and_outlasts_an_enable_that_was_under_way():
    graph = Graph()
    assert graph.do("home", "home", "stop") == ["driver/enable True", *["driver/stop"] * 2]
    graph = Graph(first_seed=0)
    assert graph.do("take", "stop") == ["driver/enable False", "driver/stop", "sim/reset 0"]


def test_stop_does_not_cost_a_take_that_is_being_saved():
    graph = Graph()
    graph.do("take")
    graph.do("take", "stop")
    assert graph.notices[-1] == Notice("Saved tea_0007 as a success.", "good")


def test_an_absent_or_refusing_node_is_named():
    graph = Graph()
    graph.absent = {"driver/stop", "recorder/start"}
    graph.do("stop")
    assert "NOT stopped" in graph.notices[-1].text
    graph.do("take")
    graph.session.step(61)
    assert "recorder/start does not answer" in graph.notices[-1].text
    graph.absent.clear()
    graph.session.step(62)
    assert graph.calls == ["driver/stop"]
    graph.answer()
    graph.session.act("take", 0)
    graph.answer(False, "only 0.2 GB are free")
    assert graph.notices[-1] == Notice("only 0.2 GB are free", "bad")


def test_a_held_key_counts_once_except_for_stop():
    session = Graph().session
    times_s = [0, 0.5, *np.arange(0.53, 2, 0.03), 3]
    assert [t for t in times_s if not session.is_repeat("take", t)] == [0, 3]
    assert not any(session.is_repeat("stop", t) for t in times_s)


def test_an_arm_without_a_home_pose_is_never_offered_homing():
    graph = Graph()
    graph.session.has_home = False
    assert graph.do("take") == ["recorder/start"]
    assert graph.do("take") == ["recorder/save"] and not graph.session.question
    assert graph.do("home", "home") == [] and "no home pose" in graph.notices[-1].text


def test_the_state_needs_no_view_and_forgets_a_node_that_falls_silent(tmp_path):
    jog_keys = []
    outputs = SimpleNamespace(call=None, send_jog_key=jog_keys.append, mark=lambda: 10 * S)
    state = ConsoleState(ConsoleParameters(output=str(tmp_path)), outputs, print)
    state.hear_arm("holding", "", "", 0)
    state.hear_teleop({"state": "ready"}, 2)
    for key in "wmv":
        state.press(key, 2)
    early = state.snapshot(2.5, 11 * S)
    late = state.snapshot(3.5, 13 * S)
    state.close()
    assert jog_keys == ["w"]
    assert (early.arm_state, early.view, early.alarming) == ("holding", "input", False)
    assert (late.arm_state, late.teleop, late.alarming) == ("", {"state": "ready"}, True)


@pytest.mark.parametrize(
    ("values", "shown", "absent"),
    [
        ({"gripper_m": "0.03"}, ["x 100 y 200 z 300 grip 30 mm", "[ ] gripper"], "next"),
        ({"gripper_rad": "0.5236", "other_mode": "joints"}, ["grip 30°", "t jog joints"], "next"),
        ({"selected": "left_hand", "next": "arm"}, ["left_hand x 100", "n next arm"], "grip"),
        ({"mode": "joint", "selected": "elbow", "joint_rad": "-1"}, ["elbow -57°"], "a/d"),
    ],
)
def test_the_screen_shows_what_this_arm_has(values, shown, absent):
    teleop = {"state": "driving", "problem": "", "tool_m": "0.1 0.2 0.3", **values}
    state = Snapshot(CONFIG, has_home=False, arm_state="following", teleop=teleop)
    text = "\n".join(text_of(draw(state, 80, 20)))
    assert all(part in text for part in shown)
    assert absent not in text and "h home" not in text


def text_of(lines):
    return [re.sub(r"\x1b\[[0-9;]*m", "", line) for line in lines]


@pytest.mark.parametrize(
    ("markers_s", "now_s", "shown"),
    [
        ([10], 11.2, "Hold 1:  1.8 s █"),
        ([10], 13.2, "Hold 1: NOW  +0.2 s"),
        ([10, 13.1], 20, "Hold 1 lasted 3.10 s of 3 ± 0.5 s"),
        ([10, 13, 20], 21, "Hold 2:  4.0 s █"),
        ([10, 13, 20, 25, 30], 31, "Hold 3: 1.0 s"),
    ],
)
def test_a_marker_counts_the_task_s_holds_down(markers_s, now_s, shown):
    hold = hold_progress([round(t * S) for t in markers_s], (3, 5), round(now_s * S))
    assert shown in "\n".join(text_of(draw(Snapshot(CONFIG, hold=hold), 80, 20)))


def table_picture(left=20):
    noise = np.random.default_rng(0).integers(0, 256, (144, 240, 3), np.uint8)
    return np.ascontiguousarray(cv2.GaussianBlur(noise, (5, 5), 0)[:, left : left + 192])


def write_take(path, wrist_frames=30):
    with BagWriter(path, TakeInfo.for_task(CONFIG, origin="simulated", source="teleop")) as bag:
        for topic, kind, count in (
            (STATIC, IMAGE, 30),
            (WRIST, IMAGE, wrist_frames),
            ("joint_states", JOINT_STATE, 30),
            ("joint_commands", JOINT_STATE, 30),
        ):
            bag.add_topic(topic, kind)
            for stamp in range(S, S + count * S // 10, S // 10):
                joints = encode_joint_state(stamp, CONFIG.robot.joints, [0] * 7)
                bag.write(
                    topic, stamp, encode_image(stamp, table_picture()) if kind == IMAGE else joints
                )
        bag.update(events=[{"name": "marker", "stamp_ns": t * S} for t in (1, 4)])
    return path


def test_the_input_view_shows_a_bumped_camera(tmp_path):
    (tmp_path / "tea_0001").mkdir()  # claimed by a recorder that was killed at once
    earlier = load_earlier([tmp_path / "tea_0001", write_take(tmp_path / "tea_0002")], CONFIG)
    frames = {STATIC: encode_image(1, table_picture(30)), WRIST: encode_image(1, table_picture())}
    tiles = make_tiles("input", CONFIG.cameras, frames, earlier)
    assert [tile.label for tile in tiles] == [
        "static input 96x72",
        "take 0002: 5 px off",
        "wrist input 96x72",
        "take 0002: 0 px off",
    ]
    assert np.array_equal(tiles[2].image, tiles[3].image) and tiles[2].image.shape == (72, 96, 3)


def test_the_verdict_says_good_or_why_to_redo(tmp_path):
    good = review(write_take(tmp_path / "good"), CONFIG)
    assert good == (True, Notice("good: GOOD (2.9 s, hold 3.00 s).", "good"))
    hurried = CONFIG.model_copy(update={"max_duration_s": 2})
    assert "but a policy gets only 2 s" in review(tmp_path / "good", hurried).notice.text
    spoiled = review(write_take(tmp_path / "spoiled", wrist_frames=10), CONFIG).notice
    assert "REDO" in spoiled.text and WRIST in spoiled.text
    assert "could not be checked" in review(tmp_path / "gone", CONFIG).notice.text


def test_progress_counts_usable_takes_and_follows_their_annotations(tmp_path):
    takes = [tmp_path / f"tea_steeping_000{number}" for number in range(1, 5)]
    write_take(takes[0])
    write_take(takes[1], wrist_frames=10)
    write_take(takes[2])
    takes[3].mkdir()
    tally = Tally(TakeFolder(tmp_path, CONFIG.name), CONFIG)
    tally.recount(recording=takes[3])
    assert tally.progress == Progress(unchecked=3)
    for _ in takes:
        tally.recount(None)
    assert tally.progress == Progress(usable=2, unusable=2)
    set_outcome(takes[0], "failure")
    tally.recount(None)
    assert tally.progress == Progress(usable=1, unusable=3)


@pytest.mark.parametrize(("columns", "rows"), [(80, 20), (200, 50), (30, 60), (10, 3), (1, 1)])
def test_the_screen_fits_any_terminal(columns, rows):
    state = Snapshot(
        CONFIG,
        recorder={
            "state": "recording",
            "take": "/a/tea_0003",
            "duration_s": "4.2",
            "free_bytes": "5",
        },
        streams=[StreamReport(STATIC, 17.0, 0.01, 0, {}), StreamReport(WRIST, 0, 2, 0, {"a": "b"})],
        notices=[Notice("two\nlines \x1b[2J" * 30)],
        frames={STATIC: encode_image(1, table_picture()), WRIST: b"not an image"},
    )
    for view in VIEWS:
        lines = text_of(draw(dataclasses.replace(state, view=view), columns, rows))
        assert len(lines) == rows
        assert all(len(line) <= columns and line.isprintable() for line in lines)


def test_the_console_shows_the_take_s_goal_and_counts_down_from_it(tmp_path):
    calls = []
    outputs = SimpleNamespace(call=calls.append, mark=lambda: 10 * S)
    settings = ConsoleParameters(output=str(tmp_path), task="timed_steeping")
    state = ConsoleState(settings, outputs, print)
    status = {"state": "idle", "take": "", "last_take": "", "problem": "", "goal": "hold_s=7.5"}
    state.hear_recorder(status, (), 0)
    assert state.snapshot(0, 10 * S).asked == "Goal: hold_s=7.5. "
    state.act("marker", 0)
    assert state.snapshot(0, 12 * S).hold == (1, 2, 7.5, False)
    state.close()

    graph = Graph(first_seed=40)
    graph.session.goal = state.session.goal
    assert "sim/reset 40 {'hold_s': 7.5}" in graph.do("take")
