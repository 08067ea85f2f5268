"""What the recorder and teleoperation tell the console, as standard diagnostics."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus

from tfp_msgs.msg import ArmStatus, SimOutcome
from tfp_ros.convert import to_key_values
from tfp_ros.stream_report import StreamReport

RECORDER_STATUS = "recorder/status"
TELEOP_STATUS = "teleop/status"
TELEOP_KEYS = "teleop/keys"
TELEOP_HELD = "teleop/held"
TELEOP_PAD = "teleop/pad"
TELEOP_BUTTONS = "teleop/buttons"
_WARNING = "warning."


def sim_view_topic(camera: str) -> str:
    """A larger rendering of a simulated camera, for people, made only while someone subscribes."""
    return f"sim/view/{camera.replace('-', '_')}"


def to_status(name: str, message: str, values: Mapping[str, object], ok: bool) -> DiagnosticStatus:
    level = DiagnosticStatus.OK if ok else DiagnosticStatus.WARN
    return DiagnosticStatus(level=level, name=name, message=message, values=to_key_values(values))


def values_of(status: DiagnosticStatus | ArmStatus | SimOutcome) -> dict[str, str]:
    return {pair.key: pair.value for pair in status.values}


def control_of(status: ArmStatus) -> str:
    """Who has the arm in the running episode: "policy", "operator", or nothing without one."""
    return values_of(status).get("control", "")


def stream_statuses(node_name: str, reports: Iterable[StreamReport]) -> list[DiagnosticStatus]:
    return [
        to_status(
            f"{node_name}: {report.topic}",
            "; ".join(report.warnings.values()) or "ok",
            {
                "topic": report.topic,
                "rate_hz": f"{report.rate_hz:.2f}",
                "age_s": "" if report.age_s is None else f"{report.age_s:.3f}",
                "lost": report.lost,
                **{_WARNING + kind: text for kind, text in report.warnings.items()},
            },
            ok=not report.warnings,
        )
        for report in reports
    ]


def stream_reports(message: DiagnosticArray) -> list[StreamReport]:
    """The streams of a `recorder/status` message, whose first entry is the recorder itself."""
    return [
        StreamReport(
            values["topic"],
            float(values["rate_hz"]),
            float(values["age_s"]) if values["age_s"] else None,
            int(values["lost"]),
            {k.removeprefix(_WARNING): v for k, v in values.items() if k.startswith(_WARNING)},
        )
        for values in map(values_of, message.status[1:])
    ]
