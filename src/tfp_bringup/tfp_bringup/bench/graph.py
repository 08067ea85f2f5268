"""From image publication to chunk arrival in the live policy node, against the bare parts."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import cv2
import numpy as np
import rclpy
from rclpy.action import ActionClient
from rclpy.signals import SignalHandlerOptions

from tfp_bringup.bench.sensors import Sensors
from tfp_bringup.caller import Caller
from tfp_bringup.planned import POLICY_PACKAGE
from tfp_bringup.supervisor import node_command, start
from tfp_core.checkpoint import Checkpoint
from tfp_core.config.goals import draw_goal
from tfp_core.errors import TfpError
from tfp_core.runner import Runner
from tfp_core.runtimes import make_runtime
from tfp_core.sensing.images import prepare_image
from tfp_msgs.action import RunEpisode
from tfp_ros.convert import to_key_values
from tfp_ros.domains import claim_sim_domain
from tfp_ros.environment import isolated_environment
from tfp_ros.process import Spinner
from tfp_ros.spec import NodeSpec, ParameterValue
from tfp_training.bench.query import endless_queries
from tfp_training.bench.timing import Figures, medians_s
from tfp_training.data.episode import Episode

_IMAGE_SIZE = (640, 480)
_ROUNDS = 3
_POLICY_S = 3.5
_ECHO_S = 2.0
_TIMEOUT_S = 120.0


def _cpu_s(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


@contextmanager
def _graph(checkpoint: Checkpoint, device: str, threads: int) -> Iterator[tuple[Caller, int]]:
    """The policy node under `policy/` and the echo under `echo/`. Yields a caller and a pid."""
    namespace = f"/tfp_bench_{os.getpid()}"
    path = str(checkpoint.path)
    settings: dict[str, ParameterValue] = {"checkpoint": path, "device": device, "threads": threads}
    # The graph is isolated, and only the benchmark subscribes to the chunks.
    spec = NodeSpec(
        POLICY_PACKAGE, "policy", "policy", {**settings, "allow_simulated_checkpoint": True}
    )
    echo = [sys.executable, "-m", "tfp_bringup.bench.echo", path, "--ros-args", "-r"]
    with ExitStack() as stack:
        os.environ.update(isolated_environment(claim_sim_domain(stack)))
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        commands = (
            [*echo, f"__ns:={namespace}/echo"],
            node_command(spec, f"{namespace}/policy", folder),
        )
        for command in commands:
            child: subprocess.Popen[bytes] = stack.enter_context(start(command, os.environ))
            stack.callback(child.terminate)
        rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
        stack.callback(rclpy.try_shutdown)
        node = rclpy.create_node("bench", namespace=namespace)
        spinner = Spinner()
        stack.callback(node.destroy_node)
        spinner.executor.add_node(node)
        yield Caller(node, spinner, _TIMEOUT_S), child.pid


def measure_graph(checkpoint: Checkpoint, episode: Episode, device: str, threads: int) -> Figures:
    config = checkpoint.info.config
    seen = episode.observation(0)
    pictures = {
        name: np.asarray(cv2.resize(rgb, _IMAGE_SIZE), np.uint8)
        for name, rgb in seen.images.items()
    }
    runtime = make_runtime(checkpoint, device=device, threads=threads)
    query = endless_queries(Runner(checkpoint, runtime=runtime), episode)
    received = 0
    cpu_s = 0.0
    parts_s = []

    def resize() -> None:
        for camera in config.cameras:
            prepare_image(pictures[camera.name], camera)

    with _graph(checkpoint, device, threads) as (caller, pid):
        live, bare = (
            Sensors(caller.node, p, config, pictures, seen.state) for p in ("policy", "echo")
        )
        policy = ActionClient(caller.node, RunEpisode, "policy/run_episode")
        caller.wait(
            lambda: live.connected() and bare.connected() and policy.server_is_ready(), "the policy"
        )

        def stream() -> bool:
            time.sleep(0.1)  # the goal is accepted a moment before its episode begins to count
            live.run(caller, _POLICY_S)
            time.sleep(0.1)
            return True

        for _ in range(_ROUNDS):
            cpu_s -= _cpu_s(pid)
            options = to_key_values(draw_goal(checkpoint.info.goal_ranges, 0))
            goal = RunEpisode.Goal(max_duration_s=_TIMEOUT_S, options=options)
            result = caller.run_episode(policy, goal, stream)
            cpu_s += _cpu_s(pid)
            if result.reason != RunEpisode.Result.CANCELED:
                raise TfpError(f"The benchmark's episode ended early: {result.detail}")
            counts = {pair.key: pair.value for pair in result.values}
            received += sum(int(counts.get(f"received {c.topic}", 0)) for c in config.cameras)
            bare.run(caller, _ECHO_S)
            parts_s.append(medians_s(resize, query, rounds=3, calls=10))
        policy.destroy()

    resize_s, query_s = np.median(parts_s, axis=0)
    round_trip_s = float(np.median(bare.latencies_s))
    p50_s, p99_s = np.percentile(live.latencies_s, [50, 99])
    return {
        "graph_p50_ms": 1e3 * p50_s,
        "graph_p99_ms": 1e3 * p99_s,
        "graph_bare_round_trip_ms": 1e3 * round_trip_s,
        "graph_bare_resize_ms": 1e3 * resize_s,
        "graph_bare_query_ms": 1e3 * query_s,
        "graph_overhead": p50_s / (round_trip_s + resize_s + query_s),
        "graph_policy_cpu_share": cpu_s / (_ROUNDS * _POLICY_S),
        "graph_frames_lost": live.frames_sent - received,
    }
