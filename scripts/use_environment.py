"""Run by the `setup.py` of each package that installs executables.

setuptools gives an executable the Python that builds it. An installed `colcon` runs on the
system's, which lacks the suite's dependencies, so name the one that `make setup` made instead.
"""

import sys
from pathlib import Path

VENV = Path(__file__).resolve().parents[1] / ".venv"
UNDERLAY = VENV / "tfp/underlay"  # Empty for the wheels, which must not meet an installed ROS.

# sys.prefix cannot tell, since colcon points it at the install folder.
in_own_environment = (Path(sys.executable).parents[1] / "pyvenv.cfg").exists()
if not in_own_environment and UNDERLAY.exists() and UNDERLAY.read_text():
    sys.executable = str(VENV / "bin/python")
