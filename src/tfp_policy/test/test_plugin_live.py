import numpy as np
import pytest
import rclpy

from policy_harness import Harness
from sample_plugins import installed
from tiny_policies import random_checkpoint, tiny_config


@pytest.mark.parametrize("kind", ["stopwatch", "eager_only"])  # ONNX Runtime, and PyTorch
def test_a_plug_in_memory_runs_live(tmp_path, kind):
    context = rclpy.Context()
    context.init()
    with installed(tmp_path / "site"):
        config = tiny_config(memory={"kind": kind})
        harness = Harness(context, random_checkpoint(tmp_path / "run", config, "simulated").path)
        try:
            harness.start(episode_id="first", max_duration_s=2.0)
            states = [harness.observe(time_s) for time_s in (0.0, 0.1, 0.35)]
        finally:
            harness.close()
            context.shutdown()
    assert [state.dt_s for state in states] == [0.1, 0.1, 0.25]
    assert np.diff([state.state for state in states], axis=0).any(axis=1).all()
