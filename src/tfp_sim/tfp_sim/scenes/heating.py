"""Staged heating: switch on, food on after 3 s, switch off after 3 s more (appendix D.10)."""

from __future__ import annotations

from xml.etree.ElementTree import Element

import numpy as np

from tfp_sim.markup import add, section
from tfp_sim.physics import WORLD_CONTACT
from tfp_sim.scenes import props
from tfp_sim.scenes.base import Scene
from tfp_sim.scenes.judge import Judge
from tfp_sim.scenes.room import View, random_colour
from tfp_sim.scenes.settings import TimingLimits
from tfp_sim.script import Demonstrator, Script, time_to_cover_s

STAGE_S = 3.0
TOLERANCE_S = 0.5
TIMEOUT_S = 20.0
_BOUNDS_S = (STAGE_S - TOLERANCE_S, STAGE_S + TOLERANCE_S)

_STAY_OFF_S = 0.5
_BOUNCE_S = 0.25  # how long in all the food may be out of touch with the hob while it cooks
_HOB_HALF_M = 0.045
_HOB_TOP_M = 0.02
_SWITCH_RADIUS_M = 0.025
# Each object stands within `_SCATTER_M` of its place, along x and y.
_PLACES_M = {"button": (0.3, -0.085), "cube": (0.41, -0.02), "hob": (0.34, 0.105)}
_SCATTER_M = 0.02
_START_BOX_M = ((0.24, -0.06, 0.17), (0.3, 0.02, 0.22))
_COLD = (0.15, 0.15, 0.17, 1)
_HOT = (0.95, 0.3, 0.08, 1)

# The demonstrator's heights and durations.
_OVER_SWITCH_M = 0.095
_OVER_HOB_M = 0.065
_SET_DOWN_M = 0.002
_PRESS_S = 0.55
_LOWER_S = 0.5


class HeatingJudge(Judge):
    """Each press of the switch turns the heater on or off."""

    def __init__(
        self,
        timeout_s: float = TIMEOUT_S,
        preheating_s: tuple[float, float] = _BOUNDS_S,
        cooking_s: tuple[float, float] = _BOUNDS_S,
    ) -> None:
        super().__init__(
            timeout_s, preheating=("heater_on", "food_on"), cooking=("food_on", "heater_off")
        )
        self._preheating_s = preheating_s
        self._cooking_s = cooking_s
        self.heater_on = self._closed = False
        self._sampled_s = self._off_hob_s = 0.0

    def observe(self, time_s: float, closed: bool, food_on_hob: bool) -> None:
        toggled = closed and not self._closed
        self._closed = closed
        self.heater_on ^= toggled
        step_s = time_s - self._sampled_s
        self._sampled_s = time_s
        if self._verdict:
            return
        events = self._events
        if "heater_off" in events:
            if toggled:
                self.fail("the heater was switched on again")
            elif not closed and time_s - events["heater_off"] >= _STAY_OFF_S:
                self._succeed("preheated, cooked and switched off")
        elif "food_on" in events:
            if toggled:
                events["heater_off"] = time_s
                self._require_length("cooking", self._cooking_s)
            if not food_on_hob:
                self._off_hob_s += step_s
                if toggled or self._off_hob_s > _BOUNCE_S:
                    self.fail("the food did not stay on the heater")
        elif "heater_on" in events:
            if toggled:
                self.fail("the heater was switched off before the food was on it")
            elif food_on_hob:
                events["food_on"] = time_s
                self._require_length("preheating", self._preheating_s)
        elif food_on_hob:
            self.fail("the food was put on before the heater was switched on")
        elif toggled:
            events["heater_on"] = time_s
        self._check_time(time_s)

    def _unfinished(self) -> str:
        if "food_on" in self._events:
            return "the heater was not switched off and let go"
        if "heater_on" in self._events:
            return "the food never reached the heater"
        return "the heater was never switched on"


