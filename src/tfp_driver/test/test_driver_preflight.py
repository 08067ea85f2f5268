from pathlib import Path

import pytest
from rclpy.serialization import serialize_message

from driver_desk import ARMS, MS, WALL_NS, problems, rig_and_arm
from tfp_core.checkpoint import CheckpointInfo
from tfp_core.config import load_config
from tfp_driver.preflight.fit import check_checkpoint
from tfp_driver.preflight.graph import check_contents, check_driver
from tfp_driver.preflight.installation import check_rig
from tfp_driver.preflight.streams import Heard, check_streams
from tfp_driver.tasks import OWN_STATE_TOPIC, as_published, default_task
from tfp_msgs.msg import ArmStatus
from tfp_ros.convert import to_joint_state, to_key_values

TASK = load_config("tea_steeping")


def heard(camera="", period_ms=33, age_ms=5, **more):
    clock = [WALL_NS + ms * MS for ms in range(0, 3000, period_ms)]
    fields = {"stamps_ns": [now - age_ms * MS for now in clock], "clock_ns": clock, **more}
    return Heard(f"camera/{camera}" if camera else "joint_states", camera, **fields)


@pytest.mark.parametrize(
    ("wrist", "expected"),
    [
        ({"age_ms": 45}, None),
        ({"age_ms": 605}, "failure: camera 'wrist': its stamps are 0.60 s behind joint_states"),
        ({"age_ms": -595}, "failure: camera 'wrist': its stamps are 0.60 s ahead of joint_states"),
        ({"age_ms": 155}, "warning: camera 'wrist': its stamps are 0.15 s behind joint_states"),
        ({"period_ms": 59, "expected_hz": 30}, "16.9 Hz, but the rig asks for 30 Hz"),
        ({"period_ms": 200}, "failure: camera 'wrist': 5.0 Hz"),
        ({"stamps_ns": [0] * 91}, "of 91 stamps, 91 zero"),
        ({"publishers": 2}, "2 nodes publish"),
        ({"reliable": False}, "best effort"),
        ({"stamps_ns": [], "clock_ns": [], "silence": "nobody publishes it. Start it."}, "nobody"),
    ],
)
def test_only_the_faulty_stream_is_named(wrist, expected):
    streams = [heard(period_ms=10), heard("static", age_ms=44), heard("wrist", **wrist)]
    found = problems(check_streams(streams, TASK.observation))
    assert len(found) == (expected is not None)
    assert all(expected in text and "wrist" in text for text in found)


def test_late_joints_are_not_blamed_on_the_cameras():
    found = problems(check_streams([heard(age_ms=900), heard("static")], TASK.observation))
    assert found == ["failure: joint_states: its stamps are 0.90 s behind the clock"]


def test_wrong_joint_names_are_listed():
    message = to_joint_state(WALL_NS, [f"joint{n}" for n in range(1, 8)], range(7))
    [found] = problems(check_contents([heard(last=serialize_message(message))], TASK))
    assert "arm_joint1" in found and "found: joint1" in found


def test_the_drivers_obstacle_is_passed_on():
    assert "nothing publishes arm_status" in problems([check_driver(None, None)])[0]
    status = ArmStatus(values=to_key_values({"not_ready": "the tracker is silent; start it"}))
    assert check_driver(status, None).remedy == "Start it."


@pytest.mark.parametrize("name", ARMS)
def test_each_guard_that_is_off_is_a_warning_with_its_step(name):
    rig, arm = rig_and_arm(name)
    findings = list(check_rig(rig, arm, Path("rig.yaml"), default_task(arm.joint_names, rig)))
    steps = [f.remedy.rpartition(" ")[2] for f in findings if f.subject == "guards"]
    assert steps == ["box", "table", "home", "park"]
    assert "failure" not in {finding.level for finding in findings}
    assert "its joints are" in problems(check_rig(rig, arm, Path("rig.yaml"), TASK))[-1]


def test_a_checkpoint_is_compared_by_joint_name_on_any_arm():
    rig, arm = rig_and_arm("pair", home_rad=[0, 0, 1, 0])
    task = default_task(arm.joint_names[::-1], rig)
    means = dict.fromkeys(("state_mean", "action_mean"), (0.09, 0, 0, 0, 0, 0))
    statistics = {**means, "state_scale": (0.1,) * 6, "action_scale": (0.1,) * 6}
    info = CheckpointInfo(config=task, statistics=statistics, cadence_s=(0.1, 0.2), origin="real")
    wide, far = problems(check_checkpoint(info, task, arm, real=True))
    assert "right_finger is 0.09" in wide and "at home, right_pan is 1.00 rad" in far


def test_the_drivers_own_topic_is_checked_when_the_robot_has_the_usual_one():
    assert as_published(TASK, "joint_states") == TASK
    assert as_published(TASK, OWN_STATE_TOPIC).robot.state_topics == (OWN_STATE_TOPIC,)
