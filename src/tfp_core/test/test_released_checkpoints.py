"""The checkpoints of the first release still give the actions that its own code gave."""

import json
from pathlib import Path

import numpy as np
import pytest

from tfp_core.checkpoint import load_checkpoint
from tfp_core.runner import Runner
from tfp_core.sensing.observation import Observation

# By checkpoint, the first and the last point of the sixth chunk, from commit 28c3e9e in PyTorch.
EXPECTED = json.loads((Path(__file__).parent / "formats" / "released_actions.json").read_text())
# The released files of those checkpoints whose names now have other weights.
REPLACED = {
    "interception": Path(__file__).parent / "formats" / "released" / "interception",
    "tea_steeping": "tea_steeping_plain",
}


def observations(checkpoint):
    statistics = checkpoint.info.statistics
    stamp_ns = 10**9
    for index, interval_ms in enumerate([100, 50, 400] * 2):
        stamp_ns += interval_ms * 10**6
        images = {}
        for camera in checkpoint.info.config.cameras:
            width, height = camera.size
            ramp = np.arange(height * width * 3).reshape(height, width, 3) // 97
            images[camera.name] = ((ramp + 40 * index) % 251).astype(np.uint8)
        state = np.array(statistics.state_mean) + np.sin(index) * np.array(statistics.state_scale)
        yield Observation(stamp_ns, images, state)


@pytest.mark.parametrize("runtime", ["onnx", "torch"])
@pytest.mark.parametrize("name", EXPECTED)
def test_the_actions_are_unchanged(name, runtime):
    checkpoint = load_checkpoint(REPLACED.get(name, name))
    runner = Runner(checkpoint, runtime=runtime)
    *_, last = (runner.query(observation) for observation in observations(checkpoint))
    np.testing.assert_allclose(last.chunk.positions[[0, -1]], EXPECTED[name], atol=1e-4)
