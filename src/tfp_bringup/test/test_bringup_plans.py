import json
from pathlib import Path

import pytest

from tfp_bringup import launch_names, plan
from tfp_bringup.manager_node import ManagerParameters
from tfp_bringup.trials.results import Results, Trial, Verdict, checkpoint_for
from tfp_core.arm import load_arm
from tfp_core.config import validate
from tfp_core.errors import TfpError
from tfp_core.shipped import CONFIG_DIR

ROOT = CONFIG_DIR.parent
RIG = str(min((CONFIG_DIR / "rigs").glob("*.yaml")))


def names(graph):
    return [node.name for node in graph.nodes]


def test_every_launch_name_has_its_file():
    files = {path.name.removesuffix(".launch.py") for path in ROOT.glob("launch/*.launch.py")}
    assert files == set(launch_names())


def test_simulation_is_isolated_whatever_the_shell_says(monkeypatch):
    monkeypatch.setenv("ROS_DOMAIN_ID", "5")
    monkeypatch.setenv("ROS_AUTOMATIC_DISCOVERY_RANGE", "SUBNET")
    monkeypatch.setenv("TFP_SIM_DOMAIN_ID", "88")
    graph = plan("tea_steeping", {"namespace": "left"})
    assert set(names(graph)) == {"simulator", "a1_driver", "policy", "recorder", "episode_manager"}
    assert graph.environment["ROS_DOMAIN_ID"] == "88"
    assert graph.environment["ROS_AUTOMATIC_DISCOVERY_RANGE"] == "LOCALHOST"
    assert (graph.namespace, "ROS_DOMAIN_ID=88" in graph.announcement) == ("/left", True)


def test_a_real_arm_never_starts_by_itself_or_in_the_simulators_domain(monkeypatch):
    given = {"robot": "a1", "rig": RIG, "allow_simulated_checkpoint": "true"}
    with pytest.raises(TfpError, match="the simulator's domain"):
        plan("tea_steeping", given)
    monkeypatch.delenv("ROS_DOMAIN_ID")
    monkeypatch.setenv("TFP_SIM_DOMAIN_ID", "0")
    with pytest.raises(TfpError, match="the simulator's domain"):
        plan("tea_steeping", given)
    monkeypatch.setenv("TFP_SIM_DOMAIN_ID", "88")
    graph = plan("tea_steeping", given)
    assert not graph.isolated and "simulator" not in names(graph)
    assert not any(node.parameters.get("use_sim_time") for node in graph.nodes)
    assert graph.nodes[-1].parameters["autostart"] is False


@pytest.mark.parametrize(
    ("name", "given", "message"),
    [
        ("tea_steping", {}, "Did you mean 'tea_steeping'"),
        ("tea_steeping", {"episode": "2"}, "Did you mean 'episodes'"),
        ("tea_steeping", {"episodes": "many"}, "episodes: .*'many'"),
        ("tea_steeping", {"seed": "9" * 20}, "seed: .*1000000000000000000"),
        ("record", {"seed": "9" * 20}, "seed: .*1000000000000000000"),
        ("tea_steeping", {"namespace": "a b"}, "not a ROS name"),
        ("tea_steeping", {"robot": "a1", "rig": RIG}, "trained in simulation"),
        ("tea_steeping", {"robot": "a1", "autostart": "true"}, "waits for a key"),
        ("robot", {"robot": "a1"}, "rig"),
        ("robot", {"robot": "real"}, "rig"),
        ("robot", {"robot": "real", "rig": RIG, "speed": "2"}, "belongs to the simulator"),
        ("object_swapping", {"checkpoint": "pi05_tiny"}, "tfp run record task:=pi05_tiny"),
        ("object_swapping", {"robot": "a1", "rig": RIG}, "trained in simulation"),
        ("record", {"console_port": "8080"}, "Add console:=browser"),
        ("robot", {"console": "browser", "console_port": "70000"}, "console_port"),
        ("tea_steeping", {"console": "browser", "reference": "nowhere"}, "does not exist"),
        ("replay", {}, "bag: Field required"),
    ],
)
def test_bad_arguments_are_refused_before_anything_starts(name, given, message):
    with pytest.raises(TfpError, match=message):
        plan(name, given)


@pytest.fixture
def so101_rig(tmp_path, monkeypatch):
    """Writes the smallest rig, for a robot that publishes its state on the given topic."""
    monkeypatch.setenv("TFP_SIM_DOMAIN_ID", "1")
    (tmp_path / "arm.urdf").write_text(load_arm("so101").urdf.text)

    def write(states="/so101/joint_states", cameras=None):
        rig = {
            "arm": {"urdf": "arm.urdf"},
            "link": "ros2_control",
            "ros2_control": {"joint_states": states, "trajectory": "/so101/arm/joint_trajectory"},
            "cameras": cameras or {},
        }
        (tmp_path / "rig.yaml").write_text(json.dumps(rig))
        return {"robot": "real", "rig": str(tmp_path / "rig.yaml")}

    return write


