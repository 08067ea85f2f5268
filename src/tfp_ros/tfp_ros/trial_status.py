"""What the episode manager tells the console, as JSON, and where it takes the console's keys."""

from __future__ import annotations

from typing import Literal

from pydantic import BaseModel

TRIAL_STATUS = "trials/status"
TRIAL_KEYS = "trials/keys"

Phase = Literal["preparing", "ready", "running", "verdict", "finished"]


class Score(BaseModel, frozen=True):
    """One checkpoint's count so far, and the 95% interval of its success rate."""

    checkpoint: str
    successes: int
    trials: int
    interval: tuple[float, float]


class TrialStatus(BaseModel, frozen=True):
    """`choices` names the keys that answer `prompt`. `said` is the end of what was printed."""

    phase: Phase = "preparing"
    title: str = ""
    prompt: str = ""
    choices: dict[str, str] = {}
    goal: dict[str, float] = {}  # of the present trial, if the task has goals
    done: int = 0
    total: int = 0
    scores: tuple[Score, ...] = ()
    said: tuple[tuple[int, str, str], ...] = ()  # a number that counts up, a level and the text
