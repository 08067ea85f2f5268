"""The inference server and its client, over real gRPC on loopback."""

import json
import signal
import subprocess
import sys
import threading
from dataclasses import replace
from pathlib import Path

import grpc
import numpy as np
import pytest
from safetensors.numpy import load, save

from served import serving
from tfp_core.checkpoint import load_checkpoint, read_info
from tfp_core.errors import TfpError
from tfp_core.runner import Runner
from tfp_core.runtimes import make_runtime
from tfp_core.serving import wire
from tfp_core.serving.server import required_token
from tfp_training.cli import main
from tiny_pi05 import needs_pi05, pi05_checkpoint
from tiny_policies import observations, random_checkpoint, tiny_config

TOKEN = "0123456789abcdef"
TIMES_S = [0.0, 0.1, 0.35, 0.4]


@pytest.fixture(autouse=True)
def no_token(monkeypatch):
    monkeypatch.delenv(wire.TOKEN_VARIABLE, raising=False)


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    return random_checkpoint(tmp_path_factory.mktemp("served"))


def connect(server, timeout_s=60.0):
    remote = load_checkpoint(f"tfp://{server.address}")
    return Runner(remote, runtime=make_runtime(remote, server_timeout_s=timeout_s))


def port_of(server):
    return int(server.address.rpartition(":")[2])


def episode(runner, instruction=None):
    runner.reset(instruction)
    queries = [runner.query(observation) for observation in observations(TIMES_S)]
    parts = [(q.chunk.positions.ravel(), q.state, q.time_constants_s, [q.dt_s]) for q in queries]
    return np.array([np.concatenate(part) for part in parts])


@pytest.mark.parametrize(
    "make",
    [
        random_checkpoint,
        lambda path: random_checkpoint(path, tiny_config(memory={"kind": "none"})),
        pytest.param(pi05_checkpoint, marks=needs_pi05),
    ],
)
def test_a_served_checkpoint_answers_exactly_as_a_local_one(tmp_path, make):
    local = make(tmp_path)
    with serving(local) as server:
        assert read_info(f"tfp://{server.address}") == local.info
        for instruction in (None, "Tunk den Teebeutel, schön langsam."):
            expected = episode(Runner(local, runtime="torch"), instruction)
            assert np.array_equal(episode(connect(server), instruction), expected)


def test_clients_share_a_server_without_sharing_memory(checkpoint):
    with serving(checkpoint) as server:
        alone, first, second = episode(connect(server)), connect(server), connect(server)
        for observation in observations(TIMES_S):
            second.query(replace(observation, state=observation.state + 1))
            last = first.query(observation)
    assert np.array_equal(last.chunk.positions.ravel(), alone[-1][:32])


def test_a_lost_reply_leaves_the_episode_as_if_the_frame_was_dropped(checkpoint):
    runtime, free = make_runtime(checkpoint, "torch"), threading.Event()
    infer = runtime.infer
    runtime.infer = lambda *request: free.wait(60) and infer(*request)
    free.set()
    first, lost, third = observations(TIMES_S[:3])
    with serving(checkpoint, runtime) as server:
        runner, untroubled = connect(server), connect(server)
        runner.query(first)
        free.clear()
        patient, runner.runtime = runner.runtime, connect(server, timeout_s=0.2).runtime
        with pytest.raises(TfpError, match=r"gave no answer in 0\.2 s"):
            runner.query(lost)
        free.set()
        runner.runtime = patient
        untroubled.query(first)
        after, expected = runner.query(third), untroubled.query(third)
    assert after.dt_s == 0.35 and np.array_equal(after.state, expected.state)


def test_a_restarted_server_carries_on_unless_its_checkpoint_changed(checkpoint, tmp_path):
    first, second, third = observations(TIMES_S[:3])
    with serving(checkpoint) as server:
        runner = connect(server)
        runner.query(first)
    with pytest.raises(TfpError, match=f"{server.address}: cannot be reached"):
        runner.query(second)
    with serving(checkpoint, port=port_of(server)):
        assert runner.query(second).dt_s == 0.1
    other = random_checkpoint(tmp_path, tiny_config(seed=1))
    with serving(other, port=port_of(server)), pytest.raises(TfpError, match="another checkpoint"):
        runner.query(third)


