"""Timed Button Press: one press of 3.0 to 3.5 s, then up above 0.30 m (appendix D.1)."""

from __future__ import annotations

from xml.etree.ElementTree import Element

import numpy as np

from tfp_sim.scenes import props
from tfp_sim.scenes.base import Scene
from tfp_sim.scenes.judge import Judge
from tfp_sim.scenes.room import View, random_colour
from tfp_sim.scenes.settings import TimingLimits
from tfp_sim.script import Demonstrator, Script

PRESS_S = (3.0, 3.5)
RETRACTED_M = 0.30
TIMEOUT_S = 12.0
BUTTON_RADIUS_M = 0.03
BUTTON_AREA_M = ((0.29, -0.1), (0.41, 0.1))  # lowest and highest x, y

_START_BOX_M = ((0.24, -0.06, 0.2), (0.3, 0.06, 0.26))

# The demonstrator's heights and durations.
_HOVER_M = 0.13
_UP_M = 0.34
_DRAWN_IN = 0.85  # that high, the tool cannot point down over the furthest buttons
_APPROACH_S = 1.3
_DOWN_S = 0.8
_UP_S = 1.4


class PressJudge(Judge):
    """Times the press, given samples of the switch and of the tool's height."""

    def __init__(
        self, timeout_s: float = TIMEOUT_S, bounds_s: tuple[float, float] = PRESS_S
    ) -> None:
        super().__init__(timeout_s, press=("pressed", "released"))
        self._bounds_s = bounds_s

    def observe(self, time_s: float, closed: bool, height_m: float) -> None:
        if self._verdict:
            return
        events = self._events
        if "released" in events:
            if closed:
                self.fail("the button was pressed a second time")
            elif height_m > RETRACTED_M:
                events["retracted"] = time_s
                self._succeed("pressed and retracted")
        elif closed:
            if time_s - events.setdefault("pressed", time_s) > self._bounds_s[1]:
                self._lost = "the press was too long"
        elif "pressed" in events:
            events["released"] = time_s
            self._require_length("press", self._bounds_s)
        self._check_time(time_s)

    def _unfinished(self) -> str:
        if "released" in self._events:
            return f"the tool did not rise above {RETRACTED_M:.2f} m"
        return f"the button {'is still' if 'pressed' in self._events else 'was never'} pressed"


class ButtonPress(Scene):
    """A held button looks the same from its first moment to its last."""

    timeout_s = TIMEOUT_S
    events = ("pressed", "released", "retracted")
    holds_s = (sum(PRESS_S) / 2,)
    hold_tolerance_s = (PRESS_S[1] - PRESS_S[0]) / 2
    timing_limits = TimingLimits(shortest_holds_s=(0.6,), moving_s=4.3)
    view = View((0.72, 0, 0.42), (0.34, 0, 0.07), 34)
    _judge: PressJudge

    def _build(self, root: Element, slices: int) -> None:
        props.add_button(root, BUTTON_RADIUS_M, slices)

    def _arrange(self, rng: np.random.Generator) -> None:
        self._judge = PressJudge(self.timeout_s, self.hold_bounds_s())
        self._switch = props.Switch(self.data)
        self._place = rng.uniform(*BUTTON_AREA_M)
        self._stand("button", self._place, rng.uniform(0, np.pi / 2))
        self.model.geom("cap").rgba = random_colour(rng, (0, 0.03), (0.8, 1), (0.75, 0.95))
        self.model.geom("housing").rgba = random_colour(rng, (0.5, 0.65), (0.4, 0.7), (0.5, 0.8))
        self._start_arm(rng, _START_BOX_M, props.CLOSED_M)

    def _watch(self) -> None:
        self._judge.observe(self.time_s, self._switch.closed(), float(self._tool[2]))

    def demonstrate(
        self, script: Script, demonstrator: Demonstrator, rng: np.random.Generator
    ) -> None:
        above = np.append(self._place, _HOVER_M)
        down = np.append(self._place, props.BUTTON_PRESSED_M)
        up = np.append(self._place * _DRAWN_IN, _UP_M)
        script.wait(rng.uniform(*demonstrator.lead_in_s))
        script.move(self.pose_at(above), _APPROACH_S, demonstrator.pause_s(rng))
        moving_s = props.pressing_s(_HOVER_M, _DOWN_S) + props.pressing_s(_UP_M, _UP_S)
        with script.timed():
            script.move_straight(down, _DOWN_S)
            script.wait(self.holds_s[0] + demonstrator.hold_error_s(rng) / 2 - moving_s)
            script.move_straight(up, _UP_S)
