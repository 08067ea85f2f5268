"""What the containers run, outside Docker. The vendor's SDK and udev are stand-ins."""

import os
import re
import subprocess
from pathlib import Path

import pytest
import yaml

REPO = Path(__file__).parents[1]
DOCKER = REPO / "docker"


def run(script, *arguments, **environ):
    return subprocess.run(
        [DOCKER / script, *arguments],
        env={"PATH": os.defpath, **environ},
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
    )


def program(folder, name, body):
    (folder / name).write_text(f"#!/bin/bash\n{body}\n")
    (folder / name).chmod(0o755)


def test_the_entrypoint_gives_the_workspace_an_overlay_and_the_commands_status(tmp_path):
    if not (REPO / ".venv/tfp").is_dir():
        pytest.skip("needs a workspace made by `make setup`")
    (tmp_path / "local_setup.bash").write_text("export FROM_OVERLAY=7")
    script = "python -c 'import tfp_msgs.msg' && command -v tfp && exit $FROM_OVERLAY"
    result = run("entrypoint", "bash", "-c", script, TFP_OVERLAY=tmp_path)
    assert (result.returncode, result.stderr) == (7, "")
    assert "no local_setup.bash" in run("entrypoint", "true", TFP_OVERLAY=tmp_path / "no").stderr


@pytest.fixture
def bench(tmp_path):
    """The relay container's variables. Each stand-in says how it was started, then how it ended."""
    (tmp_path / "install/share/mobiman").mkdir(parents=True)
    (tmp_path / "install/setup.bash").write_text(f"PATH={tmp_path}:$PATH")
    for name in ("roslaunch", "python3"):
        lines = f'trap "echo {name} stopped; exit" TERM\necho $$ $ROS_MASTER_URI {name} "$@"\n'
        program(tmp_path, name, lines + "while sleep 0.02; do :; done")
    return {"A1_SDK": tmp_path, "A1_GRIPPER": "G1", "A1_PORT": "/dev/null"}


@pytest.mark.parametrize("victim", ["container", "roslaunch", "python3"])
def test_the_relay_container_ends_as_a_whole(bench, victim):
    with subprocess.Popen(
        [DOCKER / "noetic/start-a1", "--lease", "0.3"],
        env={"PATH": os.defpath, "ROS_MASTER_URI": "http://lab.invalid:11311", **bench},
        stdout=subprocess.PIPE,
        text=True,
    ) as container:
        started = {
            words[2]: words for words in (container.stdout.readline().split() for _ in range(2))
        }
        os.kill(container.pid if victim == "container" else int(started[victim][0]), 15)
        rest = container.communicate(timeout=60)[0]
    assert {words[1] for words in started.values()} == {"http://127.0.0.1:11311"}
    assert started["roslaunch"][3:] == [
        f"{DOCKER}/noetic/a1.launch",
        "port:=/dev/null",
        "gripper:=G1",
    ]
    assert started["python3"][3:] == ["-m", "a1_relay", "--lease", "0.3"]
    assert sorted(rest.splitlines()) == ["python3 stopped", "roslaunch stopped"]
    assert container.returncode == (0 if victim == "container" else 2)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("A1_SDK", "/no/sdk", "/no/sdk/install/setup.bash does not exist"),
        ("A1_GRIPPER", "", "G1 or G2"),
        ("A1_PORT", "/dev/no_arm", "/dev/no_arm is not there"),
    ],
)
def test_the_relay_container_starts_nothing_on_a_wrong_setting(bench, name, value, message):
    result = run("noetic/start-a1", **{**bench, name: value})
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr


def test_the_tracker_and_the_socket_are_where_the_relay_expects_them():
    names = pytest.importorskip("a1_driver.relay.names")
    launch = (DOCKER / "noetic/a1.launch").read_text()
    tracker = yaml.safe_load(re.search(r"<rosparam .*?>(.*)</rosparam>", launch, re.DOTALL)[1])
    assert tracker["arm_joint_command_topic"] == names.TOPICS["tracker_output"]
    assert tracker["arm_joint_target_position"] == names.TOPICS["tracker_target"]
    shared = yaml.safe_load((DOCKER / "compose.yaml").read_text())["x-relay-socket"]
    assert shared["source"] == shared["target"] == str(Path(names.SOCKET).parent)


@pytest.mark.parametrize("dockerfile", ["Dockerfile", "noetic/Dockerfile"])
def test_what_the_images_copy_is_in_the_build_context(dockerfile):
    included = re.findall(r"^!(.*)", (REPO / ".dockerignore").read_text(), re.MULTILINE)
    copies = re.findall(r"^COPY (.*) \S+$", (DOCKER / dockerfile).read_text(), re.MULTILINE)
    sources = set(" ".join(copies).split()) - {"."}
    assert sources
    for source in sources:
        assert (REPO / source).exists() and Path(source).parts[0] in included


def test_udev_rules_take_the_arms_serial_and_keep_what_they_replace(tmp_path):
    program(tmp_path, "udevadm", 'echo udevadm "$@"')
    environ = {"PATH": f"{tmp_path}:{os.defpath}", "UDEV_RULES_DIR": tmp_path}
    (tmp_path / "99-tfp.rules").write_text("edited")
    assert run("install-udev-rules", "--a1-serial", '"', **environ).returncode == 2
    result = run("install-udev-rules", "--a1-serial", "3A7F", **environ)
    assert "udevadm control --reload" in result.stdout
    (rule,) = (r for r in (tmp_path / "99-tfp.rules").read_text().splitlines() if "3A7F" in r)
    assert 'ATTRS{serial}=="3A7F", SYMLINK+="galaxea_a1"' in rule
    assert (tmp_path / "99-tfp.rules.old").read_text() == "edited"


def test_udev_rules_reach_a_realsenses_video_devices_and_gamepads_at_once(tmp_path):
    program(tmp_path, "udevadm", 'echo udevadm "$@"')
    said = run("install-udev-rules", PATH=f"{tmp_path}:{os.defpath}", UDEV_RULES_DIR=tmp_path)
    assert {"video4linux", "input"} <= set(re.findall(r"--subsystem-match=(\w+)", said.stdout))
    (rule,) = (r for r in (tmp_path / "99-tfp.rules").read_text().splitlines() if '"8086"' in r)
    # Only the plural keys look at a device's parents, and /dev/video0 has no USB ids of its own.
    assert set(re.findall(r"(\w+)(?:{\w+})?==", rule)) == {"SUBSYSTEMS", "ATTRS"}


def test_rosdep_and_the_image_bring_the_plugin_that_opens_takes():
    assert ">rosbag2_storage_mcap<" in (REPO / "src/tfp_recorder/package.xml").read_text()
    assert "ros-$ROS_DISTRO-rosbag2-storage-mcap" in (DOCKER / "Dockerfile").read_text()
