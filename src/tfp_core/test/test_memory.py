import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tfp_core.memory import NoMemory, TemporalFlowMemory, relax

unit = st.floats(-1, 1)
taus = st.floats(1e-3, 1e3)
intervals = st.floats(0, 100)
both_parameterisations = pytest.mark.parametrize("bounds", [None, (0.1, 9.0)])


def flow(state, candidate, tau_s, dt_s):
    values = (torch.tensor(v, dtype=torch.float64) for v in (state, candidate, tau_s, dt_s))
    return relax(*values).state.item()


def random_memory(bounds):
    torch.manual_seed(0)
    memory = TemporalFlowMemory(5, 16, bounds)
    torch.nn.init.normal_(memory.tau_head.weight)
    return memory


@given(unit, unit, taus)
def test_no_time_changes_nothing(state, candidate, tau_s):
    assert flow(state, candidate, tau_s, 0.0) == state


@given(unit, unit, taus, intervals, intervals)
def test_more_time_is_never_further_from_the_candidate(state, candidate, tau_s, first, more):
    near, nearer = (
        abs(flow(state, candidate, tau_s, dt) - candidate) for dt in (first, first + more)
    )
    assert nearer <= near + 1e-12


@given(unit, unit, taus, intervals, intervals)
def test_intervals_compose(state, candidate, tau_s, first, second):
    in_two = flow(flow(state, candidate, tau_s, first), candidate, tau_s, second)
    assert in_two == pytest.approx(flow(state, candidate, tau_s, first + second), abs=1e-12)


@given(unit, unit, taus, intervals)
def test_the_state_stays_between_its_start_and_the_candidate(state, candidate, tau_s, dt_s):
    low, high = sorted((state, candidate))
    assert low - 1e-12 <= flow(state, candidate, tau_s, dt_s) <= high + 1e-12


@both_parameterisations
def test_the_update_is_the_papers(bounds):
    memory, features, state = random_memory(bounds), torch.randn(3, 5), torch.rand(3, 16)
    dt_s, joined = torch.tensor([0.0, 0.1, 2.5]), torch.cat([features, state], 1)
    pace = memory.tau_head(joined)
    tau_s = 0.1 + 8.9 * pace.sigmoid() if bounds else torch.nn.functional.softplus(pace) + 1e-6
    kept = torch.exp(-dt_s[:, None] / tau_s)
    step = memory(features, state, dt_s)
    expected = kept * state + (1 - kept) * memory.candidate_head(joined).tanh()
    torch.testing.assert_close(tuple(step), (expected, tau_s, 1 - kept))
    assert torch.equal(step.state[0], state[0])


@both_parameterisations
@given(st.floats(0, 1e4), st.floats(0, 1e6))
def test_any_input_leaves_the_state_bounded(bounds, size, dt_s):
    states = random_memory(bounds).unroll(size * torch.randn(2, 6, 5), torch.full((2, 6), dt_s))
    assert states.abs().max() <= 1 + 1e-6


def test_bounded_time_constants_start_geometric_and_memory_at_zero():
    memory = TemporalFlowMemory(5, 16, (0.1, 9.0))
    assert not memory.initial_state(2).any()
    tau_s = memory(torch.randn(1, 5), memory.initial_state(), torch.ones(1)).time_constants_s[0]
    expected = torch.logspace(math.log10(0.101), math.log10(9 / 1.01), 16)
    torch.testing.assert_close(tau_s, expected, rtol=1e-4, atol=0)


@both_parameterisations
def test_a_sequence_equals_its_steps_and_padding_changes_nothing(bounds):
    memory, features, dt_s = random_memory(bounds), torch.randn(1, 9, 5), torch.rand(1, 9)
    valid = torch.tensor([[0, 1, 1, 0, 1, 1, 1, 0, 0]], dtype=torch.bool)
    features[~valid], dt_s[~valid] = math.nan, math.nan
    states, state = memory.unroll(features, dt_s, valid), memory.initial_state()
    for step in range(9):
        if valid[0, step]:
            state = memory(features[:, step], state, dt_s[:, step]).state
        torch.testing.assert_close(states[:, step], state)
    assert torch.equal(states[:, 8], states[:, 6])
    states.sum().backward()
    assert all(p.grad.isfinite().all() and p.grad.any() for p in memory.parameters())


def test_the_update_is_float32_under_mixed_precision():
    memory, features, dt_s = random_memory(None), torch.randn(2, 4, 5).bfloat16(), torch.rand(2, 4)
    with torch.autocast("cpu", torch.bfloat16):
        mixed = memory.unroll(features, dt_s)
        step = memory(features[:, 0], memory.initial_state(2), dt_s[:, 0])
    assert torch.equal(mixed, memory.unroll(features.float(), dt_s))
    torch.testing.assert_close(step.state, mixed[:, 0])


def test_no_memory_carries_nothing():
    assert NoMemory().unroll(torch.randn(2, 4, 5), torch.rand(2, 4)).shape == (2, 4, 0)
