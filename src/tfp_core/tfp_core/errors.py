"""The error that means "your input is wrong", as opposed to "this program is wrong"."""

from __future__ import annotations

import difflib
import importlib
from collections.abc import Iterable
from types import ModuleType


class TfpError(Exception):
    """Bad input. The message names the file or topic, the cause and the remedy.

    Commands and nodes print it without a traceback and exit with status 2.
    """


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
