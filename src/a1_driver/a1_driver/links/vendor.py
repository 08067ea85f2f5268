"""What both vendor links share: judging a `Report`, and millimetres."""

from __future__ import annotations

import os
import platform
from abc import abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from a1_driver.links.status import describe, motor_faults
from a1_driver.relay.bridge import Report
from a1_driver.rig import A1Rig
from tfp_core.sensing.stamps import FUTURE_TOLERANCE_NS, to_s
from tfp_driver.links.base import Condition, Feedback, Hold, Link, Now
from tfp_driver.preflight.finding import Finding

if TYPE_CHECKING:
    from tfp_driver.calibration.steps import Steps

MM_PER_M = 1000.0
_STROKE_TOLERANCE_M = 0.015


class VendorLink(Link):
    """A real A1, by way of a `Bridge` in this process or in the relay."""

    rig_type = A1Rig
    # The tracker must be given the measured pose as its target before its output can be used.
    sends_before_enable = True

    def __init__(self, rig: A1Rig) -> None:
        self._rig = rig
        self._ignored = rig.motors.ignored(rig.gripper)
        self._report: Report | None = None
        self._reported_ns = 0
        self._feedback: Feedback | None = None

    @classmethod
    def check_installation(cls, rig: A1Rig) -> Iterator[Finding]:
        if (machine := platform.machine()) != "x86_64":
            detail = f"it is built for x86-64, and this computer is {machine}"
            yield Finding("warning", "vendor SDK", detail, "Plug the arm into an x86-64 computer.")
        # Only warnings: the vendor's driver may open the port in a container, as another user.
        if not Path(rig.serial_port).exists():
            remedy = "Power and plug in the arm, install the udev rules, or correct serial_port."
            yield Finding("warning", "serial port", f"{rig.serial_port} is not here", remedy)
        elif not os.access(rig.serial_port, os.R_OK | os.W_OK):
            remedy = "Add the user who runs the vendor's driver to the group dialout."
            yield Finding("warning", "serial port", f"{rig.serial_port} is not writable", remedy)

    @classmethod
    def calibration(cls) -> type[Steps]:
        # Imported here, so that the driver node starts without the libraries for prompts.
        from a1_driver.calibration import A1Steps

        return A1Steps

    @abstractmethod
    def _fetch(self, now: Now) -> Report | None:
        """A new report, if one has come. Raises ConnectionError, with the remedy."""

    def poll(self, now: Now) -> Condition:
        try:
            report = self._fetch(now)
        except ConnectionError as error:
            self._report = None
            return Condition(self._feedback, str(error))
        if report is not None:
            self._report = report
            self._reported_ns = now.steady_ns
        if self._report is None:
            return Condition(self._feedback, "the relay has not reported yet")
        report = self._report
        waited_s = to_s(now.steady_ns - self._reported_ns)
        codes = tuple(report.codes)
        unusable = self._unusable(report, waited_s, now)
        if not unusable and (self._feedback is None or self._feedback.stamp_ns != report.stamp_ns):
            self._feedback = self._convert(report)
        # The motors' own account comes first: it is often the cause of the rest.
        unfit = motor_faults(codes, self._ignored) or unusable or self._mute(report, waited_s)
        errors = tuple(map(describe, codes))
        grip_mm = report.held_stroke_mm
        hold = Hold(tuple(report.held_target), () if grip_mm is None else (grip_mm / MM_PER_M,))
        return Condition(self._feedback, unfit, report.not_ready, codes, errors, hold)

    def voided(self, grant: int) -> str:
        report = self._report
        return report.problem if report is not None and report.grant == grant else ""

    def _convert(self, report: Report) -> Feedback:
        position = np.array([*report.position, report.stroke_mm / MM_PER_M])
        if len(report.velocity) == 0:
            return Feedback(report.stamp_ns, position)
        # The vendor gives no unit for the gripper's velocity, so it comes from the openings.
        last = self._feedback
        rate = 0.0
        if last is not None and report.stamp_ns > last.stamp_ns:
            rate = (position[6] - last.position[6]) / to_s(report.stamp_ns - last.stamp_ns)
        return Feedback(report.stamp_ns, position, np.array([*report.velocity, rate]))

    def _unusable(self, report: Report, waited_s: float, now: Now) -> str:
        timeout_s = self._rig.guards.feedback_timeout_s
        gripper = self._rig.gripper
        if report.joints_age_s is None:
            return report.joints_flaw or "no feedback has come; start the vendor's driver"
        silence_s = report.joints_age_s + waited_s
        if silence_s > timeout_s:
            cause = report.joints_flaw or "check the vendor's driver, power and USB"
            if waited_s > report.joints_age_s:
                cause = "the relay has been silent; check that it runs"
            return f"no valid feedback for over {timeout_s:g} s: {cause}"
        age_ns = now.ros_ns - report.stamp_ns
        if to_s(age_ns) - silence_s > timeout_s or -age_ns > FUTURE_TOLERANCE_NS:
            return (
                f"feedback is stamped over {timeout_s:g} s ago; it is delayed, or the vendor's "
                "driver runs on another clock"
                if age_ns > 0
                else "feedback is stamped in the future; the vendor's driver runs on another clock"
            )
        if report.stroke_age_s is None or report.stroke_age_s + waited_s > timeout_s:
            return f"no gripper feedback for over {timeout_s:g} s; check the gripper's cable"
        opening_m = report.stroke_mm / MM_PER_M
        if not -_STROKE_TOLERANCE_M <= opening_m <= gripper.opening_m + _STROKE_TOLERANCE_M:
            return (
                f"the gripper reads {report.stroke_mm:.0f} mm, which a {gripper.model} cannot; "
                "give the rig and the vendor's driver the right gripper model"
            )
        return ""

    def _mute(self, report: Report, waited_s: float) -> str:
        timeout_s = self._rig.guards.status_timeout_s
        if report.codes_age_s is None or report.codes_age_s + waited_s > timeout_s:
            return f"no motor status for over {timeout_s:g} s; check the vendor's driver"
        return ""
