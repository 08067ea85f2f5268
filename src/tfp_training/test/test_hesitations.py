import logging
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from sample_takes import CONFIG, ns, ticks, write_take
from tfp_core.bags import TakeInfo
from tfp_core.checkpoint import load_checkpoint
from tfp_training.data.episode import Episode
from tfp_training.data.loading import load_episode
from tfp_training.training.hesitations import hurried, without_hesitations
from tfp_training.training.histories import draw_history
from tfp_training.training.labels import chunk_labels
from tfp_training.training.run import train
from tiny_policies import tiny_config

HURRIED = tiny_config(hesitations={})
# A wait of 2 s, half way down, 1.2 s of doubt, the rest of the way, the hold, up, and a rest.
DOUBTING = [(0, 0), (2, 0), (3, 0.5), (4.2, 0.5), (5.2, 1), (8.2, 1), (10.2, 0), (11.5, 0)]


def take(corners=DOUBTING, lag_s=0.0, tremor=0.0):
    def lift(times_s):
        along = np.interp(times_s, *zip(*corners, strict=True))
        shaken = along + tremor * np.sin(2 * np.pi * 3 * times_s)
        return np.stack([shaken, np.full_like(shaken, 0.02)], 1).astype(np.float32)

    frames_s, commands_s = (np.array(ticks(rate, corners[-1][0])) for rate in (20, 100))
    return Episode(
        path=Path("doubting"),
        fingerprint="doubting",
        origin="real",
        instruction="",
        stamps_ns=np.array([ns(t) for t in frames_s]),
        images={},
        states=lift(frames_s - lag_s),
        action_stamps_ns=np.array([ns(t) for t in commands_s]),
        actions=lift(commands_s),
    )


def spent_s(episode, first_s, last_s):
    """How long the frames that were recorded between these times now last."""
    return np.ptp(episode.stamps_ns[[round(20 * first_s), round(20 * last_s)]]) / 1e9


@pytest.mark.parametrize("tremor", [0, 0.005])
def test_waits_go_but_moves_the_hold_and_the_last_rest_keep_their_length(tremor):
    episode = hurried(take(tremor=tremor), HURRIED)
    assert spent_s(episode, 0, 2) < 0.25 and spent_s(episode, 3, 4.2) < 0.45
    assert spent_s(episode, 2.1, 2.9) == pytest.approx(0.8)
    assert spent_s(episode, 4.3, 11.5) == pytest.approx(7.2)
    assert np.diff(episode.stamps_ns).min() > 0 and np.diff(episode.action_stamps_ns).min() > 0


def test_a_frame_in_a_hesitation_is_labelled_with_the_move_that_follows():
    frames = np.array([10, 70])  # at 0.5 s and 3.5 s
    before, _ = chunk_labels(take(), frames, HURRIED)
    after, _ = chunk_labels(hurried(take(), HURRIED), frames, HURRIED)
    assert before[:, 5, 0] == pytest.approx([0, 0.5])
    assert after[:, 0, 0] == pytest.approx([0, 0.5]) and (after[:, 5, 0] > [0.12, 0.62]).all()


def test_a_lagging_arm_is_still_labelled_with_where_it_is():
    config = tiny_config(hesitations={}, action_lag_s=0.2)
    episode = hurried(take(lag_s=0.2), config)
    labels, _ = chunk_labels(episode, np.arange(len(episode)), config)
    assert labels[:, 0] == pytest.approx(episode.states, abs=1e-4)


def test_a_gap_in_the_labels_covers_the_same_commands():
    episode = hurried(replace(take(), unlabelled_ns=((ns(9), ns(10)),)), HURRIED)
    assert episode.unlabelled_ns == (tuple(episode.action_stamps_ns[[900, 1000]]),)


def test_a_task_without_holds_loses_every_pause_but_the_last():
    episode = hurried(take(), HURRIED.model_copy(update={"holds_s": ()}))
    assert spent_s(episode, 5.2, 8.2) < 0.45 and spent_s(episode, 10.5, 11.5) == pytest.approx(1)


@pytest.mark.parametrize("holds_s", [(), (3.0,)])
def test_a_take_that_never_moves_stays_as_it_is(holds_s):
    still = take([(0, 0), (4, 0)])
    episode = hurried(still, HURRIED.model_copy(update={"holds_s": holds_s}))
    assert np.array_equal(episode.stamps_ns, still.stamps_ns)


def test_corrections_and_takes_without_their_hold_stay_whole_and_the_latter_are_named(caplog):
    takeovers = [{"start_ns": ns(4), "end_ns": None}]
    about = TakeInfo.for_task(CONFIG, origin="real", source="policy", takeovers=takeovers)
    correction = replace(take(), take=about)
    restless = replace(take([(0, 0), (2, 1), (4, 0)]), path=Path("restless"))
    with caplog.at_level(logging.WARNING):
        episodes = without_hesitations([correction, restless, take()], HURRIED)
    assert episodes[0] is correction and episodes[1] is restless and episodes[2].duration_s < 9
    assert "1 takes, such as restless, do not pause for each hold" in caplog.text


def test_the_way_to_a_hold_takes_any_time_and_the_hold_its_own():
    episode = hurried(take(), HURRIED)
    factors = []
    for seed in range(50):
        history = draw_history(episode, HURRIED, np.random.default_rng(seed))
        ratios = history.dt_s[1:] / (np.diff(episode.stamps_ns[history.frames]) / 1e9)
        holding = (history.frames[1:] > 20 * 5.2) & (history.frames[:-1] < 20 * 8.2)
        assert ratios[holding] == pytest.approx(1)
        factors.append(ratios[0])
    assert 0.75 <= min(factors) < 1 and 3 < max(factors) <= 3.5


def test_training_hurries_its_takes_and_fine_tuning_may_change_the_ensemble(tmp_path):
    episodes = [load_episode(write_take(tmp_path / "take"), CONFIG)]
    config = tiny_config(memory={"tau_max_s": None}, hesitations={}, steps=2)
    info = train(config, episodes, tmp_path / "run", cpu=True)
    assert info.config.model.memory.tau_max_s < episodes[0].duration_s - 0.3

    model = config.model.model_copy(update={"ensemble_s": 0.5})
    tuned = config.model_copy(update={"model": model})
    parent = load_checkpoint(tmp_path / "run")
    train(tuned, episodes, tmp_path / "tuned", parent=parent, cpu=True)
    assert load_checkpoint(tmp_path / "tuned").info.config.model.ensemble_s == 0.5
