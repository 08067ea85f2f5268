import numpy as np
import pytest

from sample_takes import CONFIG, ns, write_take
from tfp_training.data.loading import load_episode
from tfp_training.training.histories import draw_history
from tiny_policies import tiny_config


def histories(episode, **openings):
    config = tiny_config(openings=openings or None)
    return [draw_history(episode, config, np.random.default_rng(seed)) for seed in range(200)]


def test_a_share_of_histories_keeps_only_its_opening(tmp_path):
    episode = load_episode(write_take(tmp_path / "take"), CONFIG)
    lengths_s = []
    for whole, cut in zip(histories(episode), histories(episode, length_s=2), strict=True):
        assert np.array_equal(cut.frames, whole.frames[: len(cut)])
        assert np.array_equal(cut.dt_s, whole.dt_s[: len(cut)])
        if len(cut) < len(whole):
            lengths_s.append(cut.dt_s[1:].sum())
    assert len(lengths_s) == pytest.approx(0.7 * 200, abs=20)
    assert min(lengths_s) > 1.5 and max(lengths_s) == pytest.approx(2)
    assert min(map(len, histories(episode, length_s=1e-6))) == 1


def test_a_correction_is_not_cut_before_its_take_over(tmp_path):
    takeovers = [{"start_ns": ns(4), "end_ns": None}]
    take = write_take(tmp_path / "take", source="policy", takeovers=takeovers)
    assert all(len(h.supervised) for h in histories(load_episode(take, CONFIG), length_s=2))
