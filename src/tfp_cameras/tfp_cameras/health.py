"""A camera's recent condition, in words."""

from __future__ import annotations

from collections import Counter

MIN_RATE_FRACTION = 0.8

_WARNINGS = {
    "wrong_capture_time": "Its capture times are wrong, so stamps are estimated from arrival.",
    "no_capture_time": "It gives no capture times, so stamps are estimated from arrival.",
    "clock_steps": "The host's clock was set back.",
    "stale": "Frames waited too long and were dropped; the computer is overloaded.",
    "repeated": "It repeats frames, which are dropped.",
}
COUNTS = ("published", "captured", *_WARNINGS, "out_of_order", "reconnections")


def warnings(recent: Counter[str], rate_hz: float, nominal_hz: float) -> list[str]:
    """What was amiss in a period with these counts and this true rate."""
    found = [text for key, text in _WARNINGS.items() if recent[key]]
    if rate_hz < MIN_RATE_FRACTION * nominal_hz:
        found.append(
            f"It runs at {rate_hz:.0f} Hz, not {nominal_hz:g}. Add light, lock `exposure_s`, or "
            "give it a USB port of its own."
        )
    return found
