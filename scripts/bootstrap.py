"""`make setup`: bring the environment and the colcon build up to date, doing only what is missing.

`--minimal` leaves out what only the tests and the extras need. This runs before anything is
installed, so it uses the standard library alone.
"""

from __future__ import annotations

import fcntl
import hashlib
import json
import os
import shlex
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from pip_settings import read_pip_settings, uv_environment, uv_options
from ros_source import python_for_wheels, repair_wheels, sourced_installation
from system_packages import SetupError, missing, provide, python_version

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"
PYTHON = VENV / "bin/python"
STATE = VENV / "tfp"
UNDERLAY = STATE / "underlay"  # The ROS installation's prefix; empty for the wheels.
WITHOUT_ROS = ("tfp_core", "tfp_sim", "tfp_training")
START_AFRESH = "Run `make distclean setup`, which deletes .venv, build, install and log"


def run(step: str, command: list[str | Path], environ: dict[str, str]) -> None:
    print(f"{step}...", flush=True)
    if subprocess.run(command, cwd=ROOT, env=environ, check=False).returncode != 0:
        raise SetupError(f"{step} failed, for the reason above. Mend that and run make again.")


def digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def recorded(stamp: Path) -> dict[str, str]:
    """The inputs of a step that finished. A step removes its stamp before it starts."""
    try:
        return json.loads(stamp.read_text())
    except (OSError, ValueError):
        return {}


def own_environment() -> dict[str, str]:
    """Without the packages and libraries that an active workspace, this or another, adds."""
    dropped = ("PYTHONPATH", "_ROS_WHEELS_BOOTSTRAP_COMPLETE")
    return {name: value for name, value in os.environ.items() if name not in dropped}


def make_venv() -> None:
    if " " in str(ROOT):
        raise SetupError(f"colcon's scripts cannot run under '{ROOT}'. Use a path without spaces.")
    ros = sourced_installation(os.environ)
    requested = os.environ.get("PYTHON")
    if UNDERLAY.exists():
        _check_venv(str(ros.prefix) if ros else None, requested)
        provide(missing(PYTHON))
        return
    if ros and any(VENV.glob("lib/*/site-packages/rclpy")):
        raise SetupError(f"{VENV} holds ROS wheels, but {ros.prefix} is sourced. {START_AFRESH}.")
    if python_version(PYTHON) and not (ros or requested):
        python = python_for_wheels(str(PYTHON))
    else:
        python = ros.python if ros else python_for_wheels(requested)
    provide(missing(python))
    if python != str(PYTHON) or not (VENV / "bin/pip").exists():
        if python_version(PYTHON) not in ("", python_version(python)):
            raise SetupError(f"{VENV} was made with another Python than {python}. {START_AFRESH}.")
        options = ["--system-site-packages"] if ros else []
        run("Creating .venv", [python, "-m", "venv", *options, VENV], own_environment())
    STATE.mkdir(exist_ok=True)
    (STATE / "root").write_text(str(ROOT))
    UNDERLAY.write_text(str(ros.prefix) if ros else "")


def _check_venv(sourced: str | None, requested: str | None) -> None:
    underlay, version = UNDERLAY.read_text(), python_version(PYTHON)
    if sourced and sourced != underlay:
        problem = f"was set up for {underlay or 'the ROS wheels'}, but {sourced} is sourced"
    elif underlay and not Path(underlay).is_dir():
        problem = f"was set up for {underlay}, which is gone"
    elif (STATE / "root").read_text() != str(ROOT):
        problem = "was set up in another folder, and cannot be moved"
    elif not version:
        problem = "has lost its Python"
    elif requested and not underlay and python_version(requested) != version:
        problem = f"has Python {version}, but PYTHON is {requested}"
    else:
        return
    raise SetupError(f"{VENV} {problem}. {START_AFRESH}.")


def install(name: str, *options: str) -> None:
    """Install a file of requirements, unless that is done."""
    path, stamp = ROOT / f"requirements/{name}.txt", STATE / f"{name}.json"
    inputs = {path.name: digest(path)}
    if recorded(stamp) == inputs:
        return
    stamp.unlink(missing_ok=True)
    environ = own_environment()
    command: list[str | Path] = [PYTHON, "-m", "pip", "install", "--disable-pip-version-check"]
    if name != "uv":
        settings = read_pip_settings(PYTHON, environ)
        environ = uv_environment(settings, environ)
        command = [VENV / "bin/uv", "pip", "install", "--python", PYTHON, *uv_options(settings)]
    run(f"Installing {path.relative_to(ROOT)}", [*command, "-q", *options, "-r", path], environ)
    if name == "ros-wheels":
        repair_wheels(VENV)
    stamp.write_text(json.dumps(inputs))


def install_libraries(minimal: bool) -> None:
    if minimal:
        install("run")
    else:
        install("python")
        install("no-deps", "--no-deps")


