"""What a take says about itself. It travels inside the MCAP file, as JSON in a metadata record."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from itertools import chain, pairwise, repeat
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, model_validator

from tfp_core.config import TaskConfig, validate
from tfp_core.config.goals import Goal
from tfp_core.config.task import CommandsConfig
from tfp_core.errors import TfpError, suggest

TAKE_FORMAT = 1
TAKE_RECORD = "tfp_take"
NOT_CLOSED = "the recording was never closed"

Origin = Literal["simulated", "real", "unknown"]
Source = Literal["scripted", "teleop", "policy", "imported"]
Outcome = Literal["success", "failure", "unknown"]
Kind = Literal["demonstration", "rollout", "correction"]

_LATEST_NS = 2**63 - 1


class Stored(BaseModel):
    """A stored record. Unknown keys are ignored, so later releases can add some within a format."""

    model_config = ConfigDict(frozen=True, extra="ignore", allow_inf_nan=False)


class TakeEvent(Stored):
    """Something that happened, on the clock of the messages' stamps."""

    name: str
    stamp_ns: int = Field(ge=0, lt=2**63)


class Takeover(Stored):
    """A time in which an operator had the arm of a running policy, on the clock of the stamps."""

    start_ns: int = Field(ge=0, le=_LATEST_NS)
    end_ns: int | None = Field(None, ge=0, le=_LATEST_NS)  # None if it was never handed back

    @property
    def span_ns(self) -> tuple[int, int]:
        return self.start_ns, _LATEST_NS if self.end_ns is None else self.end_ns


def note_control(takeovers: list[Takeover], taken_over: bool, stamp_ns: int) -> bool:
    """Keep `takeovers` up with who has the arm at a stamp. Returns whether that has changed."""
    last = takeovers[-1] if takeovers else Takeover(start_ns=0, end_ns=0)
    if taken_over == (last.end_ns is None):
        return False
    stamp_ns = max(stamp_ns, last.end_ns or last.start_ns)  # a real clock may be set back
    if taken_over:
        takeovers.append(Takeover(start_ns=stamp_ns))
    else:
        takeovers[-1] = Takeover(start_ns=last.start_ns, end_ns=stamp_ns)
    return True


class ControlSpan(NamedTuple):
    who: Literal["policy", "operator"]
    start_ns: int
    end_ns: int


class TopicRoles(Stored):
    """Which topic played which part, so that a take survives a renamed topic in the config."""

    cameras: dict[str, str] = {}  # camera name to topic, the reference camera first
    states: tuple[str, ...] = ()
    actions: tuple[str, ...] = ()  # none if the task learns from future states
    compressed_live: tuple[str, ...] = ()  # cameras that it was not the recorder that compressed


def hold_goals(config: TaskConfig) -> tuple[str, ...]:
    """For each of the task's holds, the goal that sets it, or ""."""
    return tuple(hold if isinstance(hold, str) else "" for hold in config.holds_s)


def holds_under(goal: Goal, holds_s: Sequence[float], names: Sequence[str]) -> tuple[float, ...]:
    """`holds_s`, with the goal's value for each hold that `names`, from `hold_goals`, gives one."""
    pairs = zip(holds_s, chain(names, repeat("")), strict=False)
    return tuple(goal.get(name, hold_s) for hold_s, name in pairs)


