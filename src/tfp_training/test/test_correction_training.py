"""What is learnt from a take in which an operator took over, and how often."""

from collections import Counter

import numpy as np
import pytest

from sample_takes import COMMANDS, CONFIG, joints, messages, ns, pose, ticks, write_take
from tfp_core.bags import TakeInfo
from tfp_core.bags.quality import assess_take
from tfp_core.bags.take import note_control
from tfp_core.errors import TfpError
from tfp_training.data.loading import load_dataset, load_episode
from tfp_training.data.weights import parse_weights
from tfp_training.training.batches import make_batch
from tfp_training.training.histories import Lanes, nominal_history
from tfp_training.training.labels import chunk_labels
from tfp_training.training.preparation import describe
from tfp_training.training.run import train
from tiny_policies import tiny_config

SPANS_S = ((1.0, 2.0), (2.2, 3.0), (5.0, None))


def write_correction(path, spans_s=SPANS_S, rows=None, **more):
    takeovers = [{"start_ns": ns(a), "end_ns": b and ns(b)} for a, b in spans_s]
    return write_take(path, rows, source="policy", takeovers=takeovers, **more)


@pytest.fixture(scope="module")
def correction(tmp_path_factory):
    return load_episode(write_correction(tmp_path_factory.mktemp("takes") / "take"), CONFIG)


def test_a_take_says_who_had_the_arm():
    takeovers = []
    for stamp_ns, taken_over in ((1, False), (2, True), (3, True), (4, False), (7, True)):
        note_control(takeovers, taken_over, stamp_ns)
    rollout = TakeInfo(task="dip", source="policy")
    take = TakeInfo.model_validate_json(rollout.updated(takeovers=takeovers).model_dump_json())
    assert (rollout.kind, take.kind, take.format) == ("rollout", "correction", 1)
    assert take.control_spans(3, 9) == [("operator", 3, 4), ("policy", 4, 7), ("operator", 7, 9)]
    with pytest.raises(TfpError, match="must not overlap"):
        rollout.updated(takeovers=takeovers[::-1])


@pytest.mark.parametrize("lag_s", [0.0, 0.15])
def test_a_label_is_a_command_of_the_take_over_that_its_query_is_in(correction, lag_s):
    config = tiny_config(action_lag_s=lag_s)
    _, labelled = chunk_labels(correction, np.arange(len(correction)), config)
    sent_s = np.arange(config.model.horizon) * config.model.action_period_s - lag_s
    for frame, row in enumerate(labelled):
        query_s = frame / 10
        spans_s = [(a, b or 6.001) for a, b in SPANS_S if a <= query_s < (b or 7)]
        wanted = [any(a <= round(query_s + s, 6) < b for a, b in spans_s) for s in sent_s]
        assert row.tolist() == wanted, query_s
    assert labelled.any()


def test_the_memory_gets_the_whole_attempt_and_the_loss_only_the_operator_s_part(correction):
    config = tiny_config(queries_per_episode=64)
    statistics = describe(config, [correction], []).statistics
    history = nominal_history(correction, config)
    batch = make_batch([history], [np.random.default_rng(0)], config, statistics)
    assert len(batch.states) == len(correction) == 61
    assert set(batch.queries.tolist()) == {*range(10, 20), *range(22, 30), *range(50, 61)}
    before = make_batch([history.part(0, 10)], [np.random.default_rng(0)], config, statistics)
    assert not before.labelled.any()


def test_corrections_are_trained_on_unless_they_failed_or_teach_nothing(tmp_path):
    write_correction(tmp_path / "good")
    write_correction(tmp_path / "failed", outcome="failure")
    write_correction(tmp_path / "brief", [(1.0, 1.02)])
    write_correction(tmp_path / "overlong", quantities_s={"dip": 5.0})
    write_take(tmp_path / "rollout", source="policy")
    dataset = load_dataset(tmp_path, CONFIG, vet=True)
    assert [episode.path.name for episode in dataset.episodes] == ["good"]
    reasons = {path.name: reason for path, reason in dataset.skipped}
    assert "teaches nothing" in reasons["brief"] and "lasted 5.00 s" in reasons["overlong"]
    assert assess_take(tmp_path / "good").operator_s == pytest.approx(2.8)


def test_bad_commands_spoil_a_correction_only_if_they_are_the_operator_s(tmp_path):
    def astray(t):
        return [pose(t)[0] + 3 * np.sin(3 * t) * (t < 3), 0.02]

    def in_degrees(t):
        return [np.degrees(pose(t)[0]), 0.02]

    def verdicts(name, move):
        rows = messages(commands=joints(COMMANDS, ticks(50), move=move))
        shown = write_take(tmp_path / f"{name}_shown", rows)
        corrected = write_correction(tmp_path / name, [(3.0, None)], rows)
        return [bool(assess_take(path, CONFIG).advice) for path in (shown, corrected)]

    assert verdicts("astray", astray) == [True, False]
    assert verdicts("degrees", in_degrees) == [True, True]


def test_a_weight_multiplies_the_draws_and_must_not_change_on_resuming(tmp_path, correction):
    shown = load_episode(write_take(tmp_path / "shown", messages(6.5)), CONFIG)
    config = tiny_config(steps=2, warmup_steps=1, episodes_per_step=4, validation_fraction=0)
    lanes = Lanes([shown, correction], config, [1, 3])
    drawn = Counter(h.episode.kind for _ in range(5) for h, _ in lanes.advance())
    assert drawn == {"demonstration": 5, "correction": 15}

    out, weights = tmp_path / "run", {correction.fingerprint: 3}
    train(config, [shown, correction], out, weights=weights)
    assert train(config, [shown, correction], out, resume=True, weights=weights).step == 2
    with pytest.raises(TfpError, match="weights differ"):
        train(config, [shown, correction], out, resume=True)


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        (["{a}"], "whole number"),
        (["{a}=0"], "whole number"),
        (["{a}=0.5"], "whole number"),
        (["{b}=2"], "is not in --data"),
        (["{a}=2", "{a}=3"], "another weight"),
        (["{a}/none=2"], "does not exist"),
    ],
)
def test_a_bad_weight_is_refused(tmp_path, texts, message):
    a, b = (write_take(tmp_path / name, messages(0.2)) for name in "ab")
    assert parse_weights([f"{a}=2"], [a]) == {a.resolve(): 2}
    with pytest.raises(TfpError, match=message):
        parse_weights([text.format(a=a, b=b) for text in texts], [a])