def test_a_port_is_never_shared(checkpoint):
    with (
        serving(checkpoint) as server,
        pytest.raises(TfpError, match="port is taken"),
        serving(checkpoint, port=port_of(server)),
    ):
        pass


def test_only_loopback_goes_without_a_token(monkeypatch):
    assert [required_token(host) for host in ("127.0.0.1", "localhost", "::1")] == ["", "", ""]
    for host in ("0.0.0.0", "::", "", "gpu-host"):
        with pytest.raises(TfpError, match="needs a token"):
            required_token(host)
    monkeypatch.setenv(wire.TOKEN_VARIABLE, "short")
    with pytest.raises(TfpError, match="must be 16 to 256"):
        required_token("0.0.0.0")
    monkeypatch.setenv(wire.TOKEN_VARIABLE, TOKEN)
    assert required_token("0.0.0.0") == TOKEN


@pytest.mark.parametrize("given", ["", TOKEN[::-1]])
def test_every_call_needs_the_servers_token(checkpoint, monkeypatch, given):
    monkeypatch.setenv(wire.TOKEN_VARIABLE, TOKEN)
    with serving(checkpoint) as server:
        runner = connect(server)
        assert len(episode(runner)) == len(TIMES_S)
        monkeypatch.setenv(wire.TOKEN_VARIABLE, given)
        for call in (lambda: connect(server), lambda: episode(runner)):
            with pytest.raises(TfpError, match="refuses this token"):
                call()


def test_bad_requests_are_refused_and_the_server_goes_on(checkpoint):
    # A request of protocol version 1, which every later release must still take.
    good = (Path(__file__).parent / "formats" / "serve_request_1.safetensors").read_bytes()

    def changed(**arrays):
        return save({**load(good), **arrays})

    bad = {
        b"not tensors": "not safetensors",
        changed(extra=np.zeros(1)): "must hold exactly",
        changed(memory=np.zeros(9, np.float32)): r"memory is float32 \(9,\)",
        changed(joints=np.array([np.nan, 0], np.float32)): "joints is not finite",
        changed(dt_s=np.array([-0.1])): "must be positive",
        good + bytes(wire.max_request_bytes(checkpoint.info.config)): "RESOURCE_EXHAUSTED",
    }
    direct = [("grpc.enable_http_proxy", 0)]
    with serving(checkpoint) as server, grpc.insecure_channel(server.address, direct) as channel:
        infer = channel.unary_unary("/tfp.v1.Inference/Infer")
        options = {"timeout": 60, "metadata": [("tfp-checkpoint", checkpoint.identity)]}
        for request, message in bad.items():
            with pytest.raises(grpc.RpcError, match=message):
                infer(request, **options)
        assert load(infer(good, **options))["actions"].shape == (16, 2)


@pytest.mark.parametrize("address", ["", "host:port", "host:99999", "http://host:1"])
def test_an_address_is_a_host_and_a_port(address):
    with pytest.raises(TfpError, match="Give HOST or HOST:PORT"):
        load_checkpoint(f"tfp://{address}")


def test_a_served_checkpoint_has_no_weights_or_device_here(checkpoint, capsys):
    with serving(checkpoint) as server:
        remote = load_checkpoint(f"tfp://{server.address}")
    with pytest.raises(TfpError, match="needs the weights"):
        _ = remote.policy
    with pytest.raises(TfpError, match="Give them to `tfp serve`"):
        make_runtime(remote, device="cuda")
    assert main(["serve", f"tfp://{server.address}"]) == 2
    assert "is a server already" in capsys.readouterr().err


CLIENT = """
import json, sys
from tfp_core.checkpoint import load_checkpoint
from tfp_core.runner import Runner
Runner(load_checkpoint(sys.argv[1])).warm_up()
print(json.dumps(list({"torch", "transformers", "onnxruntime"} & sys.modules.keys())))
"""


def test_the_command_serves_a_client_without_torch_until_it_is_stopped(checkpoint):
    make_runtime(checkpoint)  # exports, so that the server need not import torch either
    command = [sys.executable, "-m", "tfp_training", "serve", checkpoint.path, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = server.stdout.readline().strip()
            assert address.startswith("tfp://127.0.0.1:")
            assert (
                json.loads(subprocess.check_output([sys.executable, "-c", CLIENT, address])) == []
            )
            server.send_signal(signal.SIGTERM)
            assert server.wait(60) == 0
        finally:
            server.kill()
