"""The whole graph as users start it, over real DDS."""

import json
import os
import re
import shutil
import signal
import subprocess
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

import pytest
from PIL import Image

from tfp_core.bags import Bag
from tfp_training.cli import main

needs_ros2_launch = pytest.mark.skipif(
    not (find_spec("launch_ros") and shutil.which("ros2")), reason="launch_ros is not installed"
)
SUCCESS = r"Immersion: (\d\.\d\d) s \(success\)"
# Half speed and a long patience keep a loaded machine from deciding the outcome.
PATIENT = ["speed:=0.5", "silence_limit_s:=30", "slow_query_limit:=0"]


def run(*command, cwd):
    return subprocess.run(
        command, cwd=cwd, capture_output=True, text=True, timeout=300, check=False
    )


def members(group):
    found = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            state, _, its_group = stat.read_text().rpartition(")")[2].split()[:3]
        except OSError:
            continue
        if int(its_group) == group and state != "Z":
            found.append(int(stat.parent.name))
    return found


@contextmanager
def started(*command, cwd):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    environment = {**os.environ, "PYTHONUNBUFFERED": "1"}
    with subprocess.Popen(command, cwd=cwd, env=environment, start_new_session=True, **pipes) as p:
        try:
            yield p
        finally:
            for pid in members(p.pid):
                os.kill(pid, signal.SIGKILL)


def read_until(process, text):
    lines = []
    for line in process.stdout:
        lines.append(line)
        if text in line:
            return "".join(lines)
    raise AssertionError(f"'{text}' never came:\n{''.join(lines)}")


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    done = run("tfp", "run", "tea_steeping", "namespace:=bench", *PATIENT, cwd=folder)
    assert done.returncode == 0, done.stdout + done.stderr
    return done, folder / "outputs" / "tea_steeping" / "tea_steeping_0001"


def test_the_demo_ends_with_the_immersion_and_leaves_a_bag_and_an_animation(demo):
    done, path = demo
    assert float(re.fullmatch(SUCCESS, done.stdout.splitlines()[-1])[1]) == pytest.approx(
        3, abs=0.5
    )
    assert "Traceback" not in done.stderr
    with Bag(path) as bag:
        assert (bag.complete, bag.take.source, bag.take.outcome) == (True, "policy", "success")
    with Image.open(f"{path}.gif") as animation:
        assert animation.n_frames > 30


def test_replaying_the_rollout_recomputes_its_memory(demo, capsys):
    assert main(["replay", "tea_steeping", str(demo[1]), "--recorded-stamps", "--json"]) == 0
    (episode,) = json.loads(capsys.readouterr().out)["episodes"]
    assert len(episode["queries"]) > 30
    assert episode["recorded"]["max_dt_difference_s"] == 0
    assert episode["recorded"]["max_memory_difference"] < 1e-4


def test_a_bag_plays_into_the_live_node_again_and_again(demo, tmp_path):
    arguments = [f"bag:={demo[1]}", "rate:=2", "loop:=true", "silence_limit_s:=30"]
    with started("tfp", "run", "replay", *arguments, cwd=tmp_path) as process:
        for _ in range(2):
            played = re.search(
                r"(\d+) queries in ([\d.]+) s\n", read_until(process, " queries in ")
            )
            assert int(played[1]) > 10 and float(played[2]) > 4
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.communicate()[0]


def test_a_failed_episode_is_a_failed_command(tmp_path):
    arguments = ["clock_scale:=3", "record:=false", "silence_limit_s:=30"]
    done = run("tfp", "run", "tea_steeping", *arguments, cwd=tmp_path)
    assert done.returncode == 1
    assert "(failure: " in done.stdout.splitlines()[-1]


def test_800_ms_of_delay_ends_in_a_reported_hold(tmp_path):
    arguments = ["inference_delay_s:=0.8", "record:=false", "silence_limit_s:=30"]
    done = run("tfp", "run", "tea_steeping", *arguments, cwd=tmp_path)
    assert done.returncode == 1
    assert re.search(r"\(failure: Queries are [\d.]+ s apart", done.stdout.splitlines()[-1])


def test_ctrl_c_in_mid_episode_ends_every_process_and_keeps_the_take(tmp_path):
    # So short an interval draws a warning, which tells the test that the episode is under way.
    with started(
        "tfp", "run", "tea_steeping", "clock_scale:=0.1", *PATIENT, cwd=tmp_path
    ) as process:
        read_until(process, "outside the trained range")
        os.killpg(process.pid, signal.SIGINT)
        output = process.communicate()[0]
        assert (process.returncode, members(process.pid)) == (130, [])
    assert "Traceback" not in output and "killed" not in output
    with Bag(tmp_path / "outputs" / "tea_steeping" / "tea_steeping_0001") as bag:
        assert bag.topics["/action_chunk"].count > 0


@needs_ros2_launch
def test_ros2_launch_steeps_tea(tmp_path):
    done = run("ros2", "launch", "tfp_policy", "tea_steeping.launch.py", *PATIENT, cwd=tmp_path)
    assert done.returncode == 0 and re.search(SUCCESS, done.stdout), done.stdout + done.stderr


@needs_ros2_launch
def test_ros2_action_send_goal_runs_an_episode(tmp_path):
    launch = [
        "ros2",
        "launch",
        "tfp_policy",
        "tea_steeping.launch.py",
        "autostart:=false",
        *PATIENT,
    ]
    with started(*launch, cwd=tmp_path) as process:
        read_until(process, "is ready")
        goal = ["/run_episode", "tfp_msgs/action/RunEpisode", "{max_duration_s: 2.0}"]
        done = run("ros2", "action", "send_goal", *goal, cwd=tmp_path)
        os.killpg(process.pid, signal.SIGINT)
        assert "Traceback" not in process.communicate()[0]
    assert "reason: max_duration" in done.stdout and "SUCCEEDED" in done.stdout
    assert int(re.search(r"queries: (\d+)", done.stdout)[1]) > 5


INCLUDING = """
<launch>
  <arg name="episode" default="none"/>
  <group>
    <push-ros-namespace namespace="lab"/>
    <include file="$(find-pkg-share tfp_policy)/launch/robot.launch.py">
      <arg name="namespace" value="left"/>
    </include>
  </group>
  <arg name="task" default="mine"/>
  <executable cmd="echo $(var task) $(env ROS_DOMAIN_ID) $(env ROS_STATIC_PEERS)" output="screen"/>
</launch>
"""


@needs_ros2_launch
def test_an_including_launch_file_keeps_its_own_arguments_and_variables(tmp_path):
    (tmp_path / "lab.launch.xml").write_text(INCLUDING)
    own = ["ROS_DOMAIN_ID=214", "ROS_STATIC_PEERS=127.0.0.1"]
    with started(
        "env", *own, "ros2", "launch", "lab.launch.xml", "episode:=1", cwd=tmp_path
    ) as lab:
        assert "] mine 214 127.0.0.1" in read_until(lab, "] mine ")
        waiting = "ros2 topic echo --once --no-daemon /lab/left/joint_states sensor_msgs/JointState"
        assert "arm_joint1" in run(*waiting.split(), cwd=tmp_path).stdout
        os.killpg(lab.pid, signal.SIGINT)
        assert "Traceback" not in lab.communicate()[0]


@needs_ros2_launch
def test_ros2_launch_refuses_a_misspelt_argument(tmp_path):
    done = run("ros2", "launch", "tfp_policy", "tea_steeping.launch.py", "episode:=2", cwd=tmp_path)
    assert done.returncode == 1 and "Did you mean 'episodes'" in done.stdout + done.stderr
