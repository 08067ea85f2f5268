"""Which runs of long intervals end an episode."""

from types import SimpleNamespace

import pytest

from tfp_bringup import argument_model
from tfp_policy.live.pace import PaceWatch


def ends_at(intervals_s, limit=3, trained_s=0.4, holds_s=(3.0,), tolerance_s=0.5):
    config = SimpleNamespace(holds_s=holds_s, hold_tolerance_s=tolerance_s)
    watch = PaceWatch(SimpleNamespace(config=config, cadence_s=(0.05, trained_s)), limit)
    return next((index for index, dt_s in enumerate(intervals_s) if watch.check(dt_s)), None)


def test_only_long_intervals_in_a_row_count():
    assert ends_at([0.8, 0.8, 0.1] * 5) is None
    assert ends_at([0.5] * 9) is None
    assert ends_at([0.1, 0.8, 0.51, 0.8]) == 3
    assert ends_at([0.1, 0.8], limit=1) == 1


@pytest.mark.parametrize(
    "excuse", [{"limit": 0}, {"trained_s": 0.7}, {"holds_s": ()}, {"tolerance_s": 1.5}]
)
def test_slow_queries_go_on_where_they_do_no_known_harm(excuse):
    assert ends_at([0.8] * 9, **excuse) is None


def test_a_replay_moves_no_arm_and_so_plays_a_slow_bag_to_its_end():
    assert argument_model("replay").model_fields["slow_query_limit"].default == 0
