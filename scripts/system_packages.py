"""What the workspace needs from the operating system, and how to get what is missing."""

from __future__ import annotations

import ctypes.util
import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple


class SetupError(Exception):
    """Set-up cannot go on. The message gives the cause and the remedy."""


class Need(NamedTuple):
    package: str  # Debian's and Ubuntu's name for it
    purpose: str
    required: bool = True


def python_says(python: str | Path, code: str) -> str:
    """What `code` prints under that interpreter; nothing if it fails."""
    try:
        result = subprocess.run([python, "-c", code], capture_output=True, text=True, check=False)
    except OSError:
        return ""
    return result.stdout.strip() if result.returncode == 0 else ""


def python_version(python: str | Path) -> str:
    return python_says(python, "import sys; print('%d.%d' % sys.version_info[:2])")


def missing(python: str | Path) -> list[Need]:
    """Looks for the things themselves, so that it also works without a package manager."""
    name = f"python{python_version(python)}"
    include = Path(python_says(python, "import sysconfig; print(sysconfig.get_path('include'))"))
    openssl = [Path(folder, "openssl/ssl.h") for folder in ("/usr/include", include.parent)]
    libraries = [*Path("/usr/lib").glob("*-linux-gnu"), Path("/usr/lib"), Path("/usr/lib64")]
    drivers = ("dri/swrast_dri.so", "libEGL_nvidia.so*")
    found = {
        Need("g++", "building the interfaces"): shutil.which("c++"),
        Need("cmake", "building the interfaces"): shutil.which("cmake"),
        Need(f"{name}-dev", "building the interfaces"): (include / "Python.h").exists(),
        Need("libssl-dev", "building the interfaces"): any(path.exists() for path in openssl),
        Need(f"{name}-venv", "the environment"): python_says(python, "import ensurepip; print(1)"),
        Need("libegl1", "the simulator's cameras", False): ctypes.util.find_library("EGL"),
        Need("libgl1", "the simulator's cameras", False): ctypes.util.find_library("GL"),
        Need("libgl1-mesa-dri", "the simulator's cameras", False): any(
            any(folder.glob(driver)) for folder in libraries for driver in drivers
        ),
        Need("libusb-1.0-0", "RealSense cameras", False): ctypes.util.find_library("usb-1.0"),
    }
    return [need for need, present in found.items() if not present]


def _as_root() -> list[str] | None:
    """The prefix that runs a command as root without asking for a password, if there is one."""
    if os.geteuid() == 0:
        return []
    sudo = ["sudo", "-n"]
    if shutil.which("sudo") is None:
        return None
    allowed = subprocess.run([*sudo, "true"], capture_output=True, check=False).returncode == 0
    return sudo if allowed else None


def provide(needs: Sequence[Need]) -> None:
    """Install `needs` where that is allowed. Otherwise give the command; stop if one is vital."""
    if not needs:
        return
    packages = [need.package for need in needs]
    has_apt = shutil.which("apt-get") is not None
    root = _as_root() if has_apt else None
    if root is not None:
        print(f"Installing {' '.join(packages)}", flush=True)
        apt = [*root, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]
        subprocess.run([*apt, "update"], check=False)  # One dead source need not matter.
        install = [*apt, "install", "-y", "--no-install-recommends", *packages]
        if subprocess.run(install, check=False).returncode == 0:
            return
    listing = "".join(f"  {need.package}, for {need.purpose}\n" for need in needs)
    remedy = "Run" if has_apt else "Install your system's equivalents. On Debian or Ubuntu"
    message = (
        f"These system packages are missing:\n{listing}{remedy}:\n"
        f"  sudo apt-get update && sudo apt-get install -y {' '.join(packages)}"
    )
    if any(need.required for need in needs):
        raise SetupError(message)
    print(f"Warning: {message}", file=sys.stderr)
