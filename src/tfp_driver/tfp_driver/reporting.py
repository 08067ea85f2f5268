"""The driver's state as `arm_status` and `/diagnostics` messages."""

from __future__ import annotations

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus

from a1_driver.links.status import describe
from tfp_core.sensing.stamps import NS_PER_S
from tfp_driver.control.controller import FAULT, LOCKED, Controller
from tfp_msgs.msg import ArmStatus
from tfp_ros.convert import to_header, to_key_values
from tfp_sim.a1 import JOINT_NAMES

_REFUSAL_SHOWN_NS = 3 * NS_PER_S


class Reporter:
    """Counts what the driver accepts and refuses, and words its state."""

    def __init__(self, controller: Controller) -> None:
        self._controller = controller
        self._geometry = controller.rig.geometry_digest()
        self.accepted = self.refused = 0
        self._refusal, self._refused_ns = "", -_REFUSAL_SHOWN_NS

    def note_refusal(self, text: str, steady_ns: int) -> None:
        self._refusal, self._refused_ns = text, steady_ns

    def status(self, stamp_ns: int) -> ArmStatus:
        controller = self._controller
        condition, rig = controller.condition, controller.rig
        obstacle = controller.broken or condition.unfit or condition.not_ready
        details = {
            "pose": controller.pose,
            "not_ready": "" if controller.enabled else obstacle,
            "last_refusal": self._refusal,
            "actuation_delay_s": rig.guards.actuation_delay_s,
            "held": str(controller.grant != 0 or bool(condition.hold.arm)).lower(),
            "geometry": self._geometry,
            "gripper": rig.gripper.model,
            "gripper_stroke_m": rig.gripper.opening_m,
        }
        return ArmStatus(
            header=to_header(stamp_ns),
            state=controller.state,
            enabled=controller.enabled,
            moving=controller.moving,
            source=controller.source,
            episode_id=controller.episode_id,
            reason=controller.reason,
            link=controller.link.name,
            simulated=controller.link.simulated,
            motor_codes=list(condition.motor_codes),
            motor_errors=[describe(code) for code in condition.motor_codes],
            tracking_error=controller.tracking.error_rad,
            chunks_accepted=self.accepted,
            chunks_refused=self.refused,
            values=to_key_values(details),
        )

    def diagnostics(self, node_name: str, stamp_ns: int, steady_ns: int) -> DiagnosticArray:
        controller, status = self._controller, self.status(stamp_ns)
        obstacle = controller.condition.unfit or controller.condition.not_ready
        level, message = DiagnosticStatus.OK, f"{status.state} {status.source}".strip()
        if status.state == FAULT:
            level, message = DiagnosticStatus.ERROR, f"fault: {status.reason}"
        elif status.state == LOCKED and obstacle:
            level, message = DiagnosticStatus.WARN, f"cannot be enabled: {obstacle}"
        elif steady_ns - self._refused_ns < _REFUSAL_SHOWN_NS:
            level, message = DiagnosticStatus.WARN, self._refusal
        figures = {
            "reason": status.reason,
            "tracking_error_rad": f"{status.tracking_error:.4f}",
            "chunks_accepted": self.accepted,
            "chunks_refused": self.refused,
            **dict(zip(JOINT_NAMES, status.motor_errors, strict=False)),
        }
        arm = DiagnosticStatus(
            level=level,
            name=f"{node_name}: arm",
            message=message,
            hardware_id=f"galaxea_a1 ({status.link})",
            values=[*to_key_values(figures), *status.values],
        )
        return DiagnosticArray(header=status.header, status=[arm])
