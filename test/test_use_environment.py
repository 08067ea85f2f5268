"""Which Python the installed executables get, when the system's Python runs colcon."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

REPO = Path(__file__).parents[1]
WITH_EXECUTABLES = [p for p in REPO.glob("src/*/setup.py") if "console_scripts" in p.read_text()]
# The interpreter outside every environment. It borrows this one's colcon and setuptools.
SYSTEM_PYTHON = sys._base_executable
BORROWING = {"PATH": os.defpath, "PYTHONPATH": sysconfig.get_path("purelib")}
# Prints the first line that setuptools would give an executable of this setup.py.
FIRST_LINE = """
import runpy, sys, setuptools
from setuptools.command.easy_install import ScriptWriter
setuptools.setup = lambda **_: print(ScriptWriter.get_header(), end="")
runpy.run_path(sys.argv[1])
"""


def set_up(root, package, underlay):
    """A checkout with one package, as `make setup` leaves it."""
    for path in (package, REPO / "scripts"):
        shutil.copytree(path, root / path.relative_to(REPO))
    (root / ".venv/tfp").mkdir(parents=True)
    (root / ".venv/tfp/underlay").write_text(underlay)


def first_line(root, setup, underlay, python):
    set_up(root, setup.parent, underlay)
    command = [python, "-c", FIRST_LINE, root / setup.relative_to(REPO)]
    return subprocess.check_output(command, cwd=root, env=BORROWING, text=True).strip()


@pytest.mark.parametrize("setup", sorted(WITH_EXECUTABLES), ids=lambda path: path.parent.name)
def test_every_package_gives_its_executables_the_suites_python(setup, tmp_path):
    line = first_line(tmp_path, setup, "/opt/ros/humble", SYSTEM_PYTHON)
    assert line == f"#!{tmp_path}/.venv/bin/python"


def test_so_does_a_real_colcon_on_the_systems_python(tmp_path):
    set_up(tmp_path / "src/tfp", REPO / "src/tfp_cameras", "/opt/ros/humble")
    build = [SYSTEM_PYTHON, "-m", "colcon", "build", "--event-handlers", "desktop_notification-"]
    subprocess.run(build, cwd=tmp_path, env={**BORROWING, "HOME": str(tmp_path)}, check=True)
    camera = (tmp_path / "install/tfp_cameras/lib/tfp_cameras/camera").read_text()
    assert camera.splitlines()[0] == f"#!{tmp_path}/src/tfp/.venv/bin/python"


@pytest.mark.parametrize(
    ("underlay", "python"),
    [("", SYSTEM_PYTHON), ("/opt/ros/humble", sys.executable)],
    ids=["wheels", "own environment"],
)
def test_neither_the_wheels_nor_the_users_own_environment_is_overridden(underlay, python, tmp_path):
    assert first_line(tmp_path, WITH_EXECUTABLES[0], underlay, python) == f"#!{python}"
