import runpy
from pathlib import Path

from setuptools import find_packages, setup

NAME = "tfp_recorder"

runpy.run_path(str(Path(__file__).resolve().parents[2] / "scripts/use_environment.py"))

setup(
    name=NAME,
    version="0.1.0",
    packages=find_packages(include=[f"{NAME}*"]),
    package_data={NAME: ["**/*"]},
    exclude_package_data={"": ["*.pyc"]},
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
    ],
    entry_points={
        "console_scripts": [
            "recorder = tfp_recorder.recorder_node:main",
            "teleop = tfp_recorder.teleop_node:main",
            # This lives in tfp_console, and still runs under its earlier package's name.
            "console = tfp_console.console_node:main",
        ],
        "tfp.commands": ["calibrate-leader = tfp_recorder.calibrate_leader"],
    },
)