def test_a_real_robot_needs_no_task_and_then_starts_every_camera(so101_rig):
    assert names(plan("robot", so101_rig())) == ["driver", "episode_manager"]
    graph = plan("robot", so101_rig(cameras={"top": {"kind": "usb", "device": "/dev/video0"}}))
    assert graph.nodes[1].parameters["topic"] == "camera/top/image_raw"
    assert not graph.isolated


def test_a_page_is_served_on_loopback_and_trials_wait_for_it(so101_rig):
    rig = so101_rig(cameras={"top": {"kind": "external"}})
    for name, given in (("record", {}), ("tea_steeping", {}), ("robot", {}), ("robot", rig)):
        nodes = {node.name: node for node in plan(name, {**given, "console": "browser"}).nodes}
        assert nodes["console"].parameters["console_host"] == "127.0.0.1"
    assert nodes["console"].parameters["cameras"] == ["top"]
    for given, autostart in (({}, False), ({"autostart": "true"}, True)):
        manager = plan("tea_steeping", {"console": "browser", **given}).nodes[-1]
        assert manager.parameters["autostart"] is autostart


def test_only_the_driver_reads_a_robots_own_joint_states(so101_rig):
    given = {"task": "tea_steeping_so101", **so101_rig("/joint_states")}
    driver, *others = plan("record", given).nodes
    assert [node.name for node in others] == ["recorder", "teleop", "console"]
    assert driver.remappings == {}
    assert all(node.remappings == {"joint_states": "driver/joint_states"} for node in others)
    assert not any(node.remappings for node in plan("record", {**given, "namespace": "tfp"}).nodes)


def test_a_config_file_runs_as_a_shipped_task_does():
    path = str(CONFIG_DIR / "tea_steeping.yaml")
    assert plan(path, {}) == plan("tea_steeping", {"task": path})


def test_a_managers_timeout_in_milliseconds_is_refused():
    with pytest.raises(TfpError, match="in milliseconds, write 120"):
        validate(ManagerParameters, {"timeout_s": 120_000}, "Parameters")


def test_two_checkpoints_take_turns_in_balanced_order():
    graph = plan("tea_steeping", {"compare": "tea_steeping"})
    served = [n.parameters["action_name"] for n in graph.nodes if n.executable == "policy"]
    assert served == graph.nodes[-1].parameters["actions"] == ["run_episode", "run_episode_b"]
    assert [checkpoint_for(trial, 2) for trial in range(4)] == [(0, 0), (1, 0), (1, 1), (0, 1)]


def test_results_are_kept_after_every_trial_and_never_overwritten(tmp_path):
    good = Verdict(True, quantities_s={"immersion": 3.004})
    bad = Verdict(False, "never dipped", {"immersion": None})
    assert (str(good), str(bad)) == (
        "Immersion: 3.00 s (success)",
        "Immersion: none (failure: never dipped)",
    )
    for run in (1, 2):
        results = Results(tmp_path)
        for verdict in (good, bad):
            results.add(Trial("tfp", "id", "canceled", verdict, None))
        stored = json.loads((tmp_path / f"trials_00{run}.json").read_text())
        assert (stored["format"], stored["summary"][0]["successes"]) == (1, 1)
    assert results.summary() == ["tfp: 1/2 (95% interval 9% to 91%)"]
    with pytest.raises(TfpError, match="Give output:= another folder"):
        Results(tmp_path / "trials_001.json").check_folder()


def test_trial_results_keep_every_key_of_format_1(tmp_path):
    def covers(now, then):
        if isinstance(then, dict):
            return all(key in now and covers(now[key], value) for key, value in then.items())
        if isinstance(then, list):
            return len(now) == len(then) and all(map(covers, now, then))
        return now == pytest.approx(then)

    results = Results(tmp_path)
    verdict = Verdict(True, "steeped", {"immersion": 3.0}, 7, 1.0)
    results.add(Trial("tfp", "a1", "canceled", verdict, "take_0001"))
    sample = Path(__file__).parent / "formats" / "trials_1.json"
    assert covers(json.loads(results.path.read_text()), json.loads(sample.read_text()))


def test_a_goal_reaches_the_node_that_asks_for_it():
    manager = plan("timed_steeping", {"goal": "hold_s=7.5"}).nodes[-1].parameters
    assert (manager["goal"], json.loads(manager["goal_ranges"])) == (
        "hold_s=7.5",
        {"hold_s": [2, 30]},
    )
    nodes = plan("record", {"task": "timed_steeping", "goal": "hold_s=4"}).nodes
    assert [node.parameters["goal"] for node in nodes if node.name == "recorder"] == ["hold_s=4"]


@pytest.mark.parametrize(
    ("name", "given", "message"),
    [
        ("timed_steeping", {"goal": "hold_s=31"}, "Give 2 to 30"),
        ("tea_steeping", {"goal": "hold_s=8"}, "no goal 'hold_s'"),
        ("record", {"goal": "hold_s=8"}, "no goal 'hold_s'"),
        ("timed_steeping", {"checkpoint": "tea_steeping"}, "The checkpoint takes the goals"),
    ],
)
def test_a_goal_that_cannot_be_met_is_refused_before_anything_starts(name, given, message):
    with pytest.raises(TfpError, match=message):
        plan(name, given)