class StagedHeating(Scene):
    """The hob glows while it is on, as brightly at first as later, and the food never changes."""

    timeout_s = TIMEOUT_S
    events = ("heater_on", "food_on", "heater_off")
    holds_s = (STAGE_S, STAGE_S)
    hold_tolerance_s = TOLERANCE_S
    timing_limits = TimingLimits(shortest_holds_s=(3.0, 2.5), finest_tolerance_s=0.1, moving_s=3.7)
    view = View((0.7, 0, 0.4), (0.35, 0.01, 0.04), 32)
    _judge: HeatingJudge

    def _build(self, root: Element, slices: int) -> None:
        props.add_button(root, _SWITCH_RADIUS_M, slices)
        props.add_cube(root)
        hob = add(section(root, "worldbody"), "body", name="hob", mocap=True)
        size = (_HOB_HALF_M, _HOB_HALF_M, _HOB_TOP_M / 2)
        add(hob, "geom", name="hob", type="box", size=size, pos=(0, 0, size[2]), **WORLD_CONTACT)

    def _arrange(self, rng: np.random.Generator) -> None:
        self._judge = HeatingJudge(self.timeout_s, self.hold_bounds_s(0), self.hold_bounds_s(1))
        self._switch = props.Switch(self.data)
        self._places = places = {
            name: place + rng.uniform(-_SCATTER_M, _SCATTER_M, 2)
            for name, place in _PLACES_M.items()
        }
        self._stand("button", places["button"])
        self._stand("hob", places["hob"])
        props.put_cube(self.data, places["cube"], rng)
        self.model.geom("cube").rgba = random_colour(rng, (0.25, 0.36), (0.75, 1), (0.7, 0.9))
        self.model.geom("cap").rgba = random_colour(rng, (0.55, 0.65), (0.8, 1), (0.75, 0.95))
        self.model.geom("housing").rgba = random_colour(rng, (0, 1), (0, 0.1), (0.8, 0.95))
        self._glow = self.model.geom("hob").rgba
        self._glow[:] = _COLD
        self._cube = self.data.body("cube")
        self._hob = self.model.body("hob").id
        self._start_arm(rng, _START_BOX_M, props.CLOSED_M)

    def _watch(self) -> None:
        on_top = self._cube.xpos[2] > _HOB_TOP_M and self._hob in self._touching(self._cube.id)
        self._judge.observe(self.time_s, self._switch.closed(), bool(on_top))
        self._glow[:] = _HOT if self._judge.heater_on else _COLD

    def demonstrate(
        self, script: Script, demonstrator: Demonstrator, rng: np.random.Generator
    ) -> None:
        def over(name: str, height_m: float) -> np.ndarray:
            return np.append(self._places[name], height_m)

        def arrive(goal: np.ndarray, duration_s: float, early_s: float, due_s: float) -> float:
            """Wait, then move so that the event, `early_s` before its end, comes at `due_s`."""
            due_s += demonstrator.hold_error_s(rng)
            script.wait(max(0.0, due_s + early_s - duration_s - script.time_s))
            script.move_straight(goal, duration_s)
            return script.time_s - early_s

        poised = over("button", _OVER_SWITCH_M)
        pressed = over("button", props.BUTTON_PRESSED_M)
        pressing_s = props.pressing_s(_OVER_SWITCH_M, _PRESS_S)
        placed_m = _HOB_TOP_M + props.GRASP_HEIGHT_M - _SET_DOWN_M
        settling_s = time_to_cover_s(_SET_DOWN_M / (_OVER_HOB_M - placed_m), _LOWER_S)

        script.wait(rng.uniform(*demonstrator.lead_in_s))
        script.move(self.pose_at(poised), 1.1, demonstrator.pause_s(rng))
        with script.timed():
            script.move_straight(pressed, _PRESS_S)
            on_s = script.time_s - pressing_s
            script.hop(over("cube", props.GRASP_HEIGHT_M), 0.08, 1.1, props.OPEN_M)
            props.grasp(script)
            script.hop(over("hob", _OVER_HOB_M), _OVER_HOB_M, 0.75)
            food_s = arrive(over("hob", placed_m), _LOWER_S, settling_s, on_s + self.holds_s[0])
            props.release(script)
            script.move_straight(over("hob", _OVER_SWITCH_M), 0.5)
            script.hop(poised, _OVER_SWITCH_M, 0.9, props.CLOSED_M)
            arrive(pressed, _PRESS_S, pressing_s, food_s + self.holds_s[1])
            script.move_straight(over("button", 0.14), 0.7)
