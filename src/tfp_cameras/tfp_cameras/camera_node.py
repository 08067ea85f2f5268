"""The node of one RealSense or USB camera."""

from __future__ import annotations

import time
from collections import Counter
from functools import partial

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rclpy.node import Node

from tfp_cameras import health
from tfp_cameras.capture import Capture
from tfp_cameras.messages import CameraParameters, encode, image_type
from tfp_cameras.worker import Worker
from tfp_core.errors import TfpError
from tfp_core.sensing.stamps import to_s
from tfp_ros import qos
from tfp_ros.cameras import open_source
from tfp_ros.convert import to_header, to_key_values
from tfp_ros.parameters import declare_parameters
from tfp_ros.process import Spinner, run_node, steady_timer

_POLL_S = 0.1
_WARN_EVERY_S = 30.0


class CameraNode(Node):
    """Stamps are on the wall clock, whatever `use_sim_time` says."""

    def __init__(self) -> None:
        super().__init__("camera")
        self._settings = settings = declare_parameters(self, CameraParameters)
        if settings.kind == "external":
            raise TfpError("An external camera has its own driver. Run `tfp_cameras relay` for it.")
        self._images = self.create_publisher(
            image_type(settings.compressed), settings.topic, qos.RELIABLE
        )
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", qos.RELIABLE)
        self._reported: Counter[str] = Counter()
        self._reported_s = time.monotonic()
        self._was_streaming = False
        steady_timer(self, 1.0, self._report)
        start = partial(Worker, open_source, settings.section())
        self._capture = Capture(settings.camera, settings, start, time.monotonic())

    def stream(self, spinner: Spinner) -> int:
        capture = self._capture
        try:
            while not spinner.interrupts:
                problem = capture.problem
                if frame := capture.receive(_POLL_S):
                    stamp_ns = capture.accept(frame, time.time_ns(), time.monotonic())
                    if stamp_ns is not None:
                        self._images.publish(encode(stamp_ns, frame.rgb, self._settings))
                        capture.counts["published"] += 1
                capture.supervise(time.monotonic())
                if capture.problem and capture.problem != problem:
                    self.get_logger().error(f"Reconnecting: {capture.problem}")
                elif problem and not capture.problem:
                    self.get_logger().info("The camera is back.")
                spinner.executor.spin_once(timeout_sec=0.0 if capture.is_open else _POLL_S)
        finally:
            capture.close()
        return 0

    def _report(self) -> None:
        capture = self._capture
        now_s = time.monotonic()
        recent = capture.counts - self._reported
        rate_hz = recent["published"] / (now_s - self._reported_s)
        self._reported = capture.counts.copy()
        self._reported_s = now_s
        if capture.problem:
            level = DiagnosticStatus.ERROR
            text = f"Reconnecting: {capture.problem}"
        elif not self._was_streaming:  # A stream's first second says nothing of its rate.
            level = DiagnosticStatus.WARN
            text = "Starting."
        elif found := health.warnings(recent, rate_hz, self._settings.rate_hz):
            level = DiagnosticStatus.WARN
            text = " ".join(found)
            self.get_logger().warning(text, throttle_duration_sec=_WARN_EVERY_S)
        else:
            level = DiagnosticStatus.OK
            text = "Streaming."
        self._was_streaming = bool(capture.counts) and not capture.problem
        values = {
            "rate_hz": f"{rate_hz:.1f}",
            "age_s": f"{to_s(capture.stamper.usual_age_ns):.3f}",
            **{key: capture.counts[key] for key in health.COUNTS},
        }
        status = DiagnosticStatus(
            level=level,
            name=self.get_fully_qualified_name(),
            message=text,
            hardware_id=self._settings.device or self._settings.kind,
            values=to_key_values(values),
        )
        self._diagnostics.publish(
            DiagnosticArray(header=to_header(time.time_ns()), status=[status])
        )


def main() -> int:
    return run_node(CameraNode, CameraNode.stream)
