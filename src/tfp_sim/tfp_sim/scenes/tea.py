"""Tea steeping: lower the infuser into the cup, and lift it out when its time is up."""

from __future__ import annotations

from xml.etree.ElementTree import Element

import mujoco
import numpy as np

from tfp_sim.scenes import tea_set, wrist
from tfp_sim.scenes.base import Scene
from tfp_sim.scenes.immersion import STEEP_S, TIMEOUT_S, TOLERANCE_S, ImmersionJudge
from tfp_sim.scenes.room import random_colour
from tfp_sim.scenes.settings import TimingLimits
from tfp_sim.scenes.tea_corrector import DIP_S, HOVER_M, STEEP_M, WET_S, TeaCorrector
from tfp_sim.script import Demonstrator, Script

GRIP_SLACK_M = 0.008  # opening the fingers by more drops the infuser

_APPROACH_S = 1.7


class TeaSteeping(Scene):
    """While the tea steeps nothing moves or changes colour, so only memory can tell the time."""

    timeout_s = TIMEOUT_S
    events = ("entered_tea", "left_tea", "clear")
    holds_s = (STEEP_S,)
    hold_tolerance_s = TOLERANCE_S
    timing_limits = TimingLimits(shortest_holds_s=(1.1,), moving_s=4.7)
    spare_bodies = ("teapot",)
    incidental_colours = ("cup", "cup_handle", "saucer", "teapot", "spout", "teapot_handle")
    _judge: ImmersionJudge

    # What a subclass for another arm may have to change.
    cup_area_m = ((0.29, -0.1), (0.43, 0.1))  # lowest and highest x, y
    start_box_m = ((0.24, -0.06, 0.25), (0.3, 0.06, 0.29))  # of the tool
    holding = tea_set.HANDLE_WIDTH_M  # the gripper's position on the handle, if there is a gripper
    dropping = tea_set.HANDLE_WIDTH_M + GRIP_SLACK_M  # and that beyond which it lets go

    def _build(self, root: Element, slices: int) -> None:
        tea_set.add_cup(root, slices)
        tea_set.add_teapot(root, slices)
        tea_set.add_infuser(root, self.kinematics.tool)

    def _arrange(self, rng: np.random.Generator) -> None:
        self._judge = ImmersionJudge(self.timeout_s, self.hold_bounds_s())
        self._stand("cup", rng.uniform(*self.cup_area_m), rng.uniform(0, 2 * np.pi))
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

        self._start_arm(rng, self.start_box_m, self.holding)
        tool = self.data.site(wrist.TOOL_SITE)
        ball = tool.xpos + tea_set.STEM_M * tool.xmat.reshape(3, 3)[:, 2]
        link = self.data.body(self.kinematics.tool.link)
        turn = np.zeros(4)
        mujoco.mju_mulQuat(turn, link.xquat, wrist.tool_quaternion(self.kinematics.tool))
        self.data.joint("infuser").qpos = [*ball, *turn]
        # Views into the simulation's own arrays, because `_watch` runs at every step.
        self.ball = self.data.body("infuser").xpos
        self.cup = self.data.body("cup").xpos

    def loosened(self) -> float:
        """0 while the handle is held, 1 as it drops. With no gripper, it is fixed to the tool."""
        if not self.arm.grippers:
            return 0.0
        opened = self.joint_positions()[self.arm.dof] - self.holding
        return float(opened / (self.dropping - self.holding))

    def _watch(self) -> None:
        if self.loosened() > 1:
            self.data.eq_active[self.model.equality("grip").id] = False
            self._judge.fail("the gripper dropped the infuser")
        x, y, height = (self.ball - self.cup).tolist()
        self._judge.observe(self.time_s, float(np.hypot(x, y)), height)

    def corrector(self) -> TeaCorrector:
        return TeaCorrector(self)

    def demonstrate(
        self, script: Script, demonstrator: Demonstrator, rng: np.random.Generator
    ) -> None:
        above = np.append(self.cup[:2], HOVER_M + tea_set.STEM_M)
        inside = np.append(self.cup[:2], STEEP_M + tea_set.STEM_M)
        script.wait(rng.uniform(*demonstrator.lead_in_s))
        script.move(self.pose_at(above), _APPROACH_S, demonstrator.pause_s(rng))
        script.wait(demonstrator.pause_s(rng))
        with script.timed():
            script.move_straight(inside, DIP_S)
            script.wait(self.holds_s[0] + demonstrator.hold_error_s(rng) - 2 * WET_S)
            script.move_straight(above, DIP_S)
