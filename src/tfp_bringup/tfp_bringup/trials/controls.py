"""The operator's keys and the driver's state, alive during every wait."""

from __future__ import annotations

import time
from collections.abc import Mapping
from typing import Any

from rclpy.node import Node
from std_msgs.msg import String
from std_srvs.srv import SetBool, Trigger

from tfp_bringup.caller import Caller, say
from tfp_core.arm import ARM_TOPIC, arm_from_json
from tfp_msgs.msg import ArmStatus
from tfp_ros import qos
from tfp_ros.keys import Keys
from tfp_ros.process import Spinner, steady_timer
from tfp_ros.status import TELEOP_BUTTONS, TELEOP_KEYS, control_of, values_of
from tfp_ros.trial_status import TRIAL_KEYS, TRIAL_STATUS, Phase, TrialStatus

STOP_KEY = "space"
_KEY_PERIOD_S = 0.02
# Longer than a terminal takes to begin repeating a held key.
_KEYS_LET_GO_S = 0.75
_LINES_SHOWN = 5


class Controls(Caller):
    """A caller with a stop key. The console's page shows what it asks, and sends keys too."""

    def __init__(self, node: Node, spinner: Spinner, timeout_s: float, keys: Keys) -> None:
        super().__init__(node, spinner, timeout_s)
        self.has_terminal = keys.available
        self.status: ArmStatus | None = None
        self.has_home: bool | None = None  # unknown until the driver has described its arm
        self.pressed: list[str] = []
        self.stops = 0
        self.takeovers: dict[str, int] = {}  # by episode
        self.jogging = False  # keys go to teleoperation
        self._jogged_s = 0.0
        self._keys = keys
        self._shown = TrialStatus()
        self._page = node.create_publisher(String, TRIAL_STATUS, qos.LATCHED)
        node.create_subscription(
            String, TRIAL_KEYS, lambda key: self._press(key.data), qos.RELIABLE
        )
        self._jog_keys = node.create_publisher(String, TELEOP_KEYS, qos.RELIABLE)
        node.create_subscription(String, TELEOP_BUTTONS, self._hear_button, qos.RELIABLE)
        self._stop = self.client("driver/stop")
        self.client("driver/enable", SetBool)
        self.client("driver/home")
        for verb in ("start", "save", "save_failure", "discard"):
            self.client(f"recorder/{verb}")
        node.create_subscription(ArmStatus, "arm_status", self._hear_status, qos.LATCHED)
        node.create_subscription(String, ARM_TOPIC, self._hear_arm, qos.LATCHED)
        if keys.available:
            steady_timer(node, _KEY_PERIOD_S, self._read_keys)

    def _hear_status(self, status: ArmStatus) -> None:
        was_taken_over = self.status is not None and control_of(self.status) == "operator"
        self.status = status
        if count := int(self.status_value("takeovers") or 0):
            self.takeovers[status.episode_id] = count
        if control_of(status) == "operator" and not was_taken_over:
            say("You have the arm. p, or A on a gamepad, hands it back.")
        elif control_of(status) == "policy" and was_taken_over:
            say("The policy has the arm again.")

    def _hear_button(self, button: String) -> None:
        if button.data == "stop":
            self._press(STOP_KEY)

    def _hear_arm(self, description: String) -> None:
        arm, _ = arm_from_json(description.data)
        self.has_home = arm.home is not None

    def status_value(self, key: str) -> str:
        """One of the further details in the driver's last status, or nothing."""
        return values_of(self.status).get(key, "") if self.status else ""

    def _read_keys(self) -> None:
        for key in self._keys.read():
            self._press(key.lower())

    def _press(self, key: str) -> None:
        now_s = time.monotonic()
        if key == STOP_KEY:
            self.stops += 1
            self.pressed.clear()  # a slow link may deliver an Enter together with its regret
            self._stop.call_async(Trigger.Request()).add_done_callback(
                lambda _: say("STOPPED. The arm holds, and is locked.")
            )
        elif key == "enter" or not (self.jogging or now_s - self._jogged_s < _KEYS_LET_GO_S):
            self.pressed.append(key)
        else:
            # s, f and d also give verdicts, so one that is still held as the trial ends is dropped.
            self._jogged_s = now_s
            if self.jogging:
                self._jog_keys.publish(String(data=key))

    def show(self, **changes: Any) -> None:
        """Change those fields of the `TrialStatus` that the page shows."""
        self._shown = self._shown.model_copy(update=changes)
        self._page.publish(String(data=self._shown.model_dump_json()))

    def tell(self, text: str, level: str = "info") -> None:
        """Say it in the terminal and on the page."""
        say(text)
        said = self._shown.said
        number = said[-1][0] + 1 if said else 1
        self.show(said=(*said, (number, level, text))[-_LINES_SHOWN:])

    def ask(self, prompt: str, keys: Mapping[str, str], advice: str, phase: Phase = "ready") -> str:
        """Wait for one of `keys`. Keys pressed before the question do not count.

        The terminal gets `prompt`. The page gets `advice`, and a button with each key's label.
        """
        self._read_keys()
        self.pressed.clear()
        say(prompt)
        self.show(phase=phase, prompt=advice, choices=dict(keys))
        self.wait(lambda: any(key in keys for key in self.pressed))
        self.show(phase="preparing", prompt="", choices={})
        return next(key for key in self.pressed if key in keys)

    def enable(self, enabled: bool = True) -> None:
        self.call("driver/enable", SetBool, data=enabled)
