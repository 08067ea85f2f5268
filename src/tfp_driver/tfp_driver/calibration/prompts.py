"""Questions to the person at the robot."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar

import typer

from tfp_core.config.ranges import Within
from tfp_core.errors import TfpError, printable

T = TypeVar("T")


def choose(question: str, choices: Sequence[str], default: str | None = None) -> str:
    while (answer := typer.prompt(f"{question} ({', '.join(choices)})", default)) not in choices:
        typer.echo(f"Type one of: {', '.join(choices)}.")
    return str(answer)


def enter(instruction: str) -> str:
    return str(typer.prompt(instruction, "", show_default=False, prompt_suffix=" "))


def number(question: str, default: float, plausible: Within) -> float:
    while True:
        try:
            return plausible.check(typer.prompt(question, round(default, 2), type=float))
        except ValueError as error:
            typer.echo(f"It {error}.")


def clear_to_move(motion: str) -> None:
    """Only a typed yes starts a motion, so an Enter too many never does."""
    typer.confirm(f"THE ARM WILL MOVE: {motion} Ctrl-C stops. Is everyone clear?", abort=True)


def until_mended(check: Callable[[], T]) -> T:
    """Show what is wrong, and try again when the operator has seen to it."""
    while True:
        try:
            return check()
        except TfpError as error:
            typer.secho(printable(str(error)), fg="red")
            enter("Press Enter to try again, or Ctrl-C to leave.")
