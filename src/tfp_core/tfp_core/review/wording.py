"""What the page says of a take or a trial."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection
from typing import TYPE_CHECKING, NamedTuple

from tfp_core.bags.asked import take_goal
from tfp_core.confidence import wilson_interval
from tfp_core.config.goals import format_goal
from tfp_core.errors import printable
from tfp_core.review.entry import Entry

if TYPE_CHECKING:
    from tfp_core.web.look import Tone


class Verdict(NamedTuple):
    word: str
    tone: Tone
    reason: str = ""


def plain(text: object) -> str:
    """Text that can be sent, and that hides nothing. A file's name need not be Unicode."""
    return printable(str(text).encode(errors="backslashreplace").decode())


def sentence(text: str) -> str:
    """With a full stop, and a capital unless it starts with a topic's or a file's name."""
    starts_with_word = text.partition(" ")[0].rstrip(",").isalpha()
    return plain(f"{text[0].upper() + text[1:] if starts_with_word else text}".rstrip(".") + ".")


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def holds(entry: Entry) -> str:
    if entry.report is None or not entry.report.holds_s:
        return ""
    seconds = ", ".join(f"{hold_s:.2f}" for hold_s in entry.report.holds_s)
    return f"held {'' if entry.report.holds.exact else 'about '}{seconds} s"


def cause(entry: Entry) -> str:
    if entry.outcome == entry.recorded_outcome:
        return entry.cause
    by = "its marks" if entry.annotations.outcome_by == "timing" else "hand"
    if entry.recorded_outcome == "unknown":
        return f"judged by {by}"
    return f"changed by {by} from {entry.recorded_outcome}: {entry.cause}".removesuffix(": ")


def _of_trial(entry: Entry) -> Verdict:
    if entry.outcome == "failure":
        return Verdict("failure", "bad", cause(entry))
    if entry.outcome == "unknown":
        return Verdict("no verdict", "warn", "choose its outcome")
    if not entry.takeovers:
        return Verdict("success", "good", cause(entry))
    if entry.report and entry.report.redo:
        return Verdict("redo", "bad", entry.report.reasons[0])
    return Verdict("corrected", "info", f"completed with {count(entry.takeovers, 'take-over')}")


def verdict(entry: Entry) -> Verdict:
    """That of `tfp inspect` for a take, and the outcome for a trial."""
    report = entry.report
    if entry.found.is_recording:
        return Verdict("recording", "info")
    if entry.is_discarded:
        return Verdict("discarded", "neutral")
    if entry.error:
        return Verdict("unreadable", "bad", entry.error)
    if entry.is_trial and not entry.refusal:
        return _of_trial(entry)
    if report is None:
        return Verdict("checking", "neutral")
    if report.redo:
        # A failure by timing comes before the hold that caused it.
        by_marks = entry.annotations.outcome_by == "timing"
        return Verdict("redo", "bad", report.reasons[-1 if by_marks else 0])
    if report.problems:
        return Verdict("check", "warn", report.problems[0])
    if report.verdict == "readable":
        return Verdict("not a take", "neutral", "it lacks cameras or joints")
    return Verdict("ok", "good", holds(entry))


def row(entry: Entry) -> dict[str, str]:
    word, tone, reason = verdict(entry)
    duration_s = entry.report.duration_s if entry.report else None
    facts = [f"{duration_s:.1f} s" if duration_s else "", reason]
    if entry.is_trial and entry.seed is not None:
        facts[0] = f"seed {entry.seed}"
    return {
        "id": entry.id,
        "name": plain(entry.found.name),
        "verdict": word,
        "tone": tone,
        "detail": plain(" · ".join(filter(None, facts))),
    }


def _is_usable(entry: Entry) -> bool:
    report = entry.report
    roles = {stream.role for stream in report.streams} if report else set()
    return bool(report and not report.redo and roles >= {"camera", "state"})


def summary(entries: Collection[Entry]) -> list[tuple[str, str]]:
    """Figures with remarks: the usable takes, and each checkpoint's score without help."""
    kept = [e for e in entries if not (e.is_discarded or e.found.is_recording)]
    takes = [e for e in kept if not e.is_trial and (e.recording or e.error)]
    judged = [entry for entry in kept if entry.is_trial and entry.outcome != "unknown"]
    successes = Counter(e.checkpoint for e in judged if e.outcome == "success" and not e.takeovers)
    lines = []
    for checkpoint, trials in Counter(entry.checkpoint for entry in judged).items():
        low, high = wilson_interval(successes[checkpoint], trials)
        score = f"{plain(checkpoint) or 'Trials'}: {successes[checkpoint]} of {trials}"
        lines.append((score, f"95% interval {low:.0%} to {high:.0%}"))
    if corrections := [entry for entry in kept if entry.recording and entry.takeovers]:
        usable = sum(map(_is_usable, corrections))
        lines.append((f"{usable} of {count(len(corrections), 'correction')} usable", ""))
    remarks = []
    if discarded := sum(entry.is_discarded for entry in entries):
        remarks.append(f"{discarded} discarded and not counted")
    if checking := sum(entry.is_checking for entry in entries):
        remarks.append(f"checking {checking} more…")
    usable_takes = f"{sum(map(_is_usable, takes))} of {count(len(takes), 'take')} usable"
    if takes or remarks:
        lines.append((usable_takes if takes else "", ", ".join(remarks)))
    return lines


def facts(entry: Entry) -> list[tuple[str, str]]:
    take = entry.take
    found: dict[str, object] = {"Checkpoint": entry.checkpoint, "Seed": entry.seed}
    if take:
        sources = {"teleop": "an operator", "scripted": "a script", "policy": "a policy"}
        driver = f", driven by {sources[take.source]}" if take.source in sources else ", imported"
        found["Task"] = take.task
        found["Instruction"] = take.instruction
        found["Goal"] = format_goal(take_goal(take, entry.annotations, None))
        found["Origin"] = f"{take.origin}{driver}"
        found["Notes"] = "; ".join(take.notes)
    found["Path"] = entry.found.path
    return [(name, plain(value)) for name, value in found.items() if value not in ("", None)]
