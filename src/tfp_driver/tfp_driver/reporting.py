"""The driver's state as `arm_status` and `/diagnostics` messages."""

from __future__ import annotations

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus

from tfp_core.sensing.stamps import NS_PER_S
from tfp_driver.control.controller import FAULT, LOCKED, Controller
from tfp_msgs.msg import ArmStatus
from tfp_ros.convert import to_header, to_key_values

_REFUSAL_SHOWN_NS = 3 * NS_PER_S


class Reporter:
    """Counts what the driver accepts and refuses, and words its state."""

    def __init__(self, controller: Controller, state_topic: str = "joint_states") -> None:
        self._controller = controller
        rig = controller.rig
        self._fixed = {
            "actuation_delay_s": rig.guards.actuation_delay_s,
            "geometry": rig.geometry_digest(),
            "guards_off": ", ".join(rig.guards_off(controller.arm)),
            "state_topic": state_topic,
            **rig.details(),
        }
        self.accepted = 0
        self.refused = 0
        self._refusal = ""
        self._refused_ns = -_REFUSAL_SHOWN_NS

    def note_refusal(self, text: str, steady_ns: int) -> None:
        self._refusal = text
        self._refused_ns = steady_ns

    def status(self, stamp_ns: int) -> ArmStatus:
        controller = self._controller
        condition = controller.condition
        obstacle = controller.broken or condition.unfit or condition.not_ready
        details = {
            "pose": controller.pose,
            "control": controller.control,
            "takeovers": controller.takeovers,
            "not_ready": "" if controller.enabled else obstacle,
            "last_refusal": self._refusal,
            "held": str(controller.grant != 0 or bool(condition.hold.arm)).lower(),
            **self._fixed,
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
            motor_errors=list(condition.motor_errors),
            tracking_error=controller.tracking.error_rad,
            chunks_accepted=self.accepted,
            chunks_refused=self.refused,
            values=to_key_values(details),
        )

    def _health(self, steady_ns: int) -> tuple[bytes, str]:
        controller = self._controller
        obstacle = controller.condition.unfit or controller.condition.not_ready
        if controller.state == FAULT:
            return DiagnosticStatus.ERROR, f"fault: {controller.reason}"
        if controller.state == LOCKED and obstacle:
            return DiagnosticStatus.WARN, f"cannot be enabled: {obstacle}"
        if steady_ns - self._refused_ns < _REFUSAL_SHOWN_NS:
            return DiagnosticStatus.WARN, self._refusal
        return DiagnosticStatus.OK, f"{controller.state} {controller.source}".strip()

    def diagnostics(self, node_name: str, stamp_ns: int, steady_ns: int) -> DiagnosticArray:
        controller = self._controller
        status = self.status(stamp_ns)
        level, message = self._health(steady_ns)
        figures = {
            "reason": status.reason,
            "tracking_error_rad": f"{status.tracking_error:.4f}",
            "chunks_accepted": self.accepted,
            "chunks_refused": self.refused,
            **dict(zip(controller.arm.joint_names, status.motor_errors, strict=False)),
        }
        arm = DiagnosticStatus(
            level=level,
            name=f"{node_name}: arm",
            message=message,
            hardware_id=f"{controller.arm.name} ({status.link})",
            values=[*to_key_values(figures), *status.values],
        )
        return DiagnosticArray(header=status.header, status=[arm])
