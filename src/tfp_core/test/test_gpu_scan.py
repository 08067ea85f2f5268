"""The scans that a GPU runs, against the plain loop."""

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from tfp_core.memory import ABLATIONS, GruMemory, Memory, S4dMemory, TemporalFlowMemory, blocks


class Graph(TorchDispatchMode):
    """Like a CUDA graph, it repeats operations on the memory that they had, and runs no Python."""

    replays = 0

    def __init__(self, work, _):
        super().__init__()
        self.operations = []
        with self:
            work()

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        assert torch.Tag.data_dependent_output not in operation.tags, operation
        assert torch.Tag.dynamic_output_shape not in operation.tags, operation
        assert operation is not torch.ops.aten.lift_fresh.default, "a copy from the host"
        result = operation(*arguments, **(options or {}))
        if not operation.is_view:
            fixed = [a.detach() if isinstance(a, torch.Tensor) else a for a in arguments]
            self.operations.append((operation, fixed, options or {}, result))
        return result

    def __call__(self):
        Graph.replays += 1
        for operation, arguments, options, result in self.operations:
            fresh = operation(*arguments, **options)
            for old, new in zip(tree_leaves(result), tree_leaves(fresh), strict=True):
                old.copy_(new)


MEMORIES = {
    "tfp": lambda: TemporalFlowMemory(5, 6, (0.1, 5.0)),
    "gru": lambda: GruMemory(5, 6, timed=True),
    "s4d": lambda: S4dMemory(5, 4, 2, timed=True),
    **{name: (lambda kind=kind: kind(5, 6)) for name, kind in ABLATIONS.items()},
}


@pytest.mark.parametrize("name", MEMORIES)
def test_replayed_blocks_give_the_loops_states_and_gradients_as_the_weights_move(name, monkeypatch):
    monkeypatch.setattr(blocks, "_record", Graph)
    torch.manual_seed(0)
    memory = MEMORIES[name]()
    for steps in (70, 1, 33, 8):
        for weight in memory.parameters():
            weight.data = weight.data + 0.1 * torch.randn_like(weight)
        features = torch.randn(2, steps, 5, requires_grad=True)
        valid = torch.arange(steps) < torch.tensor([[steps], [steps // 2 + 1]])
        dt_s, start = (0.05 + torch.rand(2, steps)) * valid, 0.1 * torch.randn(2, memory.channels)
        wanted, slopes = [features, *memory.parameters()], torch.randn(2, steps, memory.channels)
        plain = Memory._unroll(memory, features, dt_s, valid, start)
        with blocks.also_on_cpu():
            ours = memory.unroll(features, dt_s, valid, start)
            gradients = torch.autograd.grad(ours, wanted, slopes)
        torch.testing.assert_close(
            (ours, gradients),
            (plain, torch.autograd.grad(plain, wanted, slopes)),
            atol=2e-4,
            rtol=2e-4,
        )


def test_a_history_takes_one_launch_for_each_32_steps_either_way(monkeypatch):
    monkeypatch.setattr(blocks, "_record", Graph)
    monkeypatch.setattr(Graph, "replays", 0)
    with blocks.also_on_cpu():
        MEMORIES["tfp"]().unroll(torch.randn(1, 90, 5), torch.rand(1, 90)).sum().backward()
    assert Graph.replays == 6
