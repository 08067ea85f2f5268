"""Command-line parameters that mean the same in every verb that runs a checkpoint."""

from typing import Annotated

import typer

CheckpointName = Annotated[str, typer.Argument(help="A folder, or a shipped checkpoint's name.")]
ClockScale = Annotated[
    float, typer.Option("--clock-scale", help="Multiply the memory's intervals.")
]
FixedDt = Annotated[
    float | None,
    typer.Option("--fixed-dt", help="Give the memory this interval, in s, at every query."),
]
ClearMemory = Annotated[
    bool, typer.Option("--clear-memory", help="Zero the memory before every query.")
]
Device = Annotated[str, typer.Option("--device", help="cpu, or a GPU such as cuda.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
GoalTexts = Annotated[
    list[str] | None,
    typer.Option(
        "--goal",
        help="A goal's value, as in hold_s=7.5. Repeatable. Default: drawn for each scene.",
    ),
]
