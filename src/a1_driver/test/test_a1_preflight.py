import re
from pathlib import Path

from a1_driver.rig import A1Rig
from driver_desk import problems
from tfp_core.checkpoint import CheckpointInfo
from tfp_core.config import load_config
from tfp_driver.preflight.fit import check_checkpoint
from tfp_driver.preflight.installation import check_rig
from tfp_sim import a1

TASK = load_config("tea_steeping")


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
