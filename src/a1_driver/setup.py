import runpy
from pathlib import Path

from setuptools import find_packages, setup

NAME = "a1_driver"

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
        (f"share/{NAME}/rviz", ["rviz/a1.rviz"]),
    ],
    entry_points={
        "console_scripts": [
            f"driver = {NAME}.executables:driver",
            "simulator = tfp_driver.simulator_node:main",
        ],
        "tfp.commands": [f"urdf = {NAME}.commands.urdf"],
        "tfp.links": [
            f"ros1 = {NAME}.links.ros1:Ros1Link",
            f"ros2 = {NAME}.links.ros2:Ros2Link",
        ],
    },
)
