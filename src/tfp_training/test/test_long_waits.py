"""Training on takes that mostly wait."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from goal_tasks import goal_config
from sample_takes import T0, ns, pose
from tfp_core.errors import TfpError
from tfp_core.runner import Runner
from tfp_training.data.episode import Episode
from tfp_training.data.mapping import release
from tfp_training.data.npz import read_npz, write_npz
from tfp_training.training.batches import make_batch
from tfp_training.training.histories import Lanes, draw_history, nominal_history
from tfp_training.training.loss import HistoryLoss
from tfp_training.training.preparation import describe
from tiny_policies import random_checkpoint, tiny_config

RANGES = {"hold_s": [1, 600]}
CONFIG = goal_config(RANGES, waits={"steps": 64}, queries_per_episode=40)


def dip(hold_s, lamp_s=(0, 0)):
    """Its pictures show the arm's height, and a lamp that is lit between two times."""
    times_s = np.arange(round(10 * (hold_s + 3)) + 1) / 10
    states = np.array([pose(t, hold_s) for t in times_s], np.float32)
    pictures = np.zeros((len(times_s), 24, 32, 3), np.uint8)
    pictures[..., 0] = 200 * states[:, :1, None]
    pictures[(times_s > lamp_s[0]) & (times_s < lamp_s[1]), :4, :4, 1] = 255
    stamps_ns = np.array([ns(t) for t in times_s])
    images = {"static": pictures, "wrist": pictures}
    about = Path("dip"), f"{hold_s} {lamp_s}", "real", ""
    return Episode(*about, stamps_ns, images, states, stamps_ns, states, goal={"hold_s": hold_s})


def batch_of(episode, config=CONFIG, whole=False):
    rng = np.random.default_rng(0)
    history = nominal_history(episode, config) if whole else draw_history(episode, config, rng)
    statistics = describe(config, [episode], []).statistics
    return history, make_batch([history], [rng], config, statistics, augment=False)


@pytest.mark.parametrize("hold_s", [40, 600])
def test_a_step_costs_the_same_however_long_the_wait_and_loses_no_time(hold_s):
    history, batch = batch_of(dip(hold_s))
    assert len(batch.images["static"]) <= 70 + 12
    assert 64 < batch.valid.sum() <= 64 + 70
    stamps_ns = history.episode.stamps_ns[history.frames]
    assert float(batch.dt_s[0, 1:].sum()) == pytest.approx((stamps_ns[-1] - stamps_ns[0]) / 1e9)
    assert stamps_ns[-1] > ns(hold_s + 2.5)


def test_most_supervision_goes_where_something_happens():
    history, batch = batch_of(dip(600), whole=True)
    asked_s = (history.episode.stamps_ns[history.frames[batch.queries]] - T0) / 1e9
    assert 5 <= ((asked_s > 2.5) & (asked_s < 598.9)).sum() <= 7  # 15% of 40
    assert ((asked_s > 600) & (asked_s < 602.5)).sum() >= 8


def test_a_brief_cue_in_mid_wait_is_seen_when_it_came():
    episode = dip(60, lamp_s=(30.05, 30.55))
    _, batch = batch_of(episode, whole=True)
    np.testing.assert_array_equal(batch.images["static"][batch.shown], episode.images["static"])


def test_the_countdown_is_taught_the_time_until_the_lift():
    history, batch = batch_of(dip(40), whole=True)
    times_s = (history.episode.stamps_ns - T0) / 1e9
    before = times_s < 41.5
    np.testing.assert_allclose(batch.left_s[before], 41.55 - times_s[before], atol=0.1)
    assert batch.left_s[times_s > 41.7].isnan().all()
    assert batch.holding[15:415].all() and not batch.holding[:13].any()


def test_shared_frames_leave_the_memory_as_a_live_episode_would(tmp_path):
    checkpoint, episode = random_checkpoint(tmp_path, CONFIG), dip(8)
    history, batch = batch_of(episode, whole=True)
    assert len(batch.states) < len(history)
    policy = checkpoint.policy
    loss, trained = HistoryLoss(policy)(batch, policy.memory.initial_state())
    runner = Runner(checkpoint, runtime="torch")
    runner.reset(goal=episode.goal)
    live = [runner.query(episode.observation(frame)) for frame in history.frames][-1]
    np.testing.assert_allclose(live.state, trained[0], atol=1e-5)
    loss.backward()
    assert all(torch.any(weight.grad != 0) for weight in policy.parameters())


def test_a_long_take_is_cut_into_segments_unless_the_config_says_otherwise(caplog):
    long = dip(600)
    config = describe(tiny_config(), [long], []).config
    assert config.training.segment_length == 512
    assert "segments of 512" in caplog.text and "training.waits" in caplog.text
    assert {len(segment) for segment, _ in Lanes([long], config).advance()} == {512}
    for kept, episode in ((tiny_config(segment_length=None), long), (tiny_config(), dip(90))):
        assert describe(kept, [episode], []).config.training.segment_length is None
    assert describe(CONFIG, [long], []).config.training.segment_length is None


def test_a_countdown_without_a_pause_to_learn_from_is_refused():
    episode = dip(6)
    moving = np.linspace(0, 1, len(episode), dtype=np.float32)[:, None].repeat(2, axis=1)
    with pytest.raises(TfpError, match="no take's commands pause"):
        describe(CONFIG, [replace(episode, actions=moving)], [])


def test_released_pictures_can_be_read_again(tmp_path):
    pictures = dip(3).images["static"]
    write_npz(tmp_path / "take", {}, {"pictures": pictures})
    mapped = read_npz(tmp_path / "take")[1]["pictures"]
    for array in (mapped, pictures):
        release(array)
    assert pictures.any() and np.array_equal(mapped, pictures)
