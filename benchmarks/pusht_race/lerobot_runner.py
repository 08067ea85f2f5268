"""A LeRobot checkpoint in the place of a `Runner`, so that one loop scores every entrant."""

import json
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from tfp_core.config import TaskConfig, load_config
from tfp_core.motion import Chunk
from tfp_core.sensing.observation import Observation


class LeRobotRunner:
    """It is asked at every step, as LeRobot's policies keep their own queue of actions."""

    def __init__(self, policy: subprocess.Popen[str], config: TaskConfig) -> None:
        self.config = config
        self._policy = policy
        self._first = True

    def reset(self) -> None:
        self._first = True

    def query(self, seen: Observation) -> SimpleNamespace:
        images = {name: (rgb.shape, rgb.tobytes().hex()) for name, rgb in seen.images.items()}
        asked = {"first": self._first, "state": seen.state.tolist(), "images": images}
        self._first = False
        print(json.dumps(asked), file=self._policy.stdin, flush=True)
        if not (answer := self._policy.stdout.readline()):
            raise SystemExit("LeRobot's policy ended, for the reason above.")
        action = np.array([json.loads(answer)])
        times_ns = np.array([seen.stamp_ns])
        chunk = Chunk(seen.stamp_ns, times_ns, self.config.robot.joints, action)
        return SimpleNamespace(chunk=chunk)


@contextmanager
def lerobot_runner(
    python: Path, checkpoint: Path, environ: dict[str, str]
) -> Iterator[LeRobotRunner]:
    config = load_config("pusht", ["observation.query_period_s=0.1"])
    command = [python, Path(__file__).with_name("lerobot_policy.py"), checkpoint]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=environ, **pipes) as policy:
        yield LeRobotRunner(policy, config)
