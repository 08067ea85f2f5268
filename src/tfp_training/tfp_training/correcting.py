"""A scene's scripted corrector at the controls of a simulated trial."""

from __future__ import annotations

from collections import deque

import numpy as np
from numpy.typing import NDArray

from tfp_core.arm import ArmFollower
from tfp_core.errors import TfpError
from tfp_sim.scenes import Scene
from tfp_sim.script import Script


class ScriptedOperator:
    """Takes the follower from the policy when the corrector says so, as teleoperation would."""

    def __init__(self, scene: Scene) -> None:
        """`scene` has just been reset."""
        corrector = scene.corrector()
        if corrector is None:
            raise TfpError(
                f"The scene {type(scene).__name__} has no scripted corrector. Give it a "
                "`corrector` method, or correct by hand: tfp run TASK teleop:=keyboard"
            )
        self.in_control = False
        self.reasons: list[str] = []  # one for each take-over
        self._corrector = corrector
        self._scene = scene
        self._commands: deque[NDArray[np.float64]] = deque()

    def step(self, follower: ArmFollower) -> None:
        """Take over, drive or hand back. Call before each of the follower's steps."""
        scene = self._scene
        if self.in_control and not self._commands:
            self.in_control = False
            follower.brake()
            return
        if not self.in_control and (reason := self._corrector.strayed()):
            script = Script(follower.stopping_position, scene.kinematics)
            self._corrector.correct(script)
            self._commands.extend(script.commands)
            self.reasons.append(f"taken over at {scene.time_s:.2f} s: {reason}")
            self.in_control = True
        if self.in_control:
            follower.track(scene.arm.joint_names, scene.arm.limits.clip(self._commands.popleft()))
