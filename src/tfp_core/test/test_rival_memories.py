import math
from typing import get_args

import numpy as np
import pytest
import torch

from tfp_core.config import MemoryConfig, load_config
from tfp_core.errors import TfpError
from tfp_core.memory import ABLATIONS, TemporalFlowMemory
from tfp_core.memory.temporal_flow.config import Ablation
from tfp_core.plugins import MEMORIES
from tfp_core.policy import Policy, make_memory
from tfp_core.runner import Runner
from tiny_policies import observations, random_checkpoint, tiny_config

KINDS = [kind for kind in MEMORIES.names() if MemoryConfig(kind=kind).is_built_in]
VARIANTS = {kind: {"kind": kind} for kind in KINDS if kind != "none"} | {
    name: {"ablation": name} for name in get_args(Ablation)
}
every_variant = pytest.mark.parametrize("name", VARIANTS)


def config_of(name):
    return MemoryConfig(channels=8, s4d_modes=3, time_constants="softplus", **VARIANTS[name])


def memory_of(name):
    torch.manual_seed(0)
    memory = make_memory(config_of(name), 5)
    for weight in memory.parameters():
        if weight.requires_grad:
            weight.data += 0.2 * torch.randn_like(weight)
    return memory


def changes(memory, part, *, features=False, state=False, dt=False):
    """Whether a part of the step depends on the inputs that are named."""
    first = torch.randn(1, 5), torch.rand(1, memory.channels), torch.tensor([0.1])
    second = [2 * x if other else x for x, other in zip(first, (features, state, dt), strict=True)]
    return not torch.equal(getattr(memory(*first), part), getattr(memory(*second), part))


def test_every_ablation_in_the_config_exists():
    assert set(get_args(Ablation)) == set(ABLATIONS)


@pytest.mark.parametrize("bounds_s", [None, (0.05, 10.0)])
@pytest.mark.parametrize("scale", [1, 1000])
def test_the_scan_finds_the_cells_own_states_at_any_scale(bounds_s, scale):
    torch.manual_seed(0)
    memory = TemporalFlowMemory(5, 8, bounds_s)
    torch.nn.init.normal_(memory.tau_head.weight, std=0.3)
    features, dt_s = scale * torch.randn(3, 20, 5), torch.rand(3, 20)
    states, state = memory.unroll(features, dt_s, dt_s > 0), memory.initial_state(3)
    for step in range(20):
        state = memory(features[:, step], state, dt_s[:, step]).state
        torch.testing.assert_close(states[:, step], state, atol=1e-4, rtol=1e-4)


@every_variant
def test_a_history_gives_the_states_and_gradients_of_its_steps(name):
    memory = memory_of(name)
    assert memory.channels == config_of(name).state_width
    valid = torch.tensor([[0, 1, 1, 0, 1, 1, 1, 1, 0], [1] * 9], dtype=torch.bool)
    features = torch.randn(2, 9, 5, requires_grad=True)
    start = torch.rand(2, memory.channels, requires_grad=True)
    dt_s, weights = 0.05 + 0.1 * torch.randint(4, (2, 9)), torch.randn(2, 9, memory.channels)
    leaves = [features, start, *(w for w in memory.parameters() if w.requires_grad)]

    state, stepped = start, []
    for step in range(9):
        updated = memory(features[:, step], state, dt_s[:, step]).state
        stepped.append(state := torch.where(valid[:, step, None], updated, state))
    padded = features.where(valid[..., None], math.nan), dt_s.where(valid, math.nan)
    both = memory.unroll(*padded, valid, start), torch.stack(stepped, 1)
    torch.testing.assert_close(*both, atol=1e-4, rtol=1e-4)
    gradients = [torch.autograd.grad((states * weights).sum(), leaves) for states in both]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-3)
    with torch.no_grad():
        torch.testing.assert_close(memory.unroll(*padded, valid, start), both[0])


@every_variant
def test_only_the_timed_memories_read_the_interval(name):
    assert changes(memory_of(name), "state", dt=True) == (name not in ("history", "gru", "s4d"))


