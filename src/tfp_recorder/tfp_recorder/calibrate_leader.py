"""Measure a Feetech leader arm's joint directions and gripper travel, for teleoperation."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, NamedTuple

import typer

from tfp_core.errors import TfpError, suggest
from tfp_core.paths import expand_home
from tfp_recorder.parameters import DEFAULT_CALIBRATION
from tfp_recorder.teleop.calibration import (
    MIN_TRAVEL_COUNTS,
    LeaderCalibration,
    counts_between,
    save_calibration,
)
from tfp_recorder.teleop.feetech import ServoBus


class Procedure(NamedTuple):
    """How to measure one kind of leader."""

    ids: str  # as the servos are usually numbered
    start: str  # how to stand the leader at the arm's zero pose
    moves: tuple[tuple[str, int], ...]  # each with 1 if that is the joint's positive direction
    task: str  # a simulated task on which to try it


PROCEDURES = {
    "a1": Procedure(
        ids="0,1,2,3,4,5,6",
        start="fold the leader, with the gripper pointing forward",
        moves=(
            ("Turn the base to the left (anticlockwise from above)", 1),
            ("Raise the upper arm at the shoulder", 1),
            ("Raise the forearm at the elbow", -1),
            ("Roll the forearm clockwise, seen from behind", 1),
            ("Swing the gripper to the left at the wrist", 1),
            ("Roll the gripper clockwise, seen from behind", 1),
        ),
        task="tea_steeping",
    ),
    "so101": Procedure(
        ids="1,2,3,4,5,6",
        start="stand the upper arm upright, with the forearm and the gripper pointing forward",
        moves=(
            ("Turn the base to the left (anticlockwise from above)", -1),
            ("Lean the upper arm forward at the shoulder", 1),
            ("Raise the forearm at the elbow", -1),
            ("Raise the gripper at the wrist", -1),
            ("Roll the gripper clockwise, seen from behind", -1),
        ),
        task="tea_steeping_so101",
    ),
}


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


def calibrate(
    bus: ServoBus, port: str, procedure: Procedure, wait: Callable[[str], None] = _wait
) -> LeaderCalibration:
    signs = []
    for index, (move, direction) in enumerate(procedure.moves):
        first = f"Joint {index + 1}: {procedure.start}"
        before, after = _measure(bus, index, first, f"  {move} by about 45 degrees", wait)
        signs.append(direction if counts_between(before, after) > 0 else -direction)
    closed, opened = _measure(bus, len(signs), "Gripper: close it", "  Open it fully", wait)
    return LeaderCalibration.model_validate(
        {
            "port": port,
            "ids": bus.ids,
            "signs": signs,
            "gripper_closed_counts": closed,
            "gripper_open_counts": opened,
        }
    )


def _parse_ids(text: str, procedure: Procedure) -> list[int]:
    servos = len(procedure.moves) + 1
    with contextlib.suppress(ValueError):
        ids = [int(part) for part in text.split(",")]
        if len(set(ids)) == len(ids) == servos and all(0 <= servo <= 252 for servo in ids):
            return ids
    raise TfpError(
        f"--ids {text}: give {servos} different IDs from 0 to 252, such as {procedure.ids}, "
        "or another --arm."
    )


def command(
    port: Annotated[str, typer.Argument(help="The leader's port, best from /dev/serial/by-id/.")],
    out: Annotated[Path, typer.Option(help="The file to write.")] = Path(DEFAULT_CALIBRATION),
    ids: Annotated[
        str, typer.Option(help="Servo IDs from base to gripper. Default: 0 to 6; so101: 1 to 6.")
    ] = "",
    force: Annotated[bool, typer.Option(help="Replace an earlier calibration.")] = False,
    arm: Annotated[str, typer.Option(help="The arm that it leads: a1 or so101.")] = "a1",
) -> None:
    """Measure a Feetech leader arm's joint directions and gripper travel. No robot moves."""
    if arm not in PROCEDURES:
        raise TfpError(f"--arm {arm}: no leader is known for it. {suggest(arm, PROCEDURES)}")
    procedure = PROCEDURES[arm]
    out = expand_home(out)
    if out.exists() and not force:
        raise TfpError(f"{out}: already exists. Pass --force to replace it, or another --out.")
    with contextlib.closing(ServoBus(port, _parse_ids(ids or procedure.ids, procedure))) as bus:
        out.parent.mkdir(parents=True, exist_ok=True)
        calibration = calibrate(bus, port, procedure)
    save_calibration(calibration, out)
    trial = f"tfp run record task:={procedure.task} teleop:=leader"
    if out != expand_home(DEFAULT_CALIBRATION):
        trial += f" leader_calibration:={out}"
    print(f"Wrote {out}. Try it on the simulated arm: {trial}")
