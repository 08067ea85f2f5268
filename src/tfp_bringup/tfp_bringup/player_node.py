"""Plays bags into the policy node, one episode each. Publishes only observations and /clock."""

from __future__ import annotations

import itertools
import time
from collections.abc import Iterator
from pathlib import Path

from rclpy.action import ActionClient
from rclpy.node import Node
from rosgraph_msgs.msg import Clock

from tfp_bringup.arguments import PlayerSettings
from tfp_bringup.caller import Caller, Interrupted, say
from tfp_bringup.playback import Cue, cues, start_ns
from tfp_core.bags import Bag, find_bags
from tfp_core.bags.annotations import read_annotations
from tfp_core.bags.asked import take_goal
from tfp_core.checkpoint import read_info
from tfp_core.config import load_config
from tfp_core.config.goals import Goal, parse_goal
from tfp_core.errors import TfpError
from tfp_core.sensing.stamps import to_ns, to_s
from tfp_msgs.action import RunEpisode
from tfp_ros import qos
from tfp_ros.convert import to_key_values, to_time
from tfp_ros.parameters import declare_parameters
from tfp_ros.process import Spinner, run_node
from tfp_ros.streams import message_types
from tfp_ros.wiring import wire

_CLOCK_PERIOD_NS = 10_000_000
# /clock is best effort, so a new start is repeated until the policy has surely heard it.
_CLOCK_LEAD_S = 0.3
_LAST_QUERY_S = 0.2  # for the last frame's, and too short to count as silence
_TIMEOUT_S = 120.0
_AS_LONG_AS_THE_BAG_S = 1e9


class PlayerNode(Node):
    def __init__(self) -> None:
        super().__init__("player")
        self.settings = declare_parameters(self, PlayerSettings)
        self._info = read_info(self.settings.checkpoint)
        self._config = self._info.config
        if self.settings.task:
            self._config = wire(self._config, load_config(self.settings.task))
        self._clock_out = self.create_publisher(Clock, "/clock", qos.RELIABLE)
        self._outputs = {
            topic: self.create_publisher(kind, topic, qos.RELIABLE)
            for topic, kind in message_types(self._config).items()
        }
        self._policy = ActionClient(self, RunEpisode, "run_episode")

    def _set_clock(self, clock_ns: int) -> None:
        self._clock_out.publish(Clock(clock=to_time(clock_ns)))

    def _paced(self, first_ns: int, every: Iterator[Cue]) -> Iterator[None]:
        """Publish each cue when it is due, yielding at every tick of the clock."""
        began_s = time.monotonic()
        clock_ns = first_ns

        def tick_until(end_ns: int) -> Iterator[None]:
            nonlocal clock_ns
            while clock_ns < end_ns:
                clock_ns += _CLOCK_PERIOD_NS
                due_s = began_s + to_s(clock_ns - first_ns) / self.settings.rate
                time.sleep(max(0.0, due_s - time.monotonic()))
                self._set_clock(clock_ns)
                yield

        for cue in every:
            yield from tick_until(cue.clock_ns)
            self._outputs[cue.topic].publish(cue.data)
        yield from tick_until(clock_ns + to_ns(_LAST_QUERY_S * self.settings.rate))

    def _goal(self, path: Path) -> Goal:
        goal = parse_goal(self.settings.goal)
        if self._config.goals:
            with Bag(path) as bag:
                goal = take_goal(bag.take, read_annotations(path), self._config) | goal
        try:
            self._info.check_goal(goal)
        except TfpError as error:
            raise TfpError(f"{path}: {error} goal:= replaces a take's own.") from None
        return goal

    def play(self, path: Path, caller: Caller) -> RunEpisode.Result:
        options = to_key_values(self._goal(path))
        first_ns = start_ns(cues(path, self._config), self._config)
        caller.wait(self._policy.server_is_ready, "the action run_episode")
        for publisher in (self._clock_out, *self._outputs.values()):
            caller.wait(publisher.get_subscription_count, f"a subscriber to {publisher.topic_name}")
        for _ in range(10):
            self._set_clock(first_ns)
            time.sleep(_CLOCK_LEAD_S / 10)
        ticks = self._paced(first_ns, cues(path, self._config))
        goal = RunEpisode.Goal(max_duration_s=_AS_LONG_AS_THE_BAG_S, options=options)
        return caller.run_episode(self._policy, goal, lambda: next(ticks, True), poll_s=0.0)


def _play_all(node: PlayerNode, spinner: Spinner) -> int:
    bags = find_bags([node.settings.bag])
    status = 0
    caller = Caller(node, spinner, _TIMEOUT_S)
    try:
        for path in itertools.cycle(bags) if node.settings.loop else bags:
            result = node.play(path, caller)
            whole = result.reason == RunEpisode.Result.CANCELED
            ending = "" if whole else f", then {result.reason}: {result.detail}"
            say(f"{path}: {result.queries} queries in {result.duration_s:.1f} s{ending}")
            status |= not whole
    except Interrupted:
        return 0
    return status


def main() -> int:
    return run_node(PlayerNode, _play_all)
