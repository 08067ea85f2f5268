"""The wheel for machines without ROS."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

REPO = Path(__file__).parents[1]
PACKAGES = ("tfp_core", "tfp_sim", "tfp_training")
PLUGINS = ("src/tfp_core/plugins.ini", "src/tfp_sim/plugins.ini")
DRAFT = """
extends: real_takes
name: mine
robot: {joints: [elbow]}
cameras: [{name: top, topic: top/image_raw}]
"""


def files_under(folder):
    paths = (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".pyc")
    return {name for path in paths if "/." not in f"/{(name := str(path.relative_to(folder)))}"}


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    # From a copy, because setuptools builds in place.
    tmp_path = tmp_path_factory.mktemp("checkout")
    for folder in ("config", "checkpoints", *(f"src/{name}/{name}" for name in PACKAGES)):
        shutil.copytree(REPO / folder, tmp_path / folder, symlinks=True)
    for name in ("pyproject.toml", "LICENSE", *PLUGINS):
        shutil.copy(REPO / name, tmp_path / name)
    build = "from setuptools.build_meta import build_wheel; build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=tmp_path, check=True, capture_output=True)
    (wheel,) = (tmp_path / "dist").glob("*.whl")
    return wheel


def test_the_wheel_holds_the_three_packages_with_configs_and_checkpoints(wheel):
    with zipfile.ZipFile(wheel) as archive:
        held = {name for name in archive.namelist() if ".dist-info/" not in name}
    folders = {name: f"src/{name}/{name}" for name in PACKAGES}
    folders |= {f"tfp_core/shipped/{name}": name for name in ("config", "checkpoints")}
    assert "tfp_core/shipped/config/tea_steeping.yaml" in held
    assert held == {
        f"{inside}/{name}"
        for inside, source in folders.items()
        for name in files_under(wheel.parents[1] / source)
    }


def test_a_config_extends_a_shipped_recipe_from_the_wheel_alone(wheel, tmp_path):
    shutil.unpack_archive(wheel, tmp_path / "site", "zip")
    (tmp_path / "mine.yaml").write_text(DRAFT)
    code = (
        "from tfp_core import config; print(config.__file__, config.load_config('mine.yaml').name)"
    )
    environ = {**os.environ, "PYTHONPATH": str(tmp_path / "site")}
    said = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, env=environ)
    assert said.decode().split() == [f"{tmp_path}/site/tfp_core/config/__init__.py", "mine"]
