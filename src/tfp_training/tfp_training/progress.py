"""Progress with time left, on standard error: a bar on a terminal, plain lines in a log."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

_LOG_PERIOD_S = 30.0


@contextmanager
def progress(label: str, total: int, show: bool = True) -> Iterator[Callable[[int, str], None]]:
    """Yield a function that takes the count done so far and a note."""
    console = Console(stderr=True, quiet=not show)
    columns = (
        TextColumn(label),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(elapsed_when_finished=True),
        TextColumn("{task.description}"),
    )
    with Progress(*columns, console=console, disable=not console.is_terminal) as bar:
        task = bar.add_task("", total=total)
        last: tuple[float, int] | None = None

        def update(done: int, note: str) -> None:
            nonlocal last
            bar.update(task, completed=done, description=note)
            now = time.monotonic()
            then, before = last = last or (now, done)
            if not console.is_terminal and done > before and now - then >= _LOG_PERIOD_S:
                left = timedelta(seconds=round((total - done) * (now - then) / (done - before)))
                console.print(f"{label} {done}/{total}, {left} left. {note}", highlight=False)
                last = (now, done)

        yield update
