"""The live node with pi0.5, and with a server in place of its own weights."""

from contextlib import ExitStack, closing

import pytest
import rclpy

from policy_harness import Harness
from served import serving
from tfp_bringup import plan
from tfp_core.checkpoint import load_checkpoint
from tfp_core.errors import TfpError
from tiny_pi05 import needs_pi05, pi05_checkpoint
from tiny_policies import random_checkpoint, tiny_config


@pytest.fixture
def make():
    context = rclpy.Context()
    context.init()
    with ExitStack() as harnesses:
        yield lambda path, **more: harnesses.enter_context(closing(Harness(context, path, **more)))
    context.shutdown()


def actions(harness, instruction):
    before = len(harness.chunks)
    harness.start(instruction=instruction)
    for t in (0.0, 0.1, 0.35):
        harness.observe(t)
    harness.until(lambda: len(harness.chunks) == before + 3)
    harness.cancel()
    harness.memory.clear()
    return [list(p.positions) for chunk in harness.chunks[before:] for p in chunk.trajectory.points]


@needs_pi05
def test_pi05_follows_the_goals_instruction_alike_locally_and_through_a_server(make, tmp_path):
    checkpoint = pi05_checkpoint(tmp_path)
    local = actions(make(tmp_path), "Lift the lid.")
    with serving(checkpoint) as server:
        remote = {"server": server.address, "server_timeout_s": 60.0}
        assert actions(make("not_on_this_computer", **remote), "Lift the lid.") == local
        default = actions(make("not_on_this_computer", **remote), "")
    assert default != local and default == actions(make(tmp_path), "Dip it.")


def test_a_dead_server_ends_the_episode_with_the_event_that_holds_the_arm(make, tmp_path):
    with serving(random_checkpoint(tmp_path)) as server:
        harness = make("", server=server.address, server_timeout_s=60.0)
        harness.start()
        harness.observe(0.0)
    harness.set_clock(0.1)
    harness.publish(0.1)
    result = harness.result()
    assert (result.reason, result.queries) == ("inference_failed", 1)
    assert f"Server {server.address}: cannot be reached" in result.detail
    harness.until(lambda: harness.events[-1].kind == "ended")
    assert server.address in harness.events[-1].detail


def test_a_launch_checks_the_servers_checkpoint_and_compares_it_with_a_local_one(tmp_path):
    with serving(load_checkpoint("tea_steeping")) as server:
        given = {"server": server.address, "compare": "tea_steeping"}
        policies = [n.parameters for n in plan("tea_steeping", given).nodes if "policy" in n.name]
        assert [(p["checkpoint"], p["server"]) for p in policies] == [
            (f"tfp://{server.address}", ""),
            ("tea_steeping", ""),
        ]
        with pytest.raises(TfpError, match="trained in simulation"):
            plan("tea_steeping", {**given, "robot": "a1"})
        with pytest.raises(TfpError, match="Leave checkpoint:= out"):
            plan("tea_steeping", {**given, "checkpoint": "tea_steeping"})


def test_a_lockstep_checkpoint_never_runs_live(make, tmp_path):
    config = tiny_config()
    model = config.model.model_copy(update={"lockstep": True, "horizon": 4})
    random_checkpoint(tmp_path, config.model_copy(update={"model": model}))
    with pytest.raises(TfpError, match="lockstep"):
        make(tmp_path)
