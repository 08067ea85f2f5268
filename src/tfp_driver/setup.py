import runpy
from pathlib import Path

from setuptools import find_packages, setup

NAME = "tfp_driver"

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
            f"driver = {NAME}.driver_node:main",
            f"simulator = {NAME}.simulator_node:main",
        ],
        "tfp.commands": [
            f"calibrate = {NAME}.commands.calibrate",
            f"doctor = {NAME}.commands.doctor",
            f"draft-rig = {NAME}.commands.draft_rig",
            f"mock-arm = {NAME}.commands.mock_arm",
        ],
        "tfp.links": [f"ros2_control = {NAME}.links.ros2_control.link:Ros2ControlLink"],
    },
)
