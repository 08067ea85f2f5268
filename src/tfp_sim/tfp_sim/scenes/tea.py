"""Tea steeping: lower the infuser into the cup, and lift it out three seconds later."""

from __future__ import annotations

from xml.etree.ElementTree import Element

import numpy as np

from tfp_sim.a1 import HOME, TOOL_FRAME
from tfp_sim.scenes import tea_set
from tfp_sim.scenes.base import Scene
from tfp_sim.scenes.immersion import STEEP_S, TIMEOUT_S, TOUCHING_M, ImmersionJudge
from tfp_sim.scenes.room import random_colour
from tfp_sim.script import Manner, Script, time_to_cover_s

CUP_AREA_M = ((0.29, -0.1), (0.43, 0.1))  # lowest and highest x, y

_START_BOX_M = ((0.24, -0.06, 0.25), (0.3, 0.06, 0.29))  # of the tool
_GRIP_SLACK_M = 0.008  # opening the fingers by more drops the infuser

# The demonstrator's heights for the ball's centre, and its durations.
_HOVER_M = 0.15
_STEEP_M = 0.047
_APPROACH_S = 1.7
_DIP_S = 1.1


class TeaSteeping(Scene):
    """While the tea steeps nothing moves or changes colour, so only memory can tell the time."""

    timeout_s = TIMEOUT_S
    events = ("entered_tea", "left_tea", "clear")
    holds_s = (STEEP_S,)
    _judge: ImmersionJudge

    def _build(self, root: Element, slices: int) -> None:
        tea_set.add_cup(root, slices)
        tea_set.add_teapot(root, slices)
        tea_set.add_infuser(root)

    def _arrange(self, rng: np.random.Generator) -> None:
        self._judge = ImmersionJudge(self.timeout_s)
        self._stand("cup", rng.uniform(*CUP_AREA_M), rng.uniform(0, 2 * np.pi))
        self._stand("teapot", rng.uniform((0.14, 0.24), (0.26, 0.28)), rng.uniform(-0.5, 0.5))
        china = random_colour(rng, (0, 1), (0, 0.12), (0.9, 1))
        glaze = random_colour(rng, (0.3, 0.7), (0.4, 0.75), (0.5, 0.8))
        tea = random_colour(rng, (0.04, 0.08), (0.85, 1), (0.35, 0.55))
        for names, colour in (
            (("cup", "cup_handle"), china),
            (("saucer", "teapot", "spout", "teapot_handle"), glaze),
            (("tea",), tea),
        ):
            for name in names:
                self.model.geom(name).rgba = colour

        self._start_arm(rng, _START_BOX_M, tea_set.HANDLE_WIDTH_M)
        tool = self.data.site(TOOL_FRAME)
        ball = tool.xpos + tea_set.STEM_M * tool.xmat.reshape(3, 3)[:, 2]
        flange = self.model.site(TOOL_FRAME).bodyid[0]
        self.data.joint("infuser").qpos = [*ball, *self.data.xquat[flange]]
        # Views into the simulation's own arrays, because `_watch` runs at every step.
        self._ball = self.data.body("infuser").xpos
        self._cup = self.data.body("cup").xpos

    def _watch(self) -> None:
        if self.joint_positions()[6] > tea_set.HANDLE_WIDTH_M + _GRIP_SLACK_M:
            self.data.eq_active[self.model.equality("grip").id] = False
            self._judge.fail("the gripper dropped the infuser")
        x, y, height = (self._ball - self._cup).tolist()
        self._judge.observe(self.time_s, float(np.hypot(x, y)), height)

    def demonstrate(self, script: Script, manner: Manner, rng: np.random.Generator) -> None:
        above, inside = (
            np.array([*self._cup[:2], height + tea_set.STEM_M]) for height in (_HOVER_M, _STEEP_M)
        )
        script.wait(rng.uniform(*manner.lead_in_s))
        script.move(self.kinematics.reach(above, HOME), _APPROACH_S, manner.pause_s(rng))
        script.wait(manner.pause_s(rng))
        wet_s = time_to_cover_s((TOUCHING_M - _STEEP_M) / (_HOVER_M - _STEEP_M), _DIP_S)
        with script.timed():
            script.move_straight(inside, _DIP_S)
            script.wait(STEEP_S + manner.hold_error_s(rng) - 2 * wet_s)
            script.move_straight(above, _DIP_S)
