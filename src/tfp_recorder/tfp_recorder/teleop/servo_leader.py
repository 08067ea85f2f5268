"""A Feetech leader arm, read on its own thread so that a stalled port cannot stall the arm."""

from __future__ import annotations

import threading
from collections import deque

from tfp_core.errors import TfpError
from tfp_recorder.teleop.calibration import LeaderCalibration
from tfp_recorder.teleop.feetech import ServoBus
from tfp_recorder.teleop.leader import LeaderPose

_READ_PERIOD_S = 0.01
_RETRY_S = 0.5


class ServoLeader:
    """Raises if the leader is not there at first. Later it reconnects by itself."""

    def __init__(self, calibration: LeaderCalibration) -> None:
        self._calibration = calibration
        self.angles = len(calibration.signs)
        self._bus: ServoBus | None = ServoBus(calibration.port, calibration.ids)
        self._poses: deque[LeaderPose] = deque(maxlen=1)
        self.problem = ""
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._read, name="leader", daemon=True)
        self._thread.start()

    def take(self) -> LeaderPose | None:
        """The newest pose, if there has been one since the last call."""
        return self._poses.pop() if self._poses else None

    def _read(self) -> None:
        while not self._closing.wait(_READ_PERIOD_S if self._bus else _RETRY_S):
            try:
                self._bus = self._bus or ServoBus(self._calibration.port, self._calibration.ids)
                self._poses.append(self._calibration.pose(self._bus.read_counts()))
                self.problem = ""
            except TfpError as error:
                self.problem = str(error)
                self._close_bus()

    def _close_bus(self) -> None:
        if self._bus is not None:
            self._bus.close()
            self._bus = None

    def close(self) -> None:
        self._closing.set()
        self._thread.join()
        self._close_bus()
