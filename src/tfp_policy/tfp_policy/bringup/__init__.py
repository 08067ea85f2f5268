"""The earlier name of `tfp_bringup`, which users' own launch files and scripts import."""

from typing import Any

import tfp_bringup


def __getattr__(name: str) -> Any:
    if name not in tfp_bringup.__all__:
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    return getattr(tfp_bringup, name)
