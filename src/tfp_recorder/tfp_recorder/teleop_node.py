"""The teleoperation node: one device in, `teleop_command` out."""

from __future__ import annotations

import math
import sys
import time
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.node import Node
from sensor_msgs.msg import JointState, Joy
from std_msgs.msg import String

from tfp_core.errors import TfpError
from tfp_core.sensing.joints import gather_joints, named_positions
from tfp_core.sensing.stamps import to_s
from tfp_driver.rig import rig_for
from tfp_msgs.msg import ArmStatus
from tfp_recorder.parameters import TeleopParameters
from tfp_recorder.teleop.calibration import load_calibration
from tfp_recorder.teleop.controls import Joints, KeyboardControl, LeaderControl, make_control
from tfp_recorder.teleop.gamepad import Gamepad
from tfp_recorder.teleop.leader import pose_from_joints
from tfp_recorder.teleop.pad_device import PadDevice
from tfp_recorder.teleop.servo_leader import ServoLeader
from tfp_ros import qos
from tfp_ros.convert import to_header, to_joint_state
from tfp_ros.inbox import Inbox
from tfp_ros.parameters import declare_parameters
from tfp_ros.process import run_node, steady_timer
from tfp_ros.status import TELEOP_BUTTONS, TELEOP_KEYS, TELEOP_STATUS, to_status
from tfp_sim import a1

_PERIOD_S = 0.02
_STATUS_PERIOD_S = 0.1
# After a stall the arm does not make up for the lost time.
_MAX_STEP_S = 0.1
_DRIVER_SILENCE_S = 1.0
_JOY_SILENCE_S = 1.0
_READY = (ArmStatus.HOLDING, ArmStatus.FOLLOWING)


class TeleopNode(Node):
    """Commands only while the operator is engaged and the driver is enabled."""

    def __init__(self) -> None:
        super().__init__("teleop")
        settings = self._settings = declare_parameters(self, TeleopParameters)
        self._pad = Gamepad(settings.gamepad_layout)
        self._control = make_control(settings, rig_for(settings.robot, settings.rig), self._pad)
        self._device: PadDevice | None = None
        self._servos: ServoLeader | None = None
        self._commanded: Joints | None = None
        self._commanded_s = self._joy_s = -math.inf
        self._ready, self._last_ns, self._topic_problem = False, 0, ""
        self._joy_problem = ""

        self._inbox = Inbox(self)
        self._inbox.add("joint_commands", JointState, 1)
        self._inbox.add("arm_status", ArmStatus, 20, latched=True)
        self._inbox.add(TELEOP_KEYS, String, 50)
        if "gamepad" in (settings.teleop, settings.deadman):
            self._inbox.add("joy", Joy, 100)
            self._device = PadDevice(settings.gamepad_device)
        if settings.teleop == "topic":
            self._inbox.add(settings.leader_topic, JointState, 1)
        if settings.teleop == "leader":
            self._servos = ServoLeader(load_calibration(settings.leader_calibration))
        self._commands = self.create_publisher(JointState, "teleop_command", qos.RELIABLE)
        self._buttons = self.create_publisher(String, TELEOP_BUTTONS, qos.RELIABLE)
        self._status = self.create_publisher(DiagnosticArray, TELEOP_STATUS, qos.LATCHED)
        steady_timer(self, _PERIOD_S, self._tick)
        steady_timer(self, _STATUS_PERIOD_S, self._publish_status)
        steady_timer(self, 1.0, self._inbox.refresh)

    def _tick(self) -> None:
        now_s, interrupted = time.monotonic(), False
        for topic, message in self._inbox.messages():
            self._hear(topic, message, now_s)
            # However briefly the driver was locked, the operator must engage again.
            interrupted |= not self._ready
        # A pad may be both a device and a topic. The topic wins, so that no press counts twice.
        for axes, buttons in self._device.read(now_s) if self._device else ():
            if now_s - self._joy_s > _JOY_SILENCE_S:
                self._press(self._pad.update(axes, buttons, now_s, "sdl"))
        if self._servos and (pose := self._servos.take()):
            self._control.move(pose, now_s)

        now_ns = self.get_clock().now().nanoseconds
        dt_s = min(max(to_s(now_ns - self._last_ns), 0.0), _MAX_STEP_S)
        self._last_ns = now_ns
        usable = self._can_drive(now_s) and not interrupted
        target = self._control.step(self._commanded if usable else None, dt_s, now_s)
        if target is not None:
            self._commands.publish(to_joint_state(now_ns, a1.JOINT_NAMES, target))

    def _can_drive(self, now_s: float) -> bool:
        return self._ready and now_s - self._commanded_s <= _DRIVER_SILENCE_S

    def _hear(self, topic: str, message: Any, now_s: float) -> None:
        if topic == "joint_commands":
            self._commanded = gather_joints(a1.JOINT_NAMES, {topic: message})
            self._commanded_s = now_s
        elif topic == "arm_status":
            self._ready = message.enabled and message.state in _READY
        elif topic == TELEOP_KEYS:
            self._control.press(message.data, now_s)
        elif topic == "joy":
            self._hear_joy(message, now_s)
        else:
            self._hear_leader(message, now_s)

    def _hear_joy(self, message: Joy, now_s: float) -> None:
        self._joy_problem = self._pad.misfit(message.axes, message.buttons)
        if not self._joy_problem:
            self._joy_s = now_s
            self._press(self._pad.update(message.axes, message.buttons, now_s))

    def _press(self, actions: list[str]) -> None:
        for action in actions:
            self._buttons.publish(String(data=action))

    def _hear_leader(self, message: JointState, now_s: float) -> None:
        settings = self._settings
        try:
            pose = pose_from_joints(
                named_positions(message),
                settings.leader_joints,
                settings.leader_signs,
                settings.leader_gripper_range,
            )
        except TfpError as error:
            self._topic_problem = f"{settings.leader_topic}: {error}"
        else:
            self._topic_problem = ""
            self._control.move(pose, now_s)

    def _problem(self, now_s: float) -> str:
        if self._device and not self._pad.connected(now_s):
            return self._joy_problem or f"No gamepad. {self._device.problem}"
        if isinstance(self._control, LeaderControl) and not self._control.connected(now_s):
            if self._servos:
                return f"No leader. {self._servos.problem}"
            return self._topic_problem or self._inbox.explain_silence(self._settings.leader_topic)
        return ""

    def _publish_status(self) -> None:
        now_s, control = time.monotonic(), self._control
        problem = self._problem(now_s)
        state = "driving" if control.engaged else "ready" if self._can_drive(now_s) else "waiting"
        values = {"device": self._settings.teleop, "state": state, "hint": control.hint}
        values["problem"] = problem
        if isinstance(control, KeyboardControl):
            values["speed_m_s"] = f"{control.keys.speed * self._settings.jog_speed_m_s:.3f}"
        if self._commanded is not None:
            values["tool_m"] = " ".join(f"{x:.3f}" for x in a1.tool_position(self._commanded))
            values["gripper_m"] = f"{self._commanded[-1]:.4f}"
        status = to_status(self.get_name(), problem or state, values, ok=not problem)
        self._status.publish(DiagnosticArray(header=to_header(self._last_ns), status=[status]))

    def destroy_node(self) -> None:
        for device in (self._device, self._servos):
            if device is not None:
                device.close()
        super().destroy_node()


def main() -> int:
    return run_node(TeleopNode)


if __name__ == "__main__":
    sys.exit(main())
