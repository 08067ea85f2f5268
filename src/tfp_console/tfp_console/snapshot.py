"""What a view draws. A snapshot never changes, so any thread may read it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from tfp_console.countdown import HoldProgress
from tfp_console.pictures import Earlier
from tfp_console.readings import Plan, Query, SceneVerdict
from tfp_console.session import Notice
from tfp_console.tally import Progress
from tfp_core.config import CameraConfig, TaskConfig
from tfp_core.config.goals import Goal, format_goal
from tfp_ros.stream_report import StreamReport
from tfp_ros.trial_status import TrialStatus

Mode = Literal["record", "trials", "robot"]


@dataclass(frozen=True)
class NoTask:
    """Stands in for the task's config when a robot runs without one."""

    cameras: tuple[CameraConfig, ...]
    name: str = "robot"
    instruction: str = ""
    holds_s: tuple[float, ...] = ()
    hold_tolerance_s: float = 0.0
    hold_goals: tuple[str, ...] = ()

    def holds_for(self, goal: Goal) -> tuple[float, ...]:
        return self.holds_s


@dataclass(frozen=True)
class Snapshot:
    """`recorder` and `teleop` are those nodes' status values; empty while they are silent."""

    config: TaskConfig | NoTask
    mode: Mode = "record"
    simulated: bool = False
    address: str = ""  # of the page, if there is one
    has_home: bool = True
    joint_units: Mapping[str, str] = field(default_factory=dict)
    progress: Progress = field(default_factory=Progress)
    takes_wanted: int = 1
    recorder: Mapping[str, str] = field(default_factory=dict)
    streams: Sequence[StreamReport] = ()
    teleop: Mapping[str, str] = field(default_factory=dict)
    arm_state: str = ""
    arm_reason: str = ""
    arm_obstacle: str = ""
    control: str = ""  # "policy" or "operator" during an episode
    scene: SceneVerdict | None = None
    hold: HoldProgress | None = None
    question: str = ""
    waiting_for: str = ""
    notices: Sequence[Notice] = ()
    trials: TrialStatus | None = None
    query: Query | None = None
    plan: Plan | None = None
    view: str = "none"
    frames: Mapping[str, bytes] = field(default_factory=dict)
    sharp_frames: Mapping[str, bytes] = field(default_factory=dict)  # the simulator's, by camera
    cameras: Mapping[str, StreamReport] = field(default_factory=dict)  # as the console gets them
    earlier: Earlier | None = None
    goal: Goal = field(default_factory=dict)  # of the present take or trial, or else the next

    @property
    def asked(self) -> str:
        """The goal as a sentence to put before others, or ""."""
        return f"Goal: {format_goal(self.goal)}. " if self.goal else ""

    @property
    def recording(self) -> bool:
        return self.recorder.get("state") == "recording"

    @property
    def alarming(self) -> bool:
        """Whether a hold is over or the take is spoiled, which the operator should also hear."""
        spoiled = self.recorder.get("take") and any(report.warnings for report in self.streams)
        return bool(spoiled or (self.hold and self.hold.due))