@pytest.mark.parametrize(
    ("name", "from_features", "from_state"),
    [
        ("tfp", True, True),
        ("static_tau", False, False),
        ("tau_from_observation", True, False),
        ("tau_from_memory", False, True),
    ],
)
def test_what_the_time_constants_depend_on(name, from_features, from_state):
    assert changes(memory_of(name), "time_constants_s", features=True) == from_features
    assert changes(memory_of(name), "time_constants_s", state=True) == from_state


def test_a_candidate_without_history_is_where_any_state_ends_up():
    def ends(name):
        states = torch.rand(2, 8)
        return memory_of(name)(torch.ones(2, 5), states, torch.full((2,), 1e3)).state

    assert torch.allclose(*ends("candidate_without_history"), atol=1e-6)
    assert not torch.allclose(*ends("tfp"), atol=1e-3)


def test_the_update_rule_ablations():
    given = torch.randn(1, 5), torch.rand(1, 8), torch.tensor([0.3])
    assert len(memory_of("scalar_tau")(*given).time_constants_s.unique()) == 1
    rational = memory_of("rational_retention")(*given)
    torch.testing.assert_close(1 - rational.write_gains, 1 / (1 + 0.3 / rational.time_constants_s))
    assert not changes(memory_of("reset_each_observation"), "state", state=True)


@pytest.mark.parametrize("name", ["learned_gate", "static_tau", "tau_from_memory"])
def test_under_one_seed_an_ablation_starts_as_the_full_memory_at_10_hz(name):
    given, states = (torch.randn(1, 5), torch.rand(1, 8), torch.tensor([0.1])), []
    for variant in ("tfp", name):
        torch.manual_seed(3)
        states.append(make_memory(config_of(variant), 5)(*given).state)
    torch.testing.assert_close(*states)


def test_s4d_holds_its_input_exactly_between_observations():
    memory, features = memory_of("s4d_dt"), torch.randn(1, 1, 5)
    in_one = memory.unroll(features, torch.tensor([[0.4]]))
    in_three = memory.unroll(features.expand(1, 3, 5), torch.tensor([[0.1, 0.25, 0.05]]))
    torch.testing.assert_close(in_one[:, -1], in_three[:, -1])


def test_a_short_history_forgets_what_is_older_than_its_frames():
    features = torch.randn(1, 5, 5).repeat(2, 1, 1)
    features[0, 0] += 1
    first, second = memory_of("history").unroll(features, torch.ones(2, 5))
    assert not torch.allclose(first[3], second[3])
    torch.testing.assert_close(first[4], second[4])


def test_under_one_seed_every_kind_shares_the_backbone_and_projection(tmp_path):
    statistics, shared = random_checkpoint(tmp_path).info.statistics, []
    for kind in ("tfp", "gru_dt", "s4d"):
        torch.manual_seed(1)
        weights = Policy(tiny_config(memory={"kind": kind}), statistics).stored_weights()
        shared.append({k: v for k, v in weights.items() if not k.startswith("memory.")})
    torch.testing.assert_close(shared[0], shared[1])
    torch.testing.assert_close(shared[0], shared[2])


@every_variant
def test_each_runs_from_its_checkpoint_in_onnx_as_in_torch(name, tmp_path):
    checkpoint = random_checkpoint(tmp_path, tiny_config(memory=VARIANTS[name]))
    runners = [Runner(checkpoint, runtime=runtime) for runtime in ("onnx", "torch")]
    forgetful = Runner(checkpoint, runtime="torch", clear_memory=True)
    for observation in observations([1.0, 1.1, 1.45, 1.5]):
        exported, eager = (runner.query(observation) for runner in runners)
        np.testing.assert_allclose(exported.chunk.positions, eager.chunk.positions, atol=1e-4)
        np.testing.assert_allclose(exported.state, eager.state, atol=1e-4)
        assert exported.time_constants_s.shape == eager.time_constants_s.shape
        blank = forgetful.query(observation).chunk.positions
    remembers = not np.array_equal(blank, eager.chunk.positions)
    assert remembers == (name not in ("no_conditioning", "reset_each_observation"))


def test_only_tfp_can_be_ablated():
    with pytest.raises(TfpError, match="ablation 'static_tau' needs kind tfp, not gru"):
        load_config("button_press", ["model.memory.kind=gru", "model.memory.ablation=static_tau"])
