"""The teleoperation node: one device in, `teleop_command` out."""

from __future__ import annotations

import math
import sys
import time
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.node import Node
from sensor_msgs.msg import JointState, Joy
from std_msgs.msg import String
from std_srvs.srv import Trigger

from tfp_core.arm import ARM_TOPIC, arm_from_json
from tfp_core.errors import TfpError
from tfp_core.sensing.joints import named_positions
from tfp_core.sensing.stamps import to_s
from tfp_msgs.msg import ArmStatus
from tfp_recorder.parameters import TeleopParameters
from tfp_recorder.teleop.calibration import load_calibration
from tfp_recorder.teleop.controls import Joints, LeaderControl, make_control
from tfp_recorder.teleop.gamepad import ACTION_KEYS, Gamepad
from tfp_recorder.teleop.keyboard import HAND_BACK_KEY, TAKE_OVER_KEY
from tfp_recorder.teleop.leader import TopicLeader
from tfp_recorder.teleop.pad_device import PadDevice
from tfp_recorder.teleop.readout import Readout
from tfp_recorder.teleop.servo_leader import ServoLeader
from tfp_recorder.teleop.takeover import SharedControl
from tfp_ros import qos
from tfp_ros.convert import to_header, to_joint_state
from tfp_ros.inbox import Inbox
from tfp_ros.parameters import declare_parameters
from tfp_ros.process import run_node, steady_timer
from tfp_ros.status import (
    TELEOP_BUTTONS,
    TELEOP_HELD,
    TELEOP_KEYS,
    TELEOP_PAD,
    TELEOP_STATUS,
    control_of,
    to_status,
)

_PERIOD_S = 0.02
_STATUS_PERIOD_S = 0.1
# After a stall the arm does not make up for the lost time.
_MAX_STEP_S = 0.1
_DRIVER_SILENCE_S = 1.0
_JOY_SILENCE_S = 1.0
_READY = (ArmStatus.HOLDING, ArmStatus.FOLLOWING)


class _Driven:
    """Everything that depends on which arm the driver has announced."""

    def __init__(
        self, text: str, settings: TeleopParameters, pad: Gamepad, servos: ServoLeader | None
    ) -> None:
        arm, workspace = arm_from_json(text)
        if servos and "prismatic" in arm.kinds[: arm.dof]:
            raise TfpError("A leader's servos turn, but this arm has a sliding joint. Jog it.")
        self.joint_names = arm.joint_names
        self.control = make_control(
            settings, arm, workspace, pad, servos.angles if servos else None
        )
        self.topic_leader = TopicLeader(arm, settings) if settings.teleop == "topic" else None
        self.readout = Readout(arm)
        self.commanded: Joints | None = None
        self.commanded_s = -math.inf


