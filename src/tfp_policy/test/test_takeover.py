"""An episode outlasts a take-over."""

from tfp_msgs.msg import ArmStatus
from tfp_policy.live.uptake import Uptake
from tfp_policy.live.watch import EpisodeWatch
from tfp_ros.convert import to_header, to_key_values

S = 1_000_000_000


def status(at_s, source, control):
    return ArmStatus(
        header=to_header(at_s * S),
        enabled=True,
        source=source,
        episode_id="one",
        chunks_accepted=5,
        values=to_key_values({"control": control}),
    )


def test_a_long_take_over_is_borne_but_a_policy_that_never_resumes_is_not():
    uptake = Uptake("one", None)
    assert uptake.hear(status(1, "policy", "policy"), 5) is None
    for at_s in range(2, 60):
        assert uptake.hear(status(at_s, "teleop", "operator"), 5) is None and uptake.taken_over
    assert uptake.hear(status(60, "", "policy"), 5) is None and not uptake.taken_over
    assert "took no chunk" in uptake.hear(status(67, "", "policy"), 5).detail


def test_teleoperation_without_a_take_over_still_ends_the_episode():
    assert "taken over by teleop" in Uptake("one", None).hear(status(1, "teleop", ""), 5).detail


def test_the_operator_s_time_does_not_count_toward_the_limit():
    watch = EpisodeWatch(3.0, 100.0, 100.0, 0.0)
    for at_s, taken_over in ((1, False), (2, False), (30, True), (31, False)):
        assert watch.check(at_s * S, 0.0, at_s * S, taken_over) is None
    assert watch.check(32 * S, 0.0, 32 * S).reason == "max_duration"
