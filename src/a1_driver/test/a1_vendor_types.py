"""Stand-ins for the vendor's message packages, generated from their published field lists.

They are built only here, into folders that no workspace sources and only a test's own child
processes get on their path, so they cannot shadow a real SDK.
"""

import fcntl
import hashlib
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import rclpy

SYSTEM_PYTHON = "/usr/bin/python3"
FIELDS = {
    "ArmControl": [
        "std_msgs/Header header",
        *(f"float32[] {name}" for name in ("p_des", "v_des", "kp", "kd", "t_ff")),
        "uint8 mode",
    ],
    "GripperPositionControl": ["std_msgs/Header header", "float32 gripper_stroke"],
    "MotorError": ["uint32 error_code", "string[] error_description"],
    "Status": ["string[] name", "MotorError[] motor_errors"],
    "StatusStamped": ["std_msgs/Header header", "Status data"],
}
_CMAKE = """cmake_minimum_required(VERSION 3.16)
project(signal_arm_msgs)
find_package(ament_cmake REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(std_msgs REQUIRED)
rosidl_generate_interfaces(signal_arm_msgs {files} DEPENDENCIES std_msgs)
ament_package()
"""
_MANIFEST = """<package format="3"><name>signal_arm_msgs</name><version>0.0.0</version>
<description>Test stand-in</description><maintainer email="none@example.org">none</maintainer>
<license>Apache-2.0</license><member_of_group>rosidl_interface_packages</member_of_group>
<export><build_type>ament_cmake</build_type></export></package>
"""


def _run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert result.returncode == 0, result.stdout[-3000:] + result.stderr[-3000:]
    return result.stdout


def _prepended(**paths):
    return {
        **os.environ,
        **{key: f"{path}:{os.environ.get(key, '')}".rstrip(":") for key, path in paths.items()},
    }


def ros2_environment():
    """Compiling is slow, so the result is kept under build/ for as long as its inputs last."""
    inputs = f"{FIELDS}{_CMAKE}{sys.version}{rclpy.__file__}{Path(rclpy.__file__).stat().st_mtime}"
    digest = hashlib.sha256(inputs.encode()).hexdigest()[:12]
    root = Path(__file__).parents[3] / "build" / f".vendor_stand_in_{digest}"
    source, prefix = root / "source", root / "prefix"
    root.mkdir(parents=True, exist_ok=True)
    with (root / "COLCON_IGNORE").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (root / "complete").exists():
            shutil.rmtree(root / "objects", ignore_errors=True)
            (source / "msg").mkdir(parents=True, exist_ok=True)
            for name, fields in FIELDS.items():
                (source / "msg" / f"{name}.msg").write_text("\n".join(fields) + "\n")
            files = " ".join(f"msg/{name}.msg" for name in FIELDS)
            (source / "CMakeLists.txt").write_text(_CMAKE.format(files=files))
            (source / "package.xml").write_text(_MANIFEST)
            settings = (
                f"-DCMAKE_INSTALL_PREFIX={prefix}",
                f"-DPython3_EXECUTABLE={sys.executable}",
                f"-DPYTHON_EXECUTABLE={sys.executable}",
                "-DBUILD_TESTING=OFF",
            )
            _run("cmake", "-S", source, "-B", root / "objects", *settings)
            _run("cmake", "--build", root / "objects", "-j2", "--target", "install")
            shutil.rmtree(source)
            shutil.rmtree(root / "objects")
            (root / "complete").touch()
    package = next(prefix.glob("**/*-packages/signal_arm_msgs"))
    return _prepended(PYTHONPATH=package.parent, LD_LIBRARY_PATH=prefix / "lib")


def ros1_environment(folder):
    """For Debian's Python, with nothing of ROS 2 in it."""
    environment = {"PATH": "/usr/bin:/bin", "ROS_HOME": str(folder), "ROS_IP": "127.0.0.1"}
    probe = "import rospy, rosmaster, genpy.generator, sensor_msgs.msg"
    if not Path(SYSTEM_PYTHON).exists() or (
        subprocess.run([SYSTEM_PYTHON, "-c", probe], env=environment, check=False).returncode
    ):
        pytest.skip("needs: apt install python3-rospy python3-rosmaster python3-sensor-msgs")

    def snake(text):
        return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", text).lower()

    definitions, package = folder / "definitions", folder / "signal_arm"
    (definitions / "std_msgs").mkdir(parents=True)
    (definitions / "std_msgs/Header.msg").write_text("uint32 seq\ntime stamp\nstring frame_id\n")
    for name, fields in FIELDS.items():
        text = snake("\n".join(fields)).replace("std_msgs/header", "std_msgs/Header")
        (definitions / f"{snake(name)}.msg").write_text(text + "\n")
    script = (
        "import sys, genpy.generator as g; out, here, *files = sys.argv[1:]; "
        "paths = {'signal_arm': [here], 'std_msgs': [here + '/std_msgs']}; "
        "sys.exit(g.MsgGenerator().generate_messages('signal_arm', files, out, paths))"
    )
    files = sorted(definitions.glob("*.msg"))
    _run(SYSTEM_PYTHON, "-c", script, package / "msg", definitions, *files, env=environment)
    (package / "__init__.py").touch()
    imports = "".join(f"from ._{file.stem} import {file.stem}\n" for file in files)
    (package / "msg/__init__.py").write_text(imports)
    return {**environment, "PYTHONPATH": f"{folder}:{Path(__file__).parents[1]}"}


def ros1_md5(environment, name):
    script = f"from signal_arm.msg import {name}; print({name}._md5sum)"
    return _run(SYSTEM_PYTHON, "-c", script, env=environment).strip()
