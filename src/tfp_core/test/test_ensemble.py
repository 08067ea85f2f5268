import math

import numpy as np
import pytest

from sample_takes import ns
from tfp_core.motion import Chunk
from tfp_core.motion.ensemble import ensembled
from tfp_core.runner import Runner
from tfp_core.serving.released import released_description
from tiny_policies import observations, random_checkpoint, tiny_config

OFFSETS_S = np.arange(16) / 10


def plan(time_s, position):
    """`position` maps the points' absolute times in seconds to one joint."""
    times_s = time_s + OFFSETS_S
    times_ns = np.array([ns(t) for t in times_s])
    return Chunk(ns(time_s), times_ns, ("lift",), position(times_s)[:, None], "episode")


def test_plans_that_agree_are_neither_changed_nor_delayed():
    newest = plan(0.23, lambda t: 2 * t)
    both = ensembled(plan(0, lambda t: 2 * t), newest, 0.5)
    assert both.positions == pytest.approx(newest.positions)
    assert (both.stamp_ns, both.episode_id) == (newest.stamp_ns, "episode")
    assert np.array_equal(both.times_ns, newest.times_ns)


@pytest.mark.parametrize("times_s", [[0.6], [0.2, 0.4, 0.6], [0.05, 0.45, 0.5, 0.6]])
def test_an_old_plan_fades_by_its_age_whatever_the_cadence(times_s):
    chunk = plan(0, np.ones_like)
    for time_s in times_s:
        chunk = ensembled(chunk, plan(time_s, np.zeros_like), 0.5)
    assert chunk.positions[0, 0] == pytest.approx(math.exp(-0.6 / 0.5))
    assert chunk.positions[-1, 0] == 0


def test_a_plan_that_has_run_out_is_forgotten():
    assert not ensembled(plan(0, np.ones_like), plan(1.6, np.zeros_like), 10).positions.any()


def test_a_move_that_is_always_planned_for_later_is_made():
    def later(time_s):
        return plan(time_s, lambda t: (t > time_s + 0.25).astype(float))

    chunk = later(0)
    for step in range(1, 10):
        chunk = ensembled(chunk, later(step / 10), 0.5)
    assert later(0.9).positions[0, 0] == 0 and chunk.positions[0, 0] > 0.5


def test_the_runner_averages_within_an_episode_and_leaves_the_memory_alone(tmp_path):
    config = tiny_config()
    model = config.model.model_copy(update={"ensemble_s": 0.5})
    checkpoint = random_checkpoint(tmp_path / "a", config.model_copy(update={"model": model}))
    averaging, plain = Runner(checkpoint), Runner(random_checkpoint(tmp_path / "b", config))
    first, second = map(plain.query, observations([0, 0.3]))
    for _ in range(2):
        averaging.reset()
        queries = [averaging.query(seen) for seen in observations([0, 0.3])]
        assert np.array_equal(queries[0].chunk.positions, first.chunk.positions)
        weight = math.exp(-0.3 / 0.5)
        wanted = weight * first.chunk.positions[3] + (1 - weight) * second.chunk.positions[0]
        assert queries[1].chunk.positions[0] == pytest.approx(wanted)
        assert np.array_equal(queries[1].state, second.state)
    # A client of the first release would not average, so it must refuse the key.
    assert "ensemble_s" in released_description(checkpoint.info)["config"]["model"]
    assert "ensemble_s" not in released_description(plain.info)["config"]["model"]
