"""Goal values as the options of `run_episode`."""

import numpy as np
import pytest
import rclpy

from goal_tasks import goal_config
from policy_harness import Harness
from tfp_ros.convert import to_key_values
from tfp_ros.status import values_of
from tiny_policies import random_checkpoint


@pytest.fixture
def harness(tmp_path):
    context = rclpy.Context()
    context.init()
    checkpoint = random_checkpoint(tmp_path, goal_config(), origin="simulated")
    made = Harness(context, checkpoint.path, runtime="torch")
    yield made
    made.close()
    context.shutdown()


def test_options_set_the_goal_and_unread_words_draw_a_warning(harness):
    for options in ({}, {"hold_s": 6.1}, {"hold_s": "long"}, {"hold_s": 2, "speed": 1}):
        assert not harness.send(options=to_key_values(options)).accepted
    states = []
    for start_s, hold_s, words in ((0.0, 2, ""), (0.2, 5.5, "Dip it for ages.")):
        assert "has no effect" not in harness.warnings()
        harness.start(start_s, options=to_key_values({"hold_s": hold_s}), instruction=words)
        states.append(np.array(harness.observe(start_s + 0.1).state))
        harness.cancel()
    started = [values_of(event)["goal"] for event in harness.events if event.kind == "started"]
    assert started == ["hold_s=2", "hold_s=5.5"]
    assert "'Dip it for ages.' has no effect" in harness.warnings()
    assert not np.allclose(states[0], states[1])
