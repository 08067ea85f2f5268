"""Measure a Feetech leader arm's joint directions and gripper travel, for teleoperation."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from tfp_core.errors import TfpError
from tfp_core.paths import expand_home
from tfp_recorder.parameters import DEFAULT_CALIBRATION
from tfp_recorder.teleop.calibration import (
    MIN_TRAVEL_COUNTS,
    LeaderCalibration,
    counts_between,
    save_calibration,
)
from tfp_recorder.teleop.feetech import ServoBus

# From the A1's folded pose, and whether that move is the A1 joint's positive direction.
MOVES = (
    ("Turn the base to the left (anticlockwise from above)", 1),
    ("Raise the upper arm at the shoulder", 1),
    ("Raise the forearm at the elbow", -1),
    ("Roll the forearm clockwise, seen from behind", 1),
    ("Swing the gripper to the left at the wrist", 1),
    ("Roll the gripper clockwise, seen from behind", 1),
)
_SERVOS = len(MOVES) + 1


def _wait(instruction: str) -> None:
    try:
        input(f"{instruction}, then press Enter. ")
    except EOFError as error:
        raise TfpError("The calibration was cut short. Run it in a terminal.") from error


def _measure(
    bus: ServoBus, index: int, first: str, second: str, wait: Callable[[str], None]
) -> tuple[int, int]:
    """One servo's counts before and after a move. Asks again until that servo has moved."""
    while True:
        wait(first)
        before = bus.read_counts()
        wait(second)
        after = bus.read_counts()
        travels = [abs(counts_between(*pair)) for pair in zip(before, after, strict=True)]
        if travels[index] >= max(MIN_TRAVEL_COUNTS, *travels):
            return before[index], after[index]
        if max(travels) < MIN_TRAVEL_COUNTS:
            print("It moved less than 15 degrees. Once more, further.")
        else:
            print(
                f"Servo {bus.ids[travels.index(max(travels))]} moved most, not servo "
                f"{bus.ids[index]}. Once more; or, if the IDs differ, start again with --ids."
            )


def calibrate(bus: ServoBus, port: str, wait: Callable[[str], None] = _wait) -> LeaderCalibration:
    signs = []
    for index, (move, direction) in enumerate(MOVES):
        first = f"Joint {index + 1}: fold the leader, with the gripper pointing forward"
        before, after = _measure(bus, index, first, f"  {move} by about 45 degrees", wait)
        signs.append(direction if counts_between(before, after) > 0 else -direction)
    closed, opened = _measure(bus, len(MOVES), "Gripper: close it", "  Open it fully", wait)
    return LeaderCalibration.model_validate(
        {
            "port": port,
            "ids": bus.ids,
            "signs": signs,
            "gripper_closed_counts": closed,
            "gripper_open_counts": opened,
        }
    )


def _parse_ids(text: str) -> list[int]:
    with contextlib.suppress(ValueError):
        ids = [int(part) for part in text.split(",")]
        if len(set(ids)) == len(ids) == _SERVOS and all(0 <= servo <= 252 for servo in ids):
            return ids
    raise TfpError(f"--ids {text}: give seven different IDs from 0 to 252, such as 1,2,3,4,5,6,7.")


def command(
    port: Annotated[str, typer.Argument(help="The leader's port, best from /dev/serial/by-id/.")],
    out: Annotated[Path, typer.Option(help="The file to write.")] = Path(DEFAULT_CALIBRATION),
    ids: Annotated[str, typer.Option(help="Servo IDs: joints 1 to 6, gripper.")] = "0,1,2,3,4,5,6",
    force: Annotated[bool, typer.Option(help="Replace an earlier calibration.")] = False,
) -> None:
    """Measure a Feetech leader arm's joint directions and gripper travel. The A1 does not move."""
    out = expand_home(out)
    if out.exists() and not force:
        raise TfpError(f"{out}: already exists. Pass --force to replace it, or another --out.")
    with contextlib.closing(ServoBus(port, _parse_ids(ids))) as bus:
        out.parent.mkdir(parents=True, exist_ok=True)
        calibration = calibrate(bus, port)
    save_calibration(calibration, out)
    print(f"Wrote {out}. Try it on the simulated arm: tfp run record teleop:=leader", end="")
    print("" if out == expand_home(DEFAULT_CALIBRATION) else f" leader_calibration:={out}")
