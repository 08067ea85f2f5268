"""`make setup` and activate.sh, on a small workspace in which uv and colcon are only recorded."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import bootstrap
import system_packages
from pip_settings import read_pip_settings, uv_environment, uv_options
from ros_source import python_for_wheels, repair_wheels, sourced_installation
from system_packages import Need, SetupError, provide

REPO = Path(__file__).parents[1]
COMPILING = "Compiling the libraries"
THIS_PYTHON = "python{}.{}".format(*sys.version_info)


def write(path, text=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def installation(prefix, packages=f"lib/{THIS_PYTHON}/site-packages"):
    """The folders by which an installed ROS is recognised, and the variables that it sets."""
    (prefix / packages / "rclpy").mkdir(parents=True)
    write(prefix / "setup.bash", f"export ROS_DISTRO=jazzy AMENT_PREFIX_PATH={prefix}")
    (prefix / "bin").mkdir()
    (prefix / "bin" / THIS_PYTHON).symlink_to(sys.executable)
    return {"ROS_DISTRO": "jazzy", "AMENT_PREFIX_PATH": str(prefix)}


class Workspace:
    def __init__(self, root):
        self.root, self.steps, self.fail_at = root, [], None

    def run(self, step, command, environ):
        if self.fail_at and self.fail_at in step:
            raise SetupError(step)
        self.steps.append(step)
        if step.startswith("Creating"):
            self.venv_command = command
            write(self.root / ".venv/bin/activate")
            (self.root / ".venv/bin/python").symlink_to(sys.executable)
        elif step.startswith("Building"):
            write(self.root / "install/local_setup.bash")
            for name in step.removeprefix("Building ").split(", "):
                for folder in ("build", "install"):
                    (self.root / folder / name).mkdir(parents=True, exist_ok=True)

    def setup(self, status=0, minimal=False):
        """The steps that ran. Some run side by side, so their order is left out."""
        self.steps = []
        assert bootstrap.main(minimal) == status
        return sorted(self.steps)

    def activate(self, environ):
        script = 'source ./activate.sh && source ./activate.sh && echo "$AMENT_PREFIX_PATH"'
        return subprocess.run(
            ["bash", "-uc", script],
            cwd=self.root,
            env={"PATH": os.defpath, **environ},
            capture_output=True,
            text=True,
            check=False,
        )


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    root = tmp_path / "checkout"
    files = "src/msgs/package.xml src/msgs/msg/A.msg "
    files += "src/node/package.xml src/node/setup.py src/node/launch/a.launch.py"
    for name in [*files.split(), *(path.relative_to(REPO) for path in REPO.glob("requirements/*"))]:
        write(root / name)
    shutil.copy(REPO / "activate.sh", root)
    for name in ("VENV", "PYTHON", "STATE", "UNDERLAY", "ROOT"):
        monkeypatch.setattr(bootstrap, name, root / getattr(bootstrap, name).relative_to(REPO))
    for name in ("ROS_DISTRO", "PYTHON"):
        monkeypatch.delenv(name, raising=False)
    workspace = Workspace(root)
    monkeypatch.setattr(bootstrap, "run", workspace.run)
    monkeypatch.setattr(bootstrap, "read_pip_settings", lambda python, environ: {})
    monkeypatch.setattr(bootstrap, "missing", lambda python: [])
    monkeypatch.setattr("platform.machine", lambda: "x86_64")
    return workspace


def test_each_change_redoes_only_its_own_step(workspace):
    assert workspace.setup() == [
        "Building msgs, node",
        COMPILING,
        "Creating .venv",
        "Installing requirements/build.txt",
        "Installing requirements/no-deps.txt",
        "Installing requirements/python.txt",
        "Installing requirements/ros-wheels.txt",
        "Installing requirements/uv.txt",
    ]
    assert workspace.steps[:2] == ["Creating .venv", "Installing requirements/uv.txt"]
    assert workspace.steps[-1] == COMPILING
    for changed, steps in {
        "src/node/node/new_module.py": [],
        "src/node/test/test_new.py": [],
        "src/node/launch/a.launch.py": [],
        "src/node/launch/b.launch.py": ["Building node"],
        "src/node/setup.py": ["Building node"],
        "src/msgs/msg/A.msg": ["Building msgs"],
        "requirements/python.txt": [COMPILING, "Installing requirements/python.txt"],
    }.items():
        write(workspace.root / changed, "changed")
        assert workspace.setup() == steps, changed


def test_the_demo_leaves_tests_and_extras_to_the_next_setup(workspace):
    assert workspace.setup(minimal=True) == [
        "Building msgs, node",
        "Creating .venv",
        "Installing requirements/build.txt",
        "Installing requirements/ros-wheels.txt",
        "Installing requirements/run.txt",
        "Installing requirements/uv.txt",
    ]
    assert workspace.setup() == [
        COMPILING,
        "Installing requirements/no-deps.txt",
        "Installing requirements/python.txt",
    ]


def test_a_deleted_file_leaves_the_installation(workspace):
    workspace.setup()
    write(installed := workspace.root / "install/node/share/a.launch.py")
    (workspace.root / "src/node/launch/a.launch.py").unlink()
    assert workspace.setup() == ["Building node"]
    assert not installed.exists()


@pytest.mark.parametrize(
    ("failing", "held_up"),
    [("ros-wheels", ["python", "no-deps"]), ("python", ["no-deps"])],
)
def test_a_failed_step_is_taken_up_again(workspace, failing, held_up):
    workspace.fail_at = failing
    workspace.setup(status=2)
    workspace.fail_at = None
    left = [f"Installing requirements/{name}.txt" for name in (failing, *held_up)]
    left += ["Building msgs, node"] * (failing == "ros-wheels")
    assert workspace.setup() == sorted([*left, COMPILING])


def test_uv_gets_what_pip_was_told_unless_it_was_told_otherwise(tmp_path):
    write(
        tmp_path / "pip.conf",
        "[global]\nindex-url = http://localhost/first\nfind-links =\n  /wheels/a\n  /wheels/b\n"
        "cert = /global.pem\n[install]\nindex-url = http://localhost/simple?a=b\nno-index = yes\n"
        "[download]\nproxy = http://localhost:1\n",
    )
    environ = {
        "PIP_CONFIG_FILE": str(tmp_path / "pip.conf"),
        "PIP_EXTRA_INDEX_URL": "http://localhost/cpu",
        "SSL_CERT_FILE": "/own.pem",
    }
    settings = read_pip_settings(Path(sys.executable), environ)
    wanted = {
        "UV_INDEX_URL": "http://localhost/simple?a=b",
        "UV_EXTRA_INDEX_URL": "http://localhost/cpu",
        "UV_FIND_LINKS": "/wheels/a,/wheels/b",
        "SSL_CERT_FILE": "/own.pem",
    }
    assert wanted.items() <= uv_environment(settings, environ).items()
    assert settings.get("proxy") != "http://localhost:1"
    assert "--no-index" in uv_options(settings) and "--no-index" not in uv_options({})


def test_repairing_the_wheels_leaves_the_installers_cache_alone(tmp_path):
    write(cached := tmp_path / "cache", 'INTERFACE_INCLUDE_DIRECTORIES "/builder"')
    installed = tmp_path / "share/a/cmake/export_a__rosidl_generator_pyExport.cmake"
    installed.parent.mkdir(parents=True)
    os.link(cached, installed)
    repair_wheels(tmp_path)
    assert "builder" in cached.read_text() and "builder" not in installed.read_text()


def test_a_sourced_ros_is_used_and_remembered_and_gets_no_wheels(workspace, tmp_path):
    with pytest.MonkeyPatch.context() as shell:
        for name, value in installation(tmp_path / "jazzy").items():
            shell.setenv(name, value)
        assert not any("wheels" in step for step in workspace.setup())
    assert "--system-site-packages" in workspace.venv_command
    assert workspace.setup() == []
    for environ in ({}, {"ROS_DISTRO": "jazzy"}):
        assert workspace.activate(environ).stdout == f"{tmp_path}/jazzy\n"


def test_wheels_and_a_sourced_ros_are_never_mixed(workspace, tmp_path, monkeypatch, capsys):
    assert "make -C" in workspace.activate({}).stderr
    workspace.setup()
    assert workspace.activate({}).stdout == f"{workspace.root}/.venv\n"
    environ = installation(tmp_path / "jazzy")
    assert "set up for the ROS wheels" in workspace.activate(environ).stderr
    for name, value in environ.items():
        monkeypatch.setenv(name, value)
    assert workspace.setup(status=2) == []
    assert "make distclean setup" in capsys.readouterr().err


def test_humbles_layout_is_found_behind_an_overlay(tmp_path):
    installation(tmp_path, f"local/lib/{THIS_PYTHON}/dist-packages")
    environ = {"ROS_DISTRO": "humble", "AMENT_PREFIX_PATH": f"{tmp_path}/sdk:{tmp_path}"}
    assert sourced_installation(environ) == (tmp_path, f"{tmp_path}/bin/{THIS_PYTHON}")


def test_an_unusable_ros_python_or_processor_is_named(monkeypatch):
    with pytest.raises(SetupError, match="noetic is sourced"):
        sourced_installation({"ROS_DISTRO": "noetic"})
    with pytest.raises(SetupError, match=r"source /opt/ros/jazzy/setup\.bash"):
        sourced_installation({"ROS_DISTRO": "jazzy"})
    monkeypatch.setattr("platform.machine", lambda: "aarch64")
    with pytest.raises(SetupError, match="only for x86-64"):
        python_for_wheels(None)
    monkeypatch.setattr("platform.machine", lambda: "x86_64")
    with pytest.raises(SetupError, match=r"not Python 3\.10 to 3\.13"):
        python_for_wheels("/no/such/python")


def test_without_permission_the_command_is_printed(monkeypatch, capsys):
    monkeypatch.setattr(system_packages, "_as_root", lambda: None)
    usb = Need("libusb-1.0-0", "RealSense cameras", required=False)
    provide([usb])
    assert "sudo apt-get install -y libusb-1.0-0" in capsys.readouterr().err
    with pytest.raises(SetupError, match=r"sudo apt-get install -y cmake libusb-1\.0-0"):
        provide([Need("cmake", "building"), usb])


@pytest.mark.parametrize("python", ["3.10", "3.11", "3.12", "3.13"])
def test_every_declared_dependency_is_pinned(python):
    toml = pytest.importorskip("tomllib" if sys.version_info >= (3, 11) else "tomli")
    declared = toml.loads((REPO / "pyproject.toml").read_text())
    groups = [
        declared["project"]["dependencies"],
        *declared["project"]["optional-dependencies"].values(),
        *declared["dependency-groups"].values(),
    ]
    machine = {"python_version": python, "python_full_version": f"{python}.0"}

    def applicable(lines):
        return [r for r in map(Requirement, lines) if not r.marker or r.marker.evaluate(machine)]

    text = "".join(
        (REPO / f"requirements/{name}.txt").read_text() for name in ("python", "no-deps")
    )
    lines = re.findall(r"^\w.*", text, re.MULTILINE)
    pins = {pin.name: str(pin.specifier).removeprefix("==") for pin in applicable(lines)}
    for wanted in applicable(line for group in groups for line in group):
        pin = pins.get(canonicalize_name(wanted.name))
        assert pin and pin in wanted.specifier, f"{wanted} is not pinned. Run: make lock"


@pytest.mark.parametrize("part", ["build", "run"])
def test_the_parts_have_the_pins_of_the_whole(part):
    def pins(name):
        text = (REPO / f"requirements/{name}.txt").read_text()
        return set(re.findall(r"^\S+==\S+", text, re.MULTILINE))

    assert set() < pins(part) < pins("python"), "Run: make lock"
