"""Each path that a GPU takes, against the plain results of the CPU."""

from __future__ import annotations

import os
import socket
import subprocess
import sys
import traceback
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import torch

from tfp_core.checkpoint import Checkpoint
from tfp_core.config.goals import draw_goal
from tfp_core.errors import TfpError
from tfp_core.memory import GruMemory, Memory, S4dMemory, TemporalFlowMemory, blocks
from tfp_core.runner import Runner
from tfp_core.runtimes import make_runtime
from tfp_training.bench import short_runs
from tfp_training.bench.short_runs import RUNS, ShortRun
from tfp_training.bench.synchronisations import synchronisations
from tfp_training.data.episode import Episode
from tfp_training.training.histories import nominal_history
from tfp_training.training.processes import make_accelerator
from tfp_training.training.trainer import Trainer

_QUERIES = 5  # in each episode; a CUDA graph is recorded at the second and replayed from the third
_TWO_PROCESSES_LIMIT_S = 900
_MEMORIES: dict[str, Callable[[], Memory]] = {
    "tfp": lambda: TemporalFlowMemory(16, 32, (0.1, 10.0)),
    "gru": lambda: GruMemory(16, 32, timed=True),
    "s4d": lambda: S4dMemory(16, 8, timed=True),
}


class _Skipped(Exception):
    """This computer lacks what the check needs."""


@dataclass(frozen=True)
class Check:
    """`status` is passed, failed or skipped. A check that broke has a `note` and no `value`."""

    name: str
    status: str
    value: float | None
    limit: float
    note: str = ""


def _answers(checkpoint: Checkpoint, episode: Episode, runtime: str, device: str) -> np.ndarray:
    """Normalised actions and memories of two episodes in a row."""
    info = checkpoint.info
    own = replace(checkpoint)  # a runtime moves the checkpoint's one policy to its device
    runner = Runner(own, runtime=make_runtime(own, runtime, device, torch.get_num_threads()))
    runner.warm_up()
    found = []
    for instruction in (None, "Do it again."):
        runner.reset(instruction, goal=draw_goal(info.goal_ranges, 0))
        for frame in nominal_history(episode, info.config).frames[:_QUERIES]:
            query = runner.query(episode.observation(frame))
            found.append(
                np.append(query.chunk.positions / info.statistics.action_scale, query.state)
            )
    return np.array(found)