class TakeInfo(Stored):
    """Task, outcome and provenance of one take."""

    format: Literal[1] = 1
    task: str
    instruction: str = ""
    origin: Origin = "unknown"
    source: Source
    outcome: Outcome = "unknown"
    roles: TopicRoles = TopicRoles()
    joints: tuple[str, ...] = ()
    commands: dict[str, Any] = {}  # what the task's `robot.commands` sets
    holds_s: tuple[float, ...] = ()  # what the task asks for
    hold_tolerance_s: float = 0.5
    seed: int | None = None
    episode_id: str = ""
    events: tuple[TakeEvent, ...] = ()  # an operator's markers are named "marker"
    quantities_s: dict[str, float | None] = {}  # what a simulator measured, such as "immersion"
    lost: dict[str, int] = {}  # messages by topic that the recorder knows it missed
    time_source: Literal["stamps", "frame_index"] = "stamps"
    interrupted: str = ""  # why the recording stopped early; such a take is incomplete
    notes: tuple[str, ...] = ()
    reason: str = ""  # the cause of the outcome, if a simulator gave one
    checkpoint: str = ""  # the policy that ran
    # A correction's source is "policy", so a release that ignores these does not train on it.
    takeovers: tuple[Takeover, ...] = ()
    goal: dict[str, float] = {}  # what this take was asked for, if its task has goals
    hold_goals: tuple[str, ...] = ()  # for each of `holds_s`, the goal that sets it, or ""
    goal_ranges: dict[str, tuple[float, float]] = {}  # as the task declared them

    @model_validator(mode="after")
    def _takeovers_are_in_order(self) -> TakeInfo:
        stamps_ns = (stamp for takeover in self.takeovers for stamp in takeover.span_ns)
        if any(later < earlier for earlier, later in pairwise(stamps_ns)):
            raise ValueError("takeovers must be in order, and must not overlap")
        return self

    @classmethod
    def for_task(cls, config: TaskConfig, *, origin: str, source: str, **more: Any) -> TakeInfo:
        """Describe a take of `config`'s task. `more` sets any other field."""
        robot = config.robot
        roles = TopicRoles(
            cameras={camera.name: camera.topic for camera in config.cameras},
            states=robot.state_topics,
            actions=robot.action_topics if robot.action_source == "commands" else (),
            compressed_live=tuple(camera.name for camera in config.cameras if camera.compressed),
        )
        take = cls(
            task=config.name,
            instruction=config.instruction,
            source="imported",
            roles=roles,
            joints=robot.joints,
            commands=config.command_rules.model_dump(mode="json", exclude_defaults=True),
            holds_s=config.holds_for(),
            hold_tolerance_s=config.hold_tolerance_s,
            hold_goals=hold_goals(config) if config.hold_goals else (),
            goal_ranges=config.goals,
        )
        return take.updated(origin=origin, source=source, **more)

    @property
    def kind(self) -> Kind:
        """A correction is a rollout in which an operator took over. Its outcome includes that."""
        if self.takeovers:
            return "correction"
        return "rollout" if self.source == "policy" else "demonstration"

    def control_spans(self, first_ns: int, last_ns: int) -> list[ControlSpan]:
        """Who had the arm between two stamps, in order. A script counts as an operator."""
        if self.kind == "demonstration":
            return [ControlSpan("operator", first_ns, last_ns)]
        changes_ns = [stamp for takeover in self.takeovers for stamp in takeover.span_ns]
        edges_ns = [first_ns, *(min(max(at, first_ns), last_ns) for at in changes_ns), last_ns]
        return [
            ControlSpan("operator" if index % 2 else "policy", start_ns, end_ns)
            for index, (start_ns, end_ns) in enumerate(pairwise(edges_ns))
            if end_ns > start_ns
        ]

    @property
    def command_rules(self) -> CommandsConfig:
        known = {k: v for k, v in self.commands.items() if k in CommandsConfig.model_fields}
        return validate(CommandsConfig, known, f"Take of '{self.task}', its commands")

    def updated(self, **changes: Any) -> TakeInfo:
        """A checked copy. `events` may also be a mapping of name to stamp, `notes` one string."""
        fields = type(self).model_fields
        for key in changes:
            if key not in fields:
                raise TypeError(f"A take has no field '{key}'. {suggest(key, fields)}")
        if isinstance(changes.get("events"), Mapping):
            pairs = sorted(changes["events"].items(), key=lambda pair: pair[1])
            changes["events"] = [{"name": name, "stamp_ns": stamp} for name, stamp in pairs]
        if isinstance(changes.get("notes"), str):
            changes["notes"] = (changes["notes"],) if changes["notes"] else ()
        if "quantities_s" in changes:  # SimOutcome says NaN for "not measured"; JSON cannot
            measured = changes["quantities_s"].items()
            changes["quantities_s"] = {k: v if v == v else None for k, v in measured}
        take = validate(TakeInfo, {**self.model_dump(), **changes}, f"Take of '{self.task}'")
        return take.with_goal({})

    def with_goal(self, goal: Goal) -> TakeInfo:
        """With these values in place of its own, and with the holds that they ask for."""
        values = {**self.goal, **goal}
        holds_s = holds_under(values, self.holds_s, self.hold_goals)
        return self.model_copy(update={"goal": values, "holds_s": holds_s})

    def timing_settings(self) -> dict[str, Any]:
        """`holds_s`, and `goals` if it has any, as its task's config had them."""
        pairs = zip(self.holds_s, chain(self.hold_goals, repeat("")), strict=False)
        goals = {name: list(bounds) for name, bounds in self.goal_ranges.items()}
        holds_s = [name or hold_s for hold_s, name in pairs]
        return {"goals": goals, "holds_s": holds_s} if goals else {"holds_s": holds_s}


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    data: dict[str, Any] = {}
    for key, value in pairs:
        if key in data and data[key] != value:
            raise ValueError(f"the key '{key}' has two values")
        data[key] = value
    return data


def parse_stored(text: str | bytes, newest_format: int, source: str) -> dict[str, Any]:
    """Parse a stored JSON object, refusing one that a later release wrote."""
    try:
        data = json.loads(text, object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        raise TfpError(f"{source}: is not valid JSON ({error}).") from error
    if not isinstance(data, dict):
        raise TfpError(f"{source}: is not a JSON object.")
    version = data.get("format")
    if isinstance(version, int) and version > newest_format:
        raise TfpError(f"{source}: has format {version}, which needs a newer release of TFP.")
    return data
