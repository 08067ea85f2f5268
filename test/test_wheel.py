"""The wheel for machines without ROS."""

import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

REPO = Path(__file__).parents[1]
PACKAGES = ("tfp_core", "tfp_sim", "tfp_training")


def files_under(folder):
    paths = (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".pyc")
    return {name for path in paths if "/." not in f"/{(name := str(path.relative_to(folder)))}"}


def test_the_wheel_holds_the_three_packages_with_configs_and_checkpoints(tmp_path):
    # From a copy, because setuptools builds in place.
    for folder in ("config", "checkpoints", *(f"src/{name}/{name}" for name in PACKAGES)):
        shutil.copytree(REPO / folder, tmp_path / folder, symlinks=True)
    for name in ("pyproject.toml", "LICENSE"):
        shutil.copy(REPO / name, tmp_path)
    build = "from setuptools.build_meta import build_wheel; build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=tmp_path, check=True, capture_output=True)

    (wheel,) = (tmp_path / "dist").glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        held = {name for name in archive.namelist() if ".dist-info/" not in name}
    folders = {name: f"src/{name}/{name}" for name in PACKAGES}
    folders |= {f"tfp_core/shipped/{name}": name for name in ("config", "checkpoints")}
    assert "tfp_core/shipped/config/tea_steeping.yaml" in held
    assert held == {
        f"{inside}/{name}"
        for inside, source in folders.items()
        for name in files_under(tmp_path / source)
    }
