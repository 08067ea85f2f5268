import runpy
from pathlib import Path

from setuptools import find_packages, setup

NAME = "tfp_bringup"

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
            "episode_manager = tfp_bringup.manager_node:main",
            "planner = tfp_bringup.planner:main",
            "player = tfp_bringup.player_node:main",
        ],
        "tfp.commands": ["run = tfp_bringup.run_command"],
        "tfp.benchmarks": ["graph = tfp_bringup.bench.graph:measure_graph"],
    },
)
