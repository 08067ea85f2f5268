"""The `tfp` command. Each verb is imported only when it runs, so none pays for another's torch."""

from __future__ import annotations

import ast
import errno
import importlib
import importlib.util
import logging
import pkgutil
import sys
from collections.abc import Sequence
from importlib.metadata import entry_points
from pathlib import Path

import typer

from tfp_core import __version__
from tfp_core.errors import TfpError, printable, suggest
from tfp_training import commands

ENTRY_POINT_GROUP = "tfp.commands"
_ROS_VERBS = ("run", "doctor", "calibrate", "calibrate-leader", "urdf", "draft-rig", "mock-arm")
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class _PrintableFormatter(logging.Formatter):
    """Warnings quote takes and files, whose text must not command the terminal."""

    def format(self, record: logging.LogRecord) -> str:
        return printable(super().format(record))


def _verbs() -> dict[str, str]:
    """Verb to module. The module has a docstring and a typer-annotated function `command`."""
    verbs = {
        module.name.rstrip("_").replace("_", "-"): f"{commands.__name__}.{module.name}"
        for module in pkgutil.iter_modules(commands.__path__)
    }
    verbs.update({point.name: point.module for point in entry_points(group=ENTRY_POINT_GROUP)})
    return verbs


def _summary(module: str) -> str:
    spec = importlib.util.find_spec(module)
    if spec is None or spec.origin is None:
        return ""
    docstring = ast.get_docstring(ast.parse(Path(spec.origin).read_bytes())) or ""
    return docstring.partition("\n")[0]


def _usage(verbs: dict[str, str]) -> str:
    rows = "\n".join(f"  {verb:<17} {_summary(verbs[verb])}" for verb in sorted(verbs))
    return f"Usage: tfp VERB [ARGS]...\n\n{rows}\n\n`tfp VERB --help` lists a verb's options."


def _run(verb: str, arguments: Sequence[str], verbs: dict[str, str]) -> None:
    if verb not in verbs:
        if verb in _ROS_VERBS:
            raise TfpError(
                f"`tfp {verb}` needs the ROS workspace. In the checkout, run: "
                "make setup && source activate.sh"
            )
        raise TfpError(f"There is no verb '{verb}'. {suggest(verb, verbs)}")
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.command()(importlib.import_module(verbs[verb]).command)
    app(args=list(arguments), prog_name=f"tfp {verb}")


def main(argv: Sequence[str] | None = None) -> int:
    """Run one verb and return its exit status: 2 for bad input."""
    verb, *arguments = (sys.argv[1:] if argv is None else argv) or ["--help"]
    if verb == "--version":
        print(__version__)
        return 0
    if verb in ("-h", "--help"):
        print(_usage(_verbs()))
        return 0
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_PrintableFormatter("%(levelname)s: %(message)s"))
    logging.basicConfig(handlers=[handler])
    try:
        _run(verb, arguments, _verbs())
    except TfpError as error:
        print(printable(f"Error: {error}"), file=sys.stderr)
        return 2
    except OSError as error:
        if error.filename is None and error.errno not in _NO_ROOM:
            raise
        where = error.filename or "A file cannot be written"
        print(printable(f"Error: {where}: {error.strerror}."), file=sys.stderr)
        return 2
    except SystemExit as stop:
        return stop.code if isinstance(stop.code, int) else int(stop.code is not None)
    return 0
