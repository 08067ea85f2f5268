"""When a message arrived, by what each middleware says of it."""

import pytest

from tfp_ros.inbox import reception_ns

SINCE = 1000
NOW = 2000


@pytest.mark.parametrize(
    ("received", "sent", "expected"),
    [
        pytest.param(1310, 1300, 1310, id="fast_dds"),
        pytest.param(0, 1300, 1300, id="cyclone_on_humble"),
        pytest.param(NOW + 1, 1300, 1300, id="cyclone_on_jazzy"),
        pytest.param(0, 5, SINCE, id="senders_clock_behind"),
        pytest.param(0, 9000, NOW, id="senders_clock_ahead"),
        pytest.param(0, 0, NOW, id="nothing_known"),
    ],
)
def test_a_message_is_logged_when_it_came_and_not_when_it_was_taken(received, sent, expected):
    info = {"received_timestamp": received, "source_timestamp": sent}
    assert reception_ns(info, SINCE, NOW) == expected
