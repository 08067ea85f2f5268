"""The life of a node's process: start, spin, and a clean end on Ctrl-C."""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

import rclpy
from rclpy.clock import Clock, ClockType
from rclpy.executors import Executor, SingleThreadedExecutor
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions
from rclpy.timer import Timer

from tfp_core.errors import TfpError
from tfp_ros.environment import transport_environment

N = TypeVar("N", bound=Node)

# Ctrl-Z and Ctrl-\ too: a driver that is suspended or killed cannot brake.
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGTSTP, signal.SIGQUIT)


def _make_executor(events: bool) -> Executor:
    if events:
        with suppress(ImportError):  # Humble has none
            from rclpy.experimental import EventsExecutor

            return EventsExecutor()
    return SingleThreadedExecutor()


class Spinner:
    """Runs one node's callbacks on the calling thread, and notes requests to stop."""

    def __init__(self, events: bool = False) -> None:
        self.signals: list[int] = []
        self.executor = _make_executor(events)

    @property
    def interrupts(self) -> int:
        """How many stop signals have come."""
        return len(self.signals)

    def until(self, condition: Callable[[], bool]) -> None:
        """Spin until `condition` holds, whether or not Ctrl-C was pressed."""
        while not condition():
            self.executor.spin_once(timeout_sec=0.1)

    def until_interrupted(self) -> None:
        self.until(lambda: self.interrupts > 0)


def steady_timer(node: Node, period_s: float, callback: Callable[[], None]) -> Timer:
    """A timer that keeps firing when simulated time stands still, for judging silence."""
    return node.create_timer(period_s, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))


def run_node(
    make_node: Callable[[], N],
    body: Callable[[N, Spinner], int] | None = None,
    events: bool = False,
) -> int:
    """Be a node's `main`: spin until a stop signal, or run `body`, and return the exit status.

    ROS stays up after a signal, so `body` and `destroy_node` can still publish and close files.
    `events` asks for rclpy's events executor, where it exists. It takes far less CPU per message,
    but does not suit coroutines: it fails on one in a service, and spins on one that waits.
    """
    os.environ.update(transport_environment())
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    spinner = Spinner(events)

    def note_interrupt(received: int, _: object) -> None:
        spinner.signals.append(received)

    for number in STOP_SIGNALS:
        signal.signal(number, note_interrupt)
    node = None
    try:
        node = make_node()
        spinner.executor.add_node(node)
        if body is not None:
            return body(node, spinner)
        spinner.until_interrupted()
        return 0
    except TfpError as error:
        print(f"Error: {error}", file=sys.stderr, flush=True)
        return 2
    finally:
        if node is not None:
            node.destroy_node()
        rclpy.try_shutdown()
        # Python restores the default handlers as it exits, when a second signal would kill it.
        for number in STOP_SIGNALS:
            signal.signal(number, signal.SIG_IGN)
