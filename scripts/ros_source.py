"""Where ROS 2 comes from: an installation that the user sourced, or else the Jazzy wheels."""

from __future__ import annotations

import platform
import re
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from system_packages import SetupError, python_version

DISTROS = ("humble", "jazzy")
PYTHONS = ("3.12", "3.11", "3.13", "3.10")


class Installation(NamedTuple):
    prefix: Path  # holds setup.bash
    python: str  # the interpreter that its rclpy was compiled for


def sourced_installation(environ: Mapping[str, str]) -> Installation | None:
    """The ROS 2 that is sourced in `environ`. The wheels never set ROS_DISTRO."""
    distro = environ.get("ROS_DISTRO")
    if not distro:
        return None
    if distro not in DISTROS:
        raise SetupError(
            f"ROS {distro} is sourced, but the suite needs Humble or Jazzy. Source one of those, "
            "or open a shell without ROS to get Jazzy as wheels."
        )
    for prefix in map(Path, filter(None, environ.get("AMENT_PREFIX_PATH", "").split(":"))):
        # Humble's packages put rclpy under local/.
        for lib in (prefix / "lib", prefix / "local/lib"):
            for rclpy in lib.glob("python3.*/*-packages/rclpy"):
                name = rclpy.parents[1].name
                python = shutil.which(name, path=f"{prefix}/bin:/usr/bin") or shutil.which(name)
                if python is None:
                    raise SetupError(f"{rclpy} needs {name}, which is not on PATH. Install it.")
                # Built from source, each package has its own prefix under the one to source.
                return Installation(prefix.parent if prefix.name == "rclpy" else prefix, python)
    raise SetupError(
        f"ROS_DISTRO is {distro}, but AMENT_PREFIX_PATH leads to no rclpy. Run `source "
        f"/opt/ros/{distro}/setup.bash`, or `unset ROS_DISTRO` to get Jazzy as wheels."
    )


def python_for_wheels(requested: str | None) -> str:
    """An interpreter that the wheels exist for."""
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        raise SetupError(
            "The ROS wheels exist only for x86-64 Linux. Source an installed Humble or Jazzy "
            "first, or use `pip install .` for all that needs no ROS."
        )
    candidates = [requested] if requested else [sys.executable, *(f"python{v}" for v in PYTHONS)]
    for python in candidates:
        if python_version(python) in PYTHONS:
            return python
    raise SetupError(
        f"{candidates[0]} is not Python 3.10 to 3.13. Name one: make setup PYTHON=/path/to/python"
    )


def repair_wheels(venv: Path) -> None:
    """The wheels' CMake files name include folders of the machine that built them."""
    for path in venv.glob("share/*/cmake/export_*__rosidl_generator_pyExport.cmake"):
        text = re.sub(r'(INTERFACE_INCLUDE_DIRECTORIES) ".*"', r'\1 ""', path.read_text())
        path.unlink()  # It is a link to the file in uv's cache, which must stay as it is.
        path.write_text(text)