class DeviceChecks:
    """On the CPU, the code that is written for a GPU runs as far as it can without one."""

    def __init__(self, device: str, scratch: Path, only: Collection[str] = ()) -> None:
        self._device = device
        self._scratch = scratch
        self._only = only
        self._plain: dict[ShortRun, Path] = {}

    def _query(self, checkpoint: Checkpoint, episode: Episode) -> float:
        plain = _answers(checkpoint, episode, "torch", "cpu")
        with ThreadPoolExecutor(1, "inference") as thread:  # as in the policy node
            ours = thread.submit(_answers, checkpoint, episode, "auto", self._device).result()
        return float(np.abs(ours - plain).max())

    def _start(self, model: str) -> Checkpoint:
        try:
            return short_runs.starting_weights(self._scratch, model)
        except TfpError as error:
            if "pi05" not in model:
                raise
            raise _Skipped(str(error)) from error  # its extra is not installed

    def _pi05_query(self) -> float:
        checkpoint = self._start("frozen_pi05")
        return self._query(checkpoint, short_runs.episodes_for(checkpoint.info.config)[0])

    def _scan(self, kind: str) -> float:
        torch.manual_seed(0)
        plain = _MEMORIES[kind]()
        ours = deepcopy(plain).to(self._device)
        differences = []
        for steps in (70, 40, 5):  # the second replays the first one's graphs
            features, dt_s = torch.randn(3, steps, 16), 0.05 + torch.rand(3, steps) / 3
            slopes, valid = torch.randn(3, steps, plain.channels), dt_s > 0
            states = Memory._unroll(plain, features, dt_s, valid, plain.initial_state(3))
            wanted = states, *torch.autograd.grad(states, [*plain.parameters()], slopes)
            with blocks.also_on_cpu():
                states = ours.unroll(features.to(self._device), dt_s.to(self._device))
                slopes = slopes.to(self._device)
                found = states, *torch.autograd.grad(states, [*ours.parameters()], slopes)
            differences += [
                (a.cpu() - b).norm() / b.norm() for a, b in zip(found, wanted, strict=True)
            ]
        return float(torch.stack(differences).detach().max())

    def _waits(self, model: str) -> float:
        start = self._start(model)
        episodes = short_runs.episodes_for(start.info.config)
        accelerator = make_accelerator(start.info.config, cpu=self._device == "cpu")
        with (
            blocks.also_on_cpu(),
            closing(Trainer(start.policy, start.info, episodes, accelerator)) as trainer,
        ):
            for _ in range(3):  # in which the graphs are recorded
                trainer.learn(trainer.next_batch())
            found = synchronisations(
                lambda: trainer.learn(trainer.next_batch()), accelerator.device
            )
        if found:
            raise TfpError(f"A step waits {len(found)} times, at {', '.join(sorted(set(found)))}")
        return len(found)

    @cached_property
    def _two_processes_said(self) -> str:
        """Makes all the runs of two processes in one launch."""
        names = []
        for name, run in RUNS.items():
            if run.processes > 1 and self._wants(name):
                try:
                    self._start(run.model)
                except _Skipped:
                    continue
                names.append(name)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        launcher = f"--nproc-per-node 2 --master-addr 127.0.0.1 --master-port {port}".split()
        program = [short_runs.__name__, str(self._scratch), self._device, *names]
        command = [sys.executable, "-m", "torch.distributed.run", *launcher, "-m", *program]
        loopback = {"GLOO_SOCKET_IFNAME": "lo"} if sys.platform == "linux" else {}
        environment = {"OMP_NUM_THREADS": "1", **loopback, **os.environ}
        with subprocess.Popen(command, stdout=sys.__stderr__, env=environment) as launch:
            try:
                return f"torchrun ended with status {launch.wait(_TWO_PROCESSES_LIMIT_S)}"
            except subprocess.TimeoutExpired:
                return f"two processes had not finished after {_TWO_PROCESSES_LIMIT_S} s"
            finally:
                launch.terminate()  # which, unlike a kill, it passes on to its processes

    def _training(self, name: str) -> float:
        run, out = RUNS[name], self._scratch / name
        start = self._start(run.model)
        if "fp16" in run.settings and self._device == "cpu":
            raise _Skipped("needs a GPU")
        if run.processes == 1:
            with blocks.also_on_cpu():
                short_runs.make_run(run, self._scratch, out, self._device)
        elif self._device != "cpu" and torch.cuda.device_count() < run.processes:
            raise _Skipped("needs two GPUs")
        elif (said := self._two_processes_said) and not out.with_suffix(".done").exists():
            raise TfpError(f"This run was not finished: {said}.")
        if (plain := run.plain()) not in self._plain:
            folder = self._scratch / f"plain_for_{name}"
            short_runs.make_run(plain, self._scratch, folder, "cpu")
            self._plain[plain] = folder
        return short_runs.difference(out, self._plain[plain], start)

    def _wants(self, name: str) -> bool:
        return not self._only or name in self._only

    def _check(self, name: str, measure: Callable[[], float], limit: float) -> Check:
        try:
            # TF32 would round convolutions to three digits, which could hide a fault.
            with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
                value = measure()
        except _Skipped as reason:
            return Check(name, "skipped", None, limit, str(reason))
        except Exception as error:  # noqa: BLE001, since the other checks have more to tell
            if not isinstance(error, TfpError):
                traceback.print_exc()
            return Check(name, "failed", None, limit, f"{type(error).__name__}: {error}")
        if not np.isfinite(value):
            return Check(name, "failed", None, limit, f"the difference is {value}")
        return Check(name, "passed" if value <= limit else "failed", value, limit)

    def run(self, checkpoint: Checkpoint, episode: Episode) -> Iterator[Check]:
        """`checkpoint` and `episode` are for the first check. The others make their own."""
        # On a GPU, a large model answers in half precision.
        query_limit = 0.1 if checkpoint.info.config.model.backbone.large else 1e-3
        checks: dict[str, tuple[Callable[[], float], float]] = {
            "query": (partial(self._query, checkpoint, episode), query_limit),
            "pi05_query": (self._pi05_query, 1e-3),
            **{f"{kind}_scan": (partial(self._scan, kind), 1e-4) for kind in _MEMORIES},
            **{f"{model}_waits": (partial(self._waits, model), 0) for model in short_runs.MODELS},
            **{name: (partial(self._training, name), r.tolerance) for name, r in RUNS.items()},
        }
        return (self._check(name, *check) for name, check in checks.items() if self._wants(name))
