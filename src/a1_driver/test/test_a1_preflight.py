import re
from pathlib import Path

import pytest
from rclpy.serialization import serialize_message

from a1_driver.rig import A1Rig
from a1_fake_arm import MS, WALL_NS
from tfp_core.checkpoint import CheckpointInfo
from tfp_core.config import load_config
from tfp_driver.preflight.fit import check_checkpoint
from tfp_driver.preflight.graph import check_contents, check_driver
from tfp_driver.preflight.installation import check_rig
from tfp_driver.preflight.streams import Heard, check_streams
from tfp_msgs.msg import ArmStatus
from tfp_ros.convert import to_joint_state, to_key_values
from tfp_sim import a1

TASK = load_config("tea_steeping")


def heard(camera="", period_ms=33, age_ms=5, **more):
    clock = [WALL_NS + ms * MS for ms in range(0, 3000, period_ms)]
    fields = {"stamps_ns": [now - age_ms * MS for now in clock], "clock_ns": clock, **more}
    return Heard(f"camera/{camera}" if camera else "joint_states", camera, **fields)


def problems(findings):
    found = [finding for finding in findings if finding.level != "ok"]
    assert all(finding.remedy for finding in found)
    return [f"{finding.level}: {finding.subject}: {finding.detail}" for finding in found]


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


def test_the_rig_is_checked_against_the_bench(tmp_path):
    rig = A1Rig(
        link="ros1",
        ros1={"socket": str(tmp_path / "socket")},
        serial_port=str(tmp_path / "port"),
        table_height_m=0.4,
        cameras={"static": {"kind": "usb", "device": str(tmp_path / "video")}},
    )
    found = "\n".join(problems(check_rig(rig, rig.fit(a1.A1), Path("rig.yaml"), TASK)))
    for text in (
        "not calibrated",
        "below the table",
        "no socket",
        "port is not",
        "'wrist'",
        "video",
    ):
        assert text in found


def test_a_checkpoint_must_fit_the_robot():
    def check(mean=a1.HOME, origin="real", config=TASK):
        means = dict.fromkeys(("state_mean", "action_mean"), tuple(mean))
        statistics = {**means, "state_scale": (0.1,) * 7, "action_scale": (0.1,) * 7}
        info = CheckpointInfo(
            config=config, statistics=statistics, cadence_s=(0.1, 0.2), origin=origin
        )
        return "\n".join(
            problems(check_checkpoint(info, TASK, A1Rig(link="ros1").fit(a1.A1), real=True))
        )

    assert check() == ""
    assert "trained in simulation" in check(origin="simulated")
    assert "gripper is 0.09" in check([*a1.HOME[:6], 0.09])
    assert "at home, arm_joint1 is 1.00 rad" in check([1, *a1.HOME[1:]])
    assert "camera 'top'" in check(config=load_config("tea_steeping", ["cameras.0.name=top"]))


def test_an_arm_computer_is_told_that_the_sdk_is_for_x86(monkeypatch):
    monkeypatch.setattr("platform.machine", lambda: "aarch64")
    found = "\n".join(problems(check_rig(A1Rig(link="ros1"), a1.A1, Path("rig.yaml"), TASK)))
    assert "built for x86-64, and this computer is aarch64" in found


def test_the_manual_starts_the_tracker_alone_staged_and_with_the_gripper():
    manual = (Path(__file__).parents[3] / "docs/a1.md").read_text()
    assert "ros2 launch mobiman" not in manual
    command = manual.partition("ros2 run mobiman jointTracker_demo_node")[2].partition("```")[0]
    given = dict(re.findall(r"-p (\w+):=(\S+)", command))
    assert given["arm_joint_command_topic"] == A1Rig(link="ros2").ros2.tracker_output
    assert given["urdfFile"].endswith("/A1_URDF_0607_0028.urdf")
    assert {"taskFile", "libFolder"} < set(given)  # as the SDK's own launch file gives them
