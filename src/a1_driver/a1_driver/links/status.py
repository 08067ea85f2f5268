"""The vendor's motor status bit masks, in words."""

from __future__ import annotations

from collections.abc import Sequence

from tfp_sim.a1 import JOINT_NAMES

_BITS = (
    "disabled",
    "enabled",
    "motor disconnected",
    "position jump",
    "sustained high current",
    "excessive torque",
    "command timeout",
    "position limit",
    "speed limit",
    "torque limit",
    "overvoltage",
    "undervoltage",
    "overcurrent",
    "MOSFET too hot",
    "winding too hot",
    "communication lost",
    "overload",
    "serial device missing",
    "serial device silent",
    "serial read or write fault",
    "feedback overrun",
)


def describe(code: int) -> str:
    """The set bits of one motor's code."""
    bits = [bit for bit in range(code.bit_length()) if code >> bit & 1]
    return ", ".join(_BITS[bit] if bit < len(_BITS) else f"unknown bit {bit}" for bit in bits)


def motor_faults(codes: Sequence[int], ignored: Sequence[int]) -> str:
    """Each motor with a bit set outside its mask, or nothing."""
    return "; ".join(
        f"{name} reports {describe(code & ~mask)} (code {code})"
        for name, code, mask in zip(JOINT_NAMES, codes, ignored, strict=False)
        if code & ~mask
    )
