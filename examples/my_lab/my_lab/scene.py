"""Hold the pen close over a mark for two seconds, then lift it."""

from xml.etree.ElementTree import Element

import numpy as np
from pydantic import Field

from my_lab.arm import MY_ARM
from tfp_core.config import Section
from tfp_sim.scenes import Judge, Scene, TimingLimits, View, props
from tfp_sim.script import Demonstrator, Script

NEAR_M = 0.08  # The pen counts as at the mark while it is lower than this.
LIFTED_M = 0.11


class DwellOptions(Section):
    """The keys of `scene_options` in the task's config."""

    mark_radius_m: float = Field(0.04, ge=0.02, le=0.1)


class DwellJudge(Judge):
    def __init__(self, timeout_s: float, bounds_s: tuple[float, float]) -> None:
        super().__init__(timeout_s, dwell=("arrived", "left"))
        self._bounds_s = bounds_s

    def observe(self, time_s: float, at_mark: bool, height_m: float) -> None:
        if self._verdict:
            return
        if "left" in self._events:
            if at_mark:
                self.fail("the pen came back")
            elif height_m > LIFTED_M:
                self._succeed("dwelt and lifted")
        elif at_mark:
            self._events.setdefault("arrived", time_s)
        elif "arrived" in self._events:
            self._events["left"] = time_s
            self._require_length("dwell", self._bounds_s)
        self._check_time(time_s)

    def _unfinished(self) -> str:
        return "the pen was not lifted" if self._events else "the pen never reached the mark"


class Dwell(Scene):
    arm = MY_ARM
    options: DwellOptions = DwellOptions()
    timeout_s = 10.0
    holds_s = (2.0,)
    timing_limits = TimingLimits(shortest_holds_s=(0.8,), moving_s=3.5)
    events = ("arrived", "left")
    view = View(position=(0.65, 0, 0.4), target=(0.3, 0, 0.05), fovy_deg=34)
    _judge: DwellJudge

    def _build(self, root: Element, slices: int) -> None:
        props.add_mat(root, "mark", self.options.mark_radius_m, slices)

    def _arrange(self, rng: np.random.Generator) -> None:
        self._judge = DwellJudge(self.timeout_s, self.hold_bounds_s())
        self._mark = rng.uniform((0.26, -0.08), (0.36, 0.08))
        self._stand("mark", self._mark)
        self.model.geom("mark").rgba = (0.1, 0.3, 0.9, 1)
        self._start_arm(rng, ((0.22, -0.04, 0.16), (0.28, 0.04, 0.2)))

    def _watch(self) -> None:
        over = np.linalg.norm(self._tool[:2] - self._mark) < self.options.mark_radius_m
        self._judge.observe(self.time_s, bool(over and self._tool[2] < NEAR_M), self._tool[2])

    def demonstrate(
        self, script: Script, demonstrator: Demonstrator, rng: np.random.Generator
    ) -> None:
        above = np.append(self._mark, NEAR_M + 0.05)
        below = np.append(self._mark, NEAR_M - 0.05)
        script.wait(rng.uniform(*demonstrator.lead_in_s))
        script.move(self.pose_at(above), 1.2, demonstrator.pause_s(rng))
        with script.timed():
            script.move_straight(below, 0.8)
            # Half of the way down and half of the way up already count as dwelling.
            script.wait(self.holds_s[0] + demonstrator.hold_error_s(rng) - 0.8)
            script.move_straight(above, 0.8)
