"""Which Python the installed executables get, when the system's Python runs colcon."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

REPO = Path(__file__).parents[1]
WITH_EXECUTABLES = [p for p in REPO.glob("src/*/setup.py") if "console_scripts" in p.read_text()]
# Prints the first line that setuptools would give an executable of this setup.py.
FIRST_LINE = """
import runpy, sys, setuptools
from setuptools.command.easy_install import ScriptWriter
if sys.argv[2] == "system":
    sys.prefix = sys.base_prefix
setuptools.setup = lambda **_: print(ScriptWriter.get_header(), end="")
runpy.run_path(sys.argv[1])
"""


def first_line(root, setup, underlay, colcon):
    for path in (setup, REPO / "scripts/use_environment.py"):
        copy = root / path.relative_to(REPO)
        copy.parent.mkdir(parents=True)
        shutil.copy(path, copy)
    (root / ".venv/tfp").mkdir(parents=True)
    (root / ".venv/tfp/underlay").write_text(underlay)
    command = [sys.executable, "-c", FIRST_LINE, root / setup.relative_to(REPO), colcon]
    return subprocess.check_output(command, cwd=root, text=True).strip()


@pytest.mark.parametrize("setup", sorted(WITH_EXECUTABLES), ids=lambda path: path.parent.name)
def test_the_systems_colcon_gives_executables_the_suites_python(setup, tmp_path):
    line = first_line(tmp_path, setup, "/opt/ros/humble", "system")
    assert line == f"#!{tmp_path}/.venv/bin/python"


@pytest.mark.parametrize(("underlay", "colcon"), [("", "system"), ("/opt/ros/humble", "own")])
def test_neither_the_wheels_nor_the_users_own_environment_is_overridden(underlay, colcon, tmp_path):
    assert first_line(tmp_path, WITH_EXECUTABLES[0], underlay, colcon) == f"#!{sys.executable}"
