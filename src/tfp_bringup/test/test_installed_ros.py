"""What launch files do in an installed `ros2`, whose Python sees only the workspace and ROS.

None of this needs `launch`, so it also runs on the wheels.
"""

import ast
import json
import os
import subprocess
import sys
from contextlib import ExitStack
from importlib import import_module
from importlib.metadata import distribution
from importlib.util import find_spec
from pathlib import Path

import pytest
import rclpy
import yaml
from rcl_interfaces.msg import ParameterDescriptor

from tfp_bringup import plan
from tfp_bringup.planned import find_executable, parameter_files
from tfp_cameras.camera_node import CameraParameters
from tfp_core.shipped import CONFIG_DIR
from tfp_ros.domains import claim_sim_domain
from tfp_ros.parameters import declare_parameters
from tfp_ros.spec import NodeSpec

LAUNCH_FILES = sorted((CONFIG_DIR.parent / "launch").glob("*.launch.py"))
ANY_TYPE = ParameterDescriptor(dynamic_typing=True)


def on_bare_python(code):
    """-S hides every installed library, which leaves PYTHONPATH and the standard library."""
    command = [sys.executable, "-S", "-c", code]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def imports_but_launch(path):
    for node in ast.walk(ast.parse(Path(path).read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            line = ast.unparse(node)
            module = line.split()[1]
            if module.endswith(".launch_description"):
                yield from imports_but_launch(find_spec(module).origin)
            elif module.split(".")[0] not in ("launch", "launch_ros", "__future__"):
                yield line


def test_the_launch_files_import_nothing_from_the_environment():
    assert "No module named 'pydantic'" in on_bare_python("import pydantic").stderr
    lines = {line for path in LAUNCH_FILES for line in imports_but_launch(path)}
    assert any("tfp_bringup" in line for line in lines)
    assert on_bare_python("\n".join(sorted(lines))).stderr == ""


def test_a_users_copy_of_an_earlier_launch_file_still_imports(tmp_path):
    copy = tmp_path / "mine.launch.py"
    copy.write_text("from tfp_policy.bringup.launch_description import describe")
    lines = ["import tfp_policy.bringup", *imports_but_launch(copy)]
    assert any("planner_client" in line for line in lines)
    assert on_bare_python("\n".join(lines)).stderr == ""
    assert import_module("tfp_policy.bringup").plan is plan


@pytest.mark.parametrize(
    ("earlier", "package", "name"),
    [
        ("tfp_policy", "tfp_bringup", "episode_manager"),
        ("tfp_policy", "tfp_bringup", "planner"),
        ("tfp_policy", "tfp_bringup", "player"),
        ("tfp_recorder", "tfp_console", "console"),
    ],
)
def test_an_executable_also_runs_under_its_earlier_package(earlier, package, name):
    def main(owner):
        assert find_executable(owner, name)
        return distribution(owner).entry_points[name].load()

    assert main(earlier) is main(package)


def test_a_bare_python_gets_the_same_arguments_plans_and_refusals():
    given = {"episodes": "2", "instruction": 'on "Ω" 🍵'}
    done = on_bare_python(
        "from tfp_bringup.planner_client import ask_arguments, ask_plan\n"
        "print(ask_arguments('tea_steeping')['record'].default)\n"
        f"print(ask_plan('tea_steeping', {given}))\n"
        "ask_plan('tea_steeping', {'episodes': 'many'})"
    )
    assert done.stdout.splitlines() == ["true", str(plan("tea_steeping", given))]
    assert "TfpError: Arguments of tea_steeping: episodes" in done.stderr.splitlines()[-1]


def test_a_workspace_built_without_the_environment_says_how_to_mend_it(tmp_path, monkeypatch):
    planner = tmp_path / "lib/tfp_bringup/planner"
    planner.parent.mkdir(parents=True)
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(tmp_path))
    for python in (f"{sys.executable} -S", tmp_path / "deleted"):
        planner.write_text(f"#!{python}\nimport tfp_bringup.planner")
        planner.chmod(0o755)
        ask = "from tfp_bringup.planner_client import *; ask_arguments('robot')"
        assert "Run `make setup`" in on_bare_python(ask).stderr.splitlines()[-1]


@pytest.fixture
def node_for(tmp_path):
    """A node as either launcher would give it its parameters, read by ROS's own parser."""
    with ExitStack() as stack:

        def make(spec):
            context = rclpy.Context()
            (path,) = parameter_files(spec, tmp_path)
            rclpy.init(args=["--ros-args", "--params-file", path], context=context)
            stack.callback(context.shutdown)
            node = rclpy.create_node(spec.name, context=context)
            stack.callback(node.destroy_node)
            return node

        yield make


def test_every_value_reaches_its_node_unchanged(node_for):
    texts = ["048122071136", "043422071234", "1e3", "0x1F", "y", "off", ".inf", "~", "", "a: b #c"]
    texts += ["'", '"', "\\n", "$(env HOME)", "茶 🍵", "two\nlines", "a\x7f\x85\u2028b"]
    values = [*texts, texts, ["1", "2"], 1e-5, 1e22, 2.0, 2, True, [1.0, 2.5], [640, 480]]
    given = {f"p{index}": value for index, value in enumerate(values)}
    node = node_for(NodeSpec("", "", "reader", given))
    arrived = [node.declare_parameter(name, None, ANY_TYPE).value for name in given]
    assert json.dumps(arrived, default=list) == json.dumps(values)  # where 2 is not 2.0


def test_a_realsenses_serial_number_goes_from_the_rig_to_its_node(node_for, tmp_path, monkeypatch):
    rig = yaml.safe_load((CONFIG_DIR / "rigs/example.yaml").read_text())
    rig["cameras"]["static"] = {"kind": "realsense", "device": "043422071234"}
    (tmp_path / "rig.yaml").write_text(json.dumps(rig))
    monkeypatch.setenv("TFP_SIM_DOMAIN_ID", "1")
    graph = plan("robot", {"robot": "a1", "rig": str(tmp_path / "rig.yaml")})
    (spec,) = (node for node in graph.nodes if node.name == "camera_static")
    assert declare_parameters(node_for(spec), CameraParameters).device == "043422071234"


def test_a_second_simulation_never_starts_in_the_first_ones_domain():
    with ExitStack() as first:
        claim_sim_domain(first)
        done = subprocess.run(
            ["tfp", "run", "robot"], capture_output=True, text=True, timeout=120, check=False
        )
    assert done.returncode == 2
    assert f"running in TFP_SIM_DOMAIN_ID={os.environ['ROS_DOMAIN_ID']}" in done.stderr
