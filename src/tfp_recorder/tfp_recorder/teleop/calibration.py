"""What a leader arm's servo counts mean, as `tfp calibrate-leader` measures and stores it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import yaml
from pydantic import Field, model_validator

from tfp_core.atomic import replacing
from tfp_core.config import Section, read_yaml, validate
from tfp_core.errors import TfpError
from tfp_core.paths import expand_home
from tfp_recorder.teleop.feetech import COUNTS_PER_TURN
from tfp_recorder.teleop.leader import LeaderPose

CALIBRATION_FORMAT = 1
MIN_TRAVEL_COUNTS = COUNTS_PER_TURN // 24


def counts_between(before: int, after: int) -> int:
    """The short way round, since the encoder wraps."""
    half = COUNTS_PER_TURN // 2
    return (after - before + half) % COUNTS_PER_TURN - half


class LeaderCalibration(Section):
    """The arm follows the leader's motion, so joints need a direction but no zero."""

    format: Literal[1] = 1
    port: str = Field(min_length=1)
    # The joints from the base outward, then the gripper.
    ids: tuple[Annotated[int, Field(ge=0, le=252)], ...]
    signs: tuple[Literal[-1, 1], ...] = Field(min_length=1)
    gripper_closed_counts: int
    gripper_open_counts: int

    @model_validator(mode="after")
    def _is_usable(self) -> LeaderCalibration:
        if len(self.ids) != len(self.signs) + 1:
            raise ValueError("ids needs a servo for each of the signs, and then the gripper's")
        if len(set(self.ids)) != len(self.ids):
            raise ValueError(f"ids {list(self.ids)} name a servo twice")
        if abs(self._gripper_travel) < MIN_TRAVEL_COUNTS:
            raise ValueError("the gripper's closed and open counts are nearly the same")
        return self

    @property
    def _gripper_travel(self) -> int:
        return counts_between(self.gripper_closed_counts, self.gripper_open_counts)

    def pose(self, counts: Sequence[int]) -> LeaderPose:
        angles = np.multiply(counts[:-1], self.signs) * (math.tau / COUNTS_PER_TURN)
        # Measured from the middle of the travel, which keeps the wrap far from both ends.
        middle = self.gripper_closed_counts + self._gripper_travel // 2
        opening = 0.5 + counts_between(middle, counts[-1]) / self._gripper_travel
        return LeaderPose(angles, (min(max(opening, 0.0), 1.0),))


def load_calibration(path: str | Path) -> LeaderCalibration:
    path = expand_home(path)
    if not path.exists():
        raise TfpError(f"{path}: no such leader calibration. Run: tfp calibrate-leader PORT")
    data = read_yaml(path)
    if isinstance(version := data.get("format"), int) and version > CALIBRATION_FORMAT:
        raise TfpError(f"{path}: has format {version}, which needs a newer release of TFP.")
    return validate(LeaderCalibration, data, path)


def save_calibration(calibration: LeaderCalibration, path: Path) -> None:
    text = yaml.safe_dump(
        calibration.model_dump(mode="json"), sort_keys=False, default_flow_style=None
    )
    with replacing(path) as scratch:
        scratch.write_text(text)
