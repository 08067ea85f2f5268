"""examples/my_lab, installed outside the checkout, with its own memory, scene and arm."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tfp_core import plugins
from tfp_training.cli import main

EXAMPLE = Path(__file__).parents[3] / "examples/my_lab"
# One process for all the commands, since each would spend seconds on its imports.
COMMANDS = """
import sys
from tfp_training.cli import main
for line in sys.argv[1:]:
    assert main(line.split()) == 0, line
"""


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """A folder with the installed package in site/, and takes and a run that were made with it."""
    folder = tmp_path_factory.mktemp("lab")
    shutil.copytree(EXAMPLE, folder / "source", ignore=shutil.ignore_patterns("build", "*-info"))
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--disable-pip-version-check"]
    install = [sys.executable, "-m", "pip", "install", *offline, "--target", "site", "./source"]
    subprocess.run(install, cwd=folder, check=True, capture_output=True)
    shutil.rmtree(folder / "source")
    printed = run(
        folder,
        COMMANDS,
        "collect dwell --episodes 2 --image-size 48x36 --out takes",
        "train dwell --data takes --out run training.steps=4",
        "evaluate run --schedule dropout --trials 1 --json",
    )
    (folder / "printed.txt").write_text(printed)
    return folder


def run(folder, program, *arguments):
    path = os.pathsep.join([str(folder / "site"), os.environ.get("PYTHONPATH", "")])
    result = subprocess.run(
        [sys.executable, "-c", program, *arguments],
        cwd=folder,
        env={**os.environ, "PYTHONPATH": path},
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_it_collects_trains_and_evaluates(lab):
    printed = (lab / "printed.txt").read_text()
    assert "2 (2 successful)" in printed
    config = json.loads((lab / "run/checkpoint.json").read_text())["config"]
    assert config["model"]["memory"]["kind"] == "stopwatch"
    assert config["robot"]["joints"] == ["pan", "lift", "elbow", "flex", "roll"]
    [result] = json.loads(printed.splitlines()[-1])["results"]
    assert result["trials"] == 1
    assert list(result["quantities_s"]) == ["dwell"]


def test_its_arm_options_and_environment_are_found_by_name(lab):
    program = """
import gymnasium, pytest
from tfp_core.arm import load_arm
from tfp_core.config import load_config
from tfp_core.errors import TfpError
from tfp_sim.collection import scene_for

scene = scene_for(load_config("dwell", ["scene_options.mark_radius_m=0.07"]))
assert scene.arm is load_arm("my_arm")
assert scene.options.mark_radius_m == 0.07
with pytest.raises(TfpError, match="Did you mean 'mark_radius_m'"):
    scene_for(load_config("dwell", ["scene_options.mark_radius=0.07"]))
assert load_config("dwell", ["model.memory.kind=tfp"]).model.memory.kind == "tfp"
print(gymnasium.make("tfp_sim.environment:tfp/Dwell-v0").action_space.shape)
"""
    assert run(lab, program) == "(5,)\n"


@pytest.mark.skipif("dwell" in plugins.SCENES.names(), reason="my_lab is installed here")
def test_without_the_package_the_missing_plugin_is_named(lab, capsys):
    assert main(["evaluate", str(lab / "run")]) == 2
    message = " ".join(capsys.readouterr().err.split())
    assert "model.memory: there is no kind 'stopwatch'" in message
    assert "install its package" in message

    (lab / "task.yaml").write_text("extends: tea_steeping\nscene: dwell\n")
    assert main(["collect", str(lab / "task.yaml"), "--out", str(lab / "more")]) == 2
    assert "no scene 'dwell'" in capsys.readouterr().err
