"""A graph as child processes, for `tfp run`."""

from __future__ import annotations

import ctypes
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from tfp_bringup.planned import Graph, find_executable, parameter_files, stop_timeout_s
from tfp_ros.process import STOP_SIGNALS
from tfp_ros.spec import NodeSpec

_TERMINAL_SIGNALS = (signal.SIGINT, signal.SIGTSTP, signal.SIGQUIT)
_PR_SET_PDEATHSIG = 1
_FIRST_EXIT_S = 3.0

Children = list[tuple[NodeSpec, subprocess.Popen[bytes]]]


def node_command(spec: NodeSpec, namespace: str, folder: Path) -> list[str]:
    """The command that starts one node, with its parameters in a file in `folder`."""
    rules = {"__node": spec.name, "__ns": namespace, **spec.remappings}
    command = [str(find_executable(spec.package, spec.executable)), "--ros-args"]
    command += [word for old, new in rules.items() for word in ("-r", f"{old}:={new}")]
    command += [word for path in parameter_files(spec, folder) for word in ("--params-file", path)]
    return command


def start(command: list[str], environment: Mapping[str, str]) -> subprocess.Popen[bytes]:
    """Start a node that is asked to stop even if this process is killed outright."""
    # Looked up before the fork, so that the child needs no lock that another thread may hold.
    follow_parent = partial(ctypes.CDLL(None).prctl, _PR_SET_PDEATHSIG, signal.SIGTERM)
    return subprocess.Popen(
        command,
        env=environment,
        stdin=subprocess.DEVNULL,
        preexec_fn=follow_parent,  # noqa: PLW1509
    )


def _stop(children: Children, graph: Graph) -> None:
    began_s = time.monotonic()
    for spec, child in children:
        try:
            child.wait(max(0.1, began_s + stop_timeout_s(spec, graph) - time.monotonic()))
        except subprocess.TimeoutExpired:
            print(f"{spec.name} did not stop, and was killed.", file=sys.stderr)
            child.kill()
            child.wait()


def _in_foreground() -> bool:
    try:
        with Path("/dev/tty").open("rb") as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False


def _are_stopping(children: Children) -> bool:
    """Whether a signal reached the nodes too, as it does from the keyboard but not from `kill`."""
    deadline_s = time.monotonic() + _FIRST_EXIT_S
    while time.monotonic() < deadline_s:
        if any(child.poll() is not None for spec, child in children if spec.essential):
            return True
        time.sleep(0.05)
    return False


def _watch(children: Children, signals: list[int]) -> int:
    """Wait for a reason to stop, and return the exit status."""
    while True:
        statuses = [(spec, child.poll()) for spec, child in children if spec.essential]
        if signals:
            return 128 + signals[0]
        for spec, status in statuses:
            if status is not None:
                if status < 0:
                    print(f"{spec.name} was killed by signal {-status}.", file=sys.stderr)
                return status if status >= 0 else 128 - status
        time.sleep(0.1)


def supervise(graph: Graph) -> int:
    """Run the graph until an essential node exits or a signal comes, and return the exit status."""
    environment = {**os.environ, **graph.environment}
    environment.setdefault("RCUTILS_CONSOLE_OUTPUT_FORMAT", "[{severity}] [{name}] {message}")
    children: Children = []
    signals: list[int] = []
    for number in STOP_SIGNALS:
        signal.signal(number, lambda received, _: signals.append(received))
    with tempfile.TemporaryDirectory(prefix="tfp-run-") as folder:
        commands = [node_command(spec, graph.namespace, Path(folder)) for spec in graph.nodes]
        try:
            for spec, command in zip(graph.nodes, commands, strict=True):
                child = start(command, environment)
                children.append((spec, child))
            return _watch(children, signals)
        finally:
            # A terminal delivers Ctrl-C to every node itself, and a second one means "hurry".
            first = signals[0] if signals else signal.SIGTERM
            if not (first in _TERMINAL_SIGNALS and _in_foreground() and _are_stopping(children)):
                for _, child in children:
                    # After a hang-up nobody is there to park the arm, which the driver must know.
                    # SIGINT would draw a traceback from a node that is still importing.
                    child.send_signal(first if first == signal.SIGHUP else signal.SIGTERM)
            _stop(children, graph)
