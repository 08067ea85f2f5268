"""The error that means "your input is wrong", as opposed to "this program is wrong"."""

from __future__ import annotations

import difflib
import importlib
import re
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType

# All of C0 and C1 but tab and newline, and the marks that reverse the direction of what follows.
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


class TfpError(Exception):
    """Bad input. The message names the file or topic, the cause and the remedy.

    Commands and nodes print it without a traceback and exit with status 2.
    """


class WriteError(TfpError, OSError):
    """A file cannot be written. Callers that catch `OSError` catch this too."""

    def __init__(self, path: Path, cause: OSError) -> None:
        super().__init__(cause.errno, cause.strerror or str(cause), str(path))

    def __str__(self) -> str:
        return f"{self.filename}: cannot be written: {self.strerror}. Check the disk and folder."


def printable(text: str) -> str:
    """`text` with the control characters that a terminal would obey written out, as in \\x1b."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)


def suggest(word: str, choices: Iterable[str]) -> str:
    """Return a sentence that offers the nearest of `choices`, or else lists them all."""
    options = sorted(choices)
    nearest = difflib.get_close_matches(word, options, n=1, cutoff=0.7)
    if nearest:
        return f"Did you mean '{nearest[0]}'?"
    return f"Choose from: {', '.join(options)}." if options else "There are none to choose from."


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which extra provides it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise TfpError(
            f"Cannot import {module} ({error}). "
            f"Install the '{extra}' extra from the checkout: pip install '.[{extra}]'"
        ) from error
