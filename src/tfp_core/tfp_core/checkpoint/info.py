"""Everything in a checkpoint but the weights."""

from __future__ import annotations

from typing import Literal

from pydantic import NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from tfp_core.config import Section, TaskConfig
from tfp_core.config.goals import Goal, Ranges, check_goal
from tfp_core.errors import TfpError, printable

CHECKPOINT_FORMAT = 1

Origin = Literal["simulated", "real", "mixed", "unknown"]


def _words(text: str) -> list[str]:
    return text.casefold().strip().rstrip(".").split()


class Statistics(Section):
    """Per-joint normalisation, from the training episodes alone."""

    state_mean: tuple[float, ...]
    state_scale: tuple[PositiveFloat, ...]
    action_mean: tuple[float, ...]
    action_scale: tuple[PositiveFloat, ...]


class CheckpointInfo(Section):
    """The content of checkpoint.json."""

    format: Literal[1] = 1
    config: TaskConfig
    statistics: Statistics
    cadence_s: tuple[PositiveFloat, PositiveFloat]  # the shortest and longest Δ in training
    origin: Origin
    trained_on: tuple[str, ...] = ()  # fingerprints of episodes
    held_out: tuple[str, ...] = ()
    command: str = ""
    step: NonNegativeInt | None = None  # of these weights
    validation_loss: float | None = None  # at that step
    # With `model.lockstep`: the width and height of the takes' pictures before resizing.
    recorded_size: tuple[PositiveInt, PositiveInt] | None = None
    trained_goals: dict[str, tuple[float, float]] = {}  # noqa: RUF012 (what the takes covered)

    @property
    def goal_ranges(self) -> Ranges:
        """The values that each goal may be given."""
        return {name: self.trained_goals.get(name, r) for name, r in self.config.goals.items()}

    def check_goal(self, goal: Goal, whole: bool = True) -> None:
        """Refuse what the policy was not trained for."""
        check_goal(goal, self.goal_ranges, f"the policy's training for '{self.config.name}'", whole)

    def shared_goals(self, task: TaskConfig, given: Goal) -> Ranges:
        """The values that both the policy and `task` allow, among which `given` must be."""
        ours = self.goal_ranges
        if ours.keys() != task.goals.keys():
            raise TfpError(
                f"The checkpoint takes the goals {list(ours)}, but task '{task.name}' has "
                f"{list(task.goals)}. Give the config that it was trained with as the task."
            )
        check_goal(given, task.goals, f"the task '{task.name}'")
        self.check_goal(given, whole=False)
        shared = {}
        for name, (lowest, highest) in task.goals.items():
            shared[name] = max(lowest, ours[name][0]), min(highest, ours[name][1])
            if shared[name][0] > shared[name][1]:
                self.check_goal({name: lowest}, whole=False)
        return shared

    def instruction_warning(self, instruction: str) -> str:
        """Why these words will have no effect, or "" if they do or are the task's own."""
        config = self.config
        backbone = config.model.backbone
        if backbone.reads_instructions or _words(instruction) in ([], _words(config.instruction)):
            return ""
        remedy = (
            f"Ask through its goals: {', '.join(config.goals)}."
            if config.goals
            else "For a number that varies, train with `goals` in the task's config."
        )
        return printable(
            f"The instruction '{instruction}' has no effect, because the backbone "
            f"'{backbone.kind}' reads no language. {remedy}"
        )

    @model_validator(mode="after")
    def _statistics_cover_the_joints(self) -> CheckpointInfo:
        joints = len(self.config.robot.joints)
        for name, values in self.statistics.model_dump().items():
            if len(values) != joints:
                raise ValueError(f"statistics.{name} has {len(values)} values for {joints} joints")
        return self