class TeleopNode(Node):
    """Commands only while the operator is engaged and the driver is enabled."""

    def __init__(self) -> None:
        super().__init__("teleop")
        settings = self._settings = declare_parameters(self, TeleopParameters)
        self._pad = Gamepad(settings.gamepad_layout)
        self._driven: _Driven | None = None
        self._device: PadDevice | None = None
        self._servos: ServoLeader | None = None
        self._ready = False
        self._last_ns = 0
        self._joy_s = -math.inf
        self._joy_problem = ""
        self._topic_problem = ""
        self._shared = SharedControl(lambda: self._ask_driver(TAKE_OVER_KEY))
        services = {TAKE_OVER_KEY: "driver/take_over", HAND_BACK_KEY: "driver/hand_back"}
        self._requests = {
            key: self.create_client(Trigger, name)
            for key, name in services.items()
            if settings.takes_over
        }

        self._inbox = Inbox(self)
        self._inbox.add(ARM_TOPIC, String, 1, latched=True)
        self._inbox.add("joint_commands", JointState, 1)
        self._inbox.add("arm_status", ArmStatus, 20, latched=True)
        self._inbox.add(TELEOP_KEYS, String, 50)
        self._inbox.add(TELEOP_HELD, String, 50)
        self._inbox.add(TELEOP_PAD, Joy, 50)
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
        now_s = time.monotonic()
        interrupted = False
        for topic, message in self._inbox.messages():
            self._hear(topic, message, now_s)
            # However briefly the driver was locked, the operator must engage again.
            interrupted |= not self._ready
        # A pad may be both a device and a topic. The topic wins, so that no press counts twice.
        for axes, buttons in self._device.read(now_s) if self._device else ():
            if now_s - self._joy_s > _JOY_SILENCE_S:
                self._act(self._pad.update(axes, buttons, now_s, "sdl"), now_s)
        now_ns = self.get_clock().now().nanoseconds
        dt_s = min(max(to_s(now_ns - self._last_ns), 0.0), _MAX_STEP_S)
        self._last_ns = now_ns
        if (driven := self._driven) is None:
            return
        if self._servos and (pose := self._servos.take()):
            driven.control.move(pose, now_s)
        usable = self._can_drive(driven, now_s) and not interrupted
        target = self._shared.step(
            driven.control, driven.commanded if usable else None, dt_s, now_s
        )
        if target is not None:
            self._commands.publish(to_joint_state(now_ns, driven.joint_names, target))

    def _ask_driver(self, key: str) -> None:
        """Its answer shows in `arm_status`."""
        if self._requests[key].service_is_ready():
            self._requests[key].call_async(Trigger.Request())

    def _can_drive(self, driven: _Driven, now_s: float) -> bool:
        return self._ready and now_s - driven.commanded_s <= _DRIVER_SILENCE_S

    def _hear(self, topic: str, message: Any, now_s: float) -> None:
        if topic == ARM_TOPIC:
            self._driven = _Driven(message.data, self._settings, self._pad, self._servos)
        elif topic == "arm_status":
            self._ready = message.enabled and message.state in _READY
            if self._settings.takes_over:
                self._shared.hear(control_of(message), message.moving and not message.source)
        elif topic == "joy":
            self._hear_joy(message, now_s)
        elif topic == TELEOP_PAD:
            self._joy_s = now_s
            self._act(self._pad.update(message.axes, message.buttons, now_s, "sdl"), now_s)
        elif (driven := self._driven) is None:
            return
        elif topic == "joint_commands":
            positions = named_positions(message)
            if all(name in positions for name in driven.joint_names):
                driven.commanded = np.array([positions[name] for name in driven.joint_names])
                driven.commanded_s = now_s
        elif topic == TELEOP_KEYS and message.data in self._requests:
            self._ask_driver(message.data)
        elif topic == TELEOP_KEYS:
            driven.control.press(message.data, now_s)
        elif topic == TELEOP_HELD:
            driven.control.hold(message.data.split(), now_s)
        elif driven.topic_leader is not None:
            try:
                driven.control.move(driven.topic_leader.pose(named_positions(message)), now_s)
                self._topic_problem = ""
            except TfpError as error:
                self._topic_problem = f"{topic}: {error}"

    def _hear_joy(self, message: Joy, now_s: float) -> None:
        self._joy_problem = self._pad.misfit(message.axes, message.buttons)
        if not self._joy_problem:
            self._joy_s = now_s
            self._act(self._pad.update(message.axes, message.buttons, now_s), now_s)

    def _act(self, actions: list[str], now_s: float) -> None:
        for action in actions:
            if action == "take" and self._shared.owner == "operator":
                self._ask_driver(HAND_BACK_KEY)
            elif action not in ACTION_KEYS:
                self._buttons.publish(String(data=action))
            elif self._driven is not None:
                self._driven.control.press(ACTION_KEYS[action], now_s)

    def _problem(self, now_s: float) -> str:
        if self._driven is None:
            return self._inbox.explain_silence(ARM_TOPIC)
        if self._device and not self._pad.connected(now_s):
            return self._joy_problem or f"No gamepad. {self._device.problem}"
        control = self._driven.control
        if isinstance(control, LeaderControl) and not control.connected(now_s):
            if self._servos:
                return f"No leader. {self._servos.problem}"
            return self._topic_problem or self._inbox.explain_silence(self._settings.leader_topic)
        return ""

    def _publish_status(self) -> None:
        now_s = time.monotonic()
        problem = self._problem(now_s)
        values = {
            "device": self._settings.teleop,
            "state": "waiting",
            "hint": "",
            "problem": problem,
        }
        if (driven := self._driven) is not None:
            control = driven.control
            if control.engaged:
                values["state"] = "driving"
            elif self._can_drive(driven, now_s):
                values["state"] = "ready"
            values |= {"hint": control.hint, **control.status()}
            if driven.commanded is not None:
                values |= driven.readout.values(control, driven.commanded)
        status = to_status(self.get_name(), problem or values["state"], values, ok=not problem)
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