def compile_libraries() -> None:
    """Without this, a user who cannot write to .venv starts slowly."""
    stamp = STATE / "compiled.json"
    inputs = {path.name: digest(path) for path in ROOT.glob("requirements/*.txt")}
    if recorded(stamp) != inputs:
        # As a command, compileall fails on the files that libraries keep for other Pythons.
        script = "import compileall; compileall.compile_dir('.venv/lib', quiet=2, workers=0)"
        run("Compiling the libraries", [PYTHON, "-c", script], own_environment())
        stamp.write_text(json.dumps(inputs))


def link_sources() -> None:
    """Let editors and a bare .venv/bin/python find the packages that need no ROS."""
    # Their entry points are in the build folders.
    folders = [ROOT / parent / name for parent in ("src", "build") for name in WITHOUT_ROS]
    sources = "".join(f"{folder}\n" for folder in folders)
    for site in VENV.glob("lib/*/site-packages"):
        path = site / "tfp_sources.pth"
        if not path.exists() or path.read_text() != sources:
            path.write_text(sources)


def build_inputs(package: Path) -> dict[str, str]:
    """What a package's build depends on. Its Python is linked, and so are installed data files."""
    inputs = {}
    for folder, children, names in os.walk(package, followlinks=True):
        children[:] = [
            child
            for child in children
            if Path(folder, child) != package / package.name
            and child not in ("test", "__pycache__", "build")
            and not child.startswith(".")
            and not child.endswith(".egg-info")
        ]
        for path in (Path(folder, name) for name in names if not name.startswith(".")):
            is_compiled = path.parent == package or path.suffix in (".msg", ".srv", ".action")
            inputs[str(path.relative_to(package))] = (
                digest(path) if is_compiled and path.is_file() else ""
            )
    return inputs


def build() -> None:
    outdated = {}
    toolchain = recorded(STATE / "ros-wheels.json") or {"underlay": UNDERLAY.read_text()}
    for package in sorted(path.parent for path in ROOT.glob("src/*/package.xml")):
        built, installed = ROOT / "build" / package.name, ROOT / "install" / package.name
        stamp = installed / "tfp_inputs.json"
        before, now = recorded(stamp), {**build_inputs(package), **toolchain}
        if before == now and built.is_dir() and (ROOT / "install/local_setup.bash").exists():
            continue
        # colcon never takes away what it once installed, and trips over links to deleted files.
        if not before or before.keys() - now.keys() or toolchain.items() - before.items():
            shutil.rmtree(built, ignore_errors=True)
            shutil.rmtree(installed, ignore_errors=True)
        stamp.unlink(missing_ok=True)
        outdated[stamp] = now
    if not outdated:
        return
    names = [stamp.parent.name for stamp in outdated]
    colcon = shlex.join(
        [
            *(str(PYTHON), "-m", "colcon", "--log-level", "error", "build", "--symlink-install"),
            *("--base-paths", "src", "--packages-select", *names),
            *("--event-handlers", "desktop_notification-", "--cmake-args", "--no-warn-unused-cli"),
            "-DBUILD_TESTING=OFF",
            f"-DTFP_JOINED_SOURCES={'OFF' if UNDERLAY.read_text() else 'ON'}",
            *(f"-D{name}_EXECUTABLE={PYTHON}" for name in ("Python3", "PYTHON")),
        ]
    )
    # A clean slate: colcon would chain whatever is sourced now into install/setup.bash.
    environ = {
        name: value
        for name, value in own_environment().items()
        if not name.endswith("_PREFIX_PATH") and name != "ROS_DISTRO"
    }
    script = f"source activate.sh --without-workspace && exec {colcon}"
    run(f"Building {', '.join(names)}", ["bash", "-c", script], environ)
    for stamp, inputs in outdated.items():
        stamp.write_text(json.dumps(inputs))


def set_up(minimal: bool) -> None:
    make_venv()
    install("uv")
    install("build")
    if not UNDERLAY.read_text():
        install("ros-wheels", "--no-deps")  # Unpinned, their own dependencies would be Kilted's.
    # The build needs none of the other libraries, so it does not wait for them.
    with ThreadPoolExecutor() as pool:
        libraries = pool.submit(install_libraries, minimal)
        build()
        libraries.result()
    link_sources()
    if not minimal:
        compile_libraries()


def main(minimal: bool = False) -> int:
    lock = os.open(ROOT, os.O_RDONLY)  # The kernel frees it, however this process ends.
    try:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            print("Waiting for another set-up of this folder...", flush=True)
            fcntl.flock(lock, fcntl.LOCK_EX)
        set_up(minimal)
    except SetupError as error:
        print(f"Error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    finally:
        os.close(lock)
    return 0


if __name__ == "__main__":
    sys.exit(main(minimal="--minimal" in sys.argv))
