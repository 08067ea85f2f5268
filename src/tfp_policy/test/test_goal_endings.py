"""A goal succeeds only if the policy answered and nothing refused its chunks."""

import time
from contextlib import ExitStack, closing

import pytest
import rclpy
from action_msgs.msg import GoalStatus
from rclpy.action import ActionServer
from rclpy.action.server import ServerGoalHandle

from policy_harness import STATIC, Harness
from sample_takes import T0
from tfp_msgs.action import RunEpisode
from tfp_ros.convert import to_key_values
from tiny_policies import random_checkpoint


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    return random_checkpoint(tmp_path_factory.mktemp("policy"), origin="simulated").path


@pytest.fixture
def make(checkpoint):
    context = rclpy.Context()
    context.init()
    with ExitStack() as harnesses:
        yield lambda **more: harnesses.enter_context(
            closing(Harness(context, checkpoint, runtime="torch", **more))
        )
    context.shutdown()


def at_full_time(harness):
    harness.set_clock(3.0)
    result = harness.result()
    return harness.ended.result().status, result


def test_a_short_goal_without_observations_is_aborted(make):
    harness = make()
    harness.start(max_duration_s=3.0)
    status, result = at_full_time(harness)
    assert (status, result.reason) == (GoalStatus.STATUS_ABORTED, "no_observations")
    assert result.queries == 0 and STATIC in result.detail


def test_a_goal_whose_only_query_never_finished_is_aborted(make):
    harness = make(inference_delay_s=10.0)
    harness.start(max_duration_s=3.0)
    harness.publish(0.0)
    harness.until(harness.policy._goal.episode.newest_usable_ns)
    status, result = at_full_time(harness)
    assert (status, result.reason, result.queries) == (GoalStatus.STATUS_ABORTED, "too_slow", 0)


@pytest.mark.parametrize(
    ("enabled", "counts", "detail"),
    [
        (True, [(1, 0), (2, 0), (3, 0), (4, 0)], None),
        (True, [(0, 1), (1, 1), (2, 1), (2, 2)], None),
        (True, [(0, 1), (0, 2), (0, 3), (0, 4)], "took none of the 4 chunks: it is too far"),
        (False, [(0, 1), (0, 2), (0, 3), (0, 4)], "took none of the 4 chunks: it is too far"),
        (True, [(0, 0)] * 4, "took none of the 4 chunks"),
        (True, [(1, 0), (1, 1), (1, 2), (1, 3)], "refused the last 3 chunks: it is too far"),
    ],
)
def test_a_goal_succeeds_only_if_the_driver_took_its_chunks(make, enabled, counts, detail):
    harness = make()
    common = {"enabled": enabled, "values": to_key_values({"last_refusal": "it is too far"})}
    harness.report_arm(0.0, episode_id="old", chunks_accepted=70, chunks_refused=9, **common)
    harness.start(episode_id="new", max_duration_s=3.0)
    for index, (accepted, refused) in enumerate(counts):
        harness.observe(index / 10)
        harness.report_arm(
            index / 10 + 0.05,
            episode_id="new" if accepted else "old",
            chunks_accepted=70 + accepted,
            chunks_refused=9 + refused,
            **common,
        )
    status, result = at_full_time(harness)
    assert (status == GoalStatus.STATUS_SUCCEEDED) == (detail is None)
    assert result.reason == ("driver_stopped" if detail else "max_duration")
    assert (detail or "Reached 3 s") in result.detail
    values = {pair.key: int(pair.value) for pair in result.values}
    assert (values["chunks_accepted"], values["chunks_refused"]) == counts[-1]
    if enabled and counts[-1][1]:
        harness.until(lambda: "The driver refused a chunk: it is too far" in harness.warnings())


def test_an_episode_id_that_the_driver_has_followed_is_refused(make):
    harness = make()
    harness.report_arm(0.0, episode_id="again", chunks_accepted=5)
    assert not harness.send(episode_id="again").accepted
    assert harness.send(episode_id="another").accepted


def test_an_episode_that_loses_the_arm_to_another_ends_at_once(make):
    harness = make()
    harness.start(episode_id="mine")
    harness.report_arm(0.1, source="policy", episode_id="mine", chunks_accepted=1)
    harness.report_arm(0.2, source="policy", episode_id="theirs", chunks_accepted=2)
    assert "taken over by episode 'theirs'" in harness.result().detail


def test_chunks_that_nobody_subscribes_to_draw_a_warning(make):
    harness = make(follower=False)
    harness.start(max_duration_s=3.0)
    harness.observe(0.0)
    harness.until(lambda: "Nothing subscribes to /policy_test" in harness.warnings())
    assert at_full_time(harness)[0] == GoalStatus.STATUS_SUCCEEDED


def test_no_goal_runs_beside_a_second_server_of_the_action(make):
    harness = make()
    harness.start()
    rival = ActionServer(harness.node, RunEpisode, "run_episode", lambda _: RunEpisode.Result())
    result = harness.result()
    assert result.reason == "deactivated" and "2 nodes serve /policy_test" in result.detail
    assert "2 nodes serve" in harness.policy._refusal(RunEpisode.Goal())
    rival.destroy()
    harness.until(lambda: harness.policy._refusal(RunEpisode.Goal()) is None)


@pytest.mark.parametrize("allowed", [False, True])
def test_a_robot_without_a_status_gets_a_simulated_checkpoint_only_by_override(make, allowed):
    harness = make(use_sim_time=False, allow_simulated_checkpoint=allowed)
    assert harness.send().accepted == allowed


def test_a_simulator_vouches_for_the_graph_only_while_it_is_there(make):
    harness = make(use_sim_time=False)
    harness.report_arm(0.0, simulated=True)
    assert harness.policy._refusal(RunEpisode.Goal()) is None
    harness.node.destroy_publisher(harness.arm)
    harness.until(lambda: not harness.policy._surroundings.has_driver)
    assert not harness.send().accepted


def test_a_robot_that_starts_to_listen_gets_no_chunk_of_a_simulated_checkpoint(make):
    harness = make(use_sim_time=False, follower=False)
    harness.start(t=None, max_duration_s=1000.0)
    harness.follow()
    result = harness.result(lambda: harness.publish((time.time_ns() - T0) / 1e9))
    assert result.reason == "driver_stopped" and "allow_simulated_checkpoint" in result.detail
    assert harness.chunks == []


def test_the_result_arrives_where_concluding_a_goal_sets_an_empty_one(make, monkeypatch):
    """As rclpy 7.1.8 and 7.1.9 do (ros2/rclpy#1598), under the executor that the node runs on."""
    events = pytest.importorskip("rclpy.experimental", reason="only newer releases have the fault")
    monkeypatch.setattr("policy_harness.SingleThreadedExecutor", events.EventsExecutor)
    succeed = ServerGoalHandle.succeed

    def succeed_and_answer(handle, response=None):
        succeed(handle)
        answer = RunEpisode.Impl.GetResultService.Response(
            status=handle.status, result=response or RunEpisode.Result()
        )
        handle._action_server._result_futures[bytes(handle.goal_id.uuid)].set_result(answer)

    monkeypatch.setattr(ServerGoalHandle, "succeed", succeed_and_answer)
    harness = make()
    harness.start(max_duration_s=3.0)
    harness.observe(0.0)
    _, result = at_full_time(harness)
    assert (result.reason, result.queries) == ("max_duration", 1)
