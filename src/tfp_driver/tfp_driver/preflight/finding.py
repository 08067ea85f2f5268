"""The result of one check."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Finding:
    """What was seen of `subject`, and for a warning or a failure what to do about it."""

    level: Literal["ok", "warning", "failure"]
    subject: str
    detail: str
    remedy: str = ""

    @classmethod
    def of_error(cls, subject: str, error: Exception) -> Finding:
        """The failure for an error that gives its cause in one sentence, and then the remedy."""
        detail, _, remedy = str(error).partition(". ")
        return cls("failure", subject, detail, remedy)
