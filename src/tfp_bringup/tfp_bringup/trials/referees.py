"""Who sets a trial up and judges it: the simulator, or the operator."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Protocol

from tfp_bringup.caller import Refused, say
from tfp_bringup.trials.controls import Controls
from tfp_bringup.trials.results import Verdict
from tfp_core.arm import ARM_TOPIC
from tfp_core.config.goals import Goal
from tfp_core.errors import TfpError
from tfp_core.sensing.stamps import stamp_ns
from tfp_msgs.action import RunEpisode
from tfp_msgs.msg import ArmStatus, SimOutcome
from tfp_msgs.srv import ResetSim
from tfp_ros import qos
from tfp_ros.convert import to_key_values

_ORDINARY_ENDS = (RunEpisode.Result.CANCELED, RunEpisode.Result.MAX_DURATION)
_VERDICTS = {"s": "Success", "f": "Failure", "d": "Discard and repeat"}


def _fault(result: RunEpisode.Result) -> str:
    return "" if result.reason in _ORDINARY_ENDS else result.detail or result.reason


class Referee(Protocol):
    def prepare(self, round_: int, title: str, goal: Goal) -> None:
        """Return when the arm is enabled and the trial may start."""

    def finished(self) -> bool: ...

    def judge(self, result: RunEpisode.Result) -> Verdict | None:
        """None to discard the trial and run it again."""


class SimulatorReferee:
    """A new scene for every round, and the verdict of its geometry.

    If it is `attended`, the operator may end a trial early, and has the last word on it.
    """

    def __init__(
        self, controls: Controls, first_seed: int, autostart: bool, attended: bool = False
    ) -> None:
        self._attended = attended
        self._controls = controls
        self._first_seed = first_seed
        self._autostart = autostart
        self._outcome: SimOutcome | None = None
        self._reset_ns = -1
        controls.client("sim/reset", ResetSim)
        controls.node.create_subscription(SimOutcome, "sim/outcome", self._hear, qos.LATCHED)

    def _hear(self, outcome: SimOutcome) -> None:
        self._outcome = outcome

    def _current(self) -> SimOutcome | None:
        outcome = self._outcome
        return outcome if outcome and stamp_ns(outcome.reset_stamp) == self._reset_ns else None

    def _reset(self, seed: int, goal: Goal) -> None:
        self._controls.enable(False)
        reset = self._controls.call("sim/reset", ResetSim, seed=seed, options=to_key_values(goal))
        self._reset_ns = stamp_ns(reset.stamp)
        self._controls.enable()

    def prepare(self, round_: int, title: str, goal: Goal) -> None:
        controls = self._controls
        controls.wait(
            lambda: controls.status and not controls.status_value("not_ready"), "the simulator"
        )
        if controls.status and not controls.status.simulated:
            raise TfpError("A real arm's driver is in this ROS domain. Change TFP_SIM_DOMAIN_ID.")
        self._reset(self._first_seed + round_, goal)
        if not self._autostart:
            prompt = f"{title} is ready. Press Enter to run it, or send a goal to run_episode."
            advice = "The scene is set. The policy moves the arm as soon as you start."
            self._controls.ask(prompt, {"enter": "Start the trial"}, advice)
            self._reset(self._first_seed + round_, goal)  # the scene's time-out ran while we waited
        controls.pressed.clear()

    def _ended_by_operator(self) -> bool:
        return self._attended and "enter" in self._controls.pressed

    def finished(self) -> bool:
        outcome = self._current()
        return (outcome is not None and outcome.done) or self._ended_by_operator()

    def judge(self, result: RunEpisode.Result) -> Verdict | None:
        verdict = self._measure(result)
        if not self._attended:
            return verdict
        advice = f"{verdict}, by the simulator's measure."
        key = self._controls.ask(
            f"{advice} Enter accepts it. Or: [s]uccess, [f]ailure, or [d]iscard and repeat?",
            {"enter": "Accept", **_VERDICTS},
            advice,
            "verdict",
        )
        if key == "d":
            return None
        if key == "enter" or (key == "s") == verdict.success:
            return verdict
        reason = f"the operator overruled the simulator, which said: {verdict.reason}"
        return replace(verdict, success=key == "s", reason=reason)

    def _measure(self, result: RunEpisode.Result) -> Verdict:
        unfinished = "ended by the operator" if self._ended_by_operator() else "out of time"
        self._controls.wait(self._current, "sim/outcome")
        outcome = self._current() or SimOutcome()
        measured = zip(outcome.quantity_names, outcome.quantities_s, strict=True)
        factor = {pair.key: pair.value for pair in outcome.values}.get("real_time_factor")
        return Verdict(
            success=outcome.done and outcome.success,
            reason=outcome.reason if outcome.done else _fault(result) or unfinished,
            quantities_s={name: None if math.isnan(value) else value for name, value in measured},
            seed=outcome.seed,
            real_time_factor=None if factor is None else float(factor),
        )


def require_terminal(controls: Controls) -> None:
    if not controls.has_terminal:
        raise TfpError(
            "A real arm needs a terminal, for the stop key. Launch in the foreground of one "
            "(ssh -t, docker run -it)."
        )
    say("SPACE stops the arm at any time. Ctrl-C holds it, and offers to park if it can.")


class OperatorReferee:
    """Nothing moves without a key press, and the operator gives the verdict."""

    def __init__(self, controls: Controls) -> None:
        require_terminal(controls)
        self._controls = controls

    def _enable(self) -> None:
        controls = self._controls
        stops = controls.stops
        controls.enable()
        if controls.stops != stops:  # pressed while the enable was under way
            controls.enable(False)
            raise Refused("Stopped.")

    def _await_status(self) -> None:
        """Services and topics are not ordered, so only a later status tells how a call went."""
        controls = self._controls
        asked_ns = controls.node.get_clock().now().nanoseconds
        controls.wait(
            lambda: controls.status and stamp_ns(controls.status.header.stamp) > asked_ns,
            "arm_status",
        )

    def _home(self) -> None:
        controls = self._controls
        self._enable()
        controls.call("driver/home")
        self._await_status()
        controls.wait(lambda: controls.status and controls.status.state != ArmStatus.HOMING)

    def _require_ready(self) -> None:
        controls = self._controls
        status = controls.status
        in_place = not controls.has_home or controls.status_value("pose") == "home"
        if status is None or not status.enabled or not in_place:
            wanted = "enabled at home" if controls.has_home else "enabled"
            raise Refused(f"The arm is not {wanted}: {status.reason if status else 'no status'}")

    def _go_to_start(self, title: str) -> None:
        controls = self._controls
        if controls.has_home:
            controls.ask(
                f"{title}: empty the gripper if it could drop something, stand clear, "
                "then press Enter to home the arm.",
                {"enter": "Home the arm"},
                "Empty the gripper if it could drop something, and stand clear.",
            )
            self._home()
        else:
            controls.enable(False)  # so that the robot's own controls can move it
            controls.ask(
                f"{title}: the rig has no home pose, so move the arm to where the takes began, "
                "stand clear, then press Enter to enable it.",
                {"enter": "Enable the arm"},
                "The rig has no home pose, so move the arm to where the takes began. Stand clear.",
            )
            self._enable()
            self._await_status()

    def prepare(self, round_: int, title: str, goal: Goal) -> None:
        controls = self._controls
        controls.wait(lambda: controls.has_home is not None, ARM_TOPIC)
        while True:
            try:
                self._go_to_start(title)
                self._require_ready()
                controls.ask(
                    "Set the scene up, then press Enter to start.",
                    {"enter": "Start the trial"},
                    "Set the scene up. The policy moves the arm as soon as you start.",
                )
                self._require_ready()
            except Refused as refusal:
                controls.tell(str(refusal), "bad")
            else:
                controls.pressed.clear()
                say("Running. Enter ends the trial; SPACE stops the arm.")
                return

    def finished(self) -> bool:
        return "enter" in self._controls.pressed

    def judge(self, result: RunEpisode.Result) -> Verdict | None:
        if fault := _fault(result):
            self._controls.tell(f"The episode ended early: {fault}", "warning")
        key = self._controls.ask(
            "Verdict: [s]uccess, [f]ailure, or [d]iscard and repeat?",
            _VERDICTS,
            "Your verdict counts in the checkpoint's score, and is kept with the trial.",
            "verdict",
        )
        return None if key == "d" else Verdict(key == "s", "" if key == "s" else fault)
