"""What the driver does between Ctrl-C and its exit."""

from __future__ import annotations

import signal
from collections.abc import Callable, Sequence

from tfp_core.errors import TfpError
from tfp_core.sensing.stamps import to_ns
from tfp_driver.control.controller import HOMING, Controller
from tfp_driver.links.base import Now

# One Ctrl-C arrives twice when the launcher passes it on, and must not count as two.
_ECHO_NS = to_ns(1.0)
_LINGER_NS = to_ns(0.3)
_BRAKING_LIMIT_NS = to_ns(5.0)
_OFFER = "Press p to park it slowly, or q to quit and leave it here. It may have no brakes."
_NO_PARK = "The rig has no park pose. Support the arm, then press q to quit."


class Shutdown:
    """Brakes and keeps the hold going. With a real arm and an operator, it offers to park."""

    def __init__(
        self, controller: Controller, now: Now, has_keys: bool, say: Callable[[str], None]
    ) -> None:
        controller.stop("the driver is shutting down")
        self._controller = controller
        self._say = say
        self._began_ns = now.steady_ns
        self._real = not controller.link.simulated and controller.grant != 0
        can_park = "park" in controller.rig.poses(controller.arm) and controller.pose != "park"
        # An arm that may fall when the driver ends is let go only at the operator's word.
        self._asking = self._real and has_keys and controller.pose != "park"
        self._asking &= can_park or not controller.link.holds_alone
        self._offer = _OFFER if can_park else _NO_PARK
        self._offered = False
        self._parking = False
        self._abandoned = False
        if controller.broken and self._real and not controller.link.holds_alone:
            say("The driver goes on holding the arm. Support it, then press Ctrl-C.")

    def done(self, now: Now, keys: Sequence[str], signals: Sequence[int]) -> bool:
        """Take the keys and any signal since the last call. True when the driver may exit."""
        controller = self._controller
        waited_ns = now.steady_ns - self._began_ns
        interrupted = any(number != signal.SIGHUP for number in signals) and waited_ns > _ECHO_NS
        if signal.SIGHUP in signals and not self._abandoned:
            self._lose_terminal(now)
            return False
        if self._parking:
            if controller.state == HOMING and not keys and not interrupted:
                return False
            self._parking = False
            self._offered = False
            self._began_ns = now.steady_ns
            if controller.pose == "park":
                self._asking = False
                self._say("The arm is parked. Support it before you cut the power.")
            controller.stop("the driver is shutting down")
            return False
        # In simulation the clock stops with the simulator, so the brake may never finish.
        limit_ns = _BRAKING_LIMIT_NS if self._real else _LINGER_NS
        if controller.moving and waited_ns < limit_ns:
            return False
        # An error is nobody's decision to let go of the arm, either.
        unattended = self._abandoned or controller.broken
        if unattended and self._real and not controller.link.holds_alone:
            return interrupted
        if unattended or not self._asking:
            return not self._real or waited_ns > _LINGER_NS
        if not self._offered:
            self._offered = True
            self._say(f"The arm is holding ({controller.reason}). {self._offer}")
        elif "p" in keys:
            self._park(now)
        return self._offered and not self._parking and (interrupted or "q" in keys)

    def _lose_terminal(self, now: Now) -> None:
        """A dropped SSH session is nobody's decision to let go of the arm."""
        self._controller.stop("the terminal closed; SIGINT or SIGTERM ends the driver")
        self._abandoned = True
        self._began_ns = now.steady_ns
        self._asking = False
        self._parking = False

    def _park(self, now: Now) -> None:
        try:
            self._controller.enable(now)
            seconds = self._controller.go_to("park", now)
        except TfpError as error:
            self._controller.stop("the driver is shutting down")
            self._say(f"Cannot park: {error}. {self._offer}")
        else:
            self._parking = True
            self._say(f"Parking, for {seconds:.0f} s. Any key stops.")
