"""A second device that computes on the CPU, and refuses what a GPU refuses.

Its tensors cannot meet the CPU's in one operation, nor become NumPy arrays, and code that asks
`is_cpu` takes its other branch. It has no mixed precision.

A device cannot be unregistered, so this runs as a program:
FOLDER CHECK..., which prints those checks of `tfp bench` as JSON.
"""

import json
import os
import sys
from dataclasses import asdict
from pathlib import Path

import pytest
import torch
from torch.utils._python_dispatch import return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

aten = torch.ops.aten
NAME = "standin"
MAY_CROSS = (aten.copy_, aten._to_copy)
INDEXING = (aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_)


class Remote(torch.Tensor):
    @staticmethod
    def __new__(cls, values):
        outer = torch.Tensor._make_wrapper_subclass(
            cls,
            values.shape,
            strides=values.stride(),
            storage_offset=values.storage_offset(),
            dtype=values.dtype,
            device=f"{NAME}:0",
        )
        torch._C._set_conj(outer, values.is_conj())
        torch._C._set_neg(outer, values.is_neg())
        outer.values = values
        return outer

    __torch_function__ = torch._C._disabled_torch_function_impl

    def tolist(self):
        return self.cpu().tolist()

    def __deepcopy__(self, _):
        return self.detach().clone()

    @classmethod
    def __torch_dispatch__(cls, operation, types, arguments=(), options=None):
        options, kind = options or {}, operation.overloadpacket
        checked = (arguments[0], arguments[2:]) if kind in INDEXING else (arguments, options)
        for value in () if kind in MAY_CROSS else tree_leaves(checked):
            if isinstance(value, torch.Tensor) and not isinstance(value, Remote) and value.ndim:
                raise RuntimeError(f"{operation}: expected all tensors to be on the same device")

        def local(value):
            if isinstance(value, torch.device):
                return torch.device("cpu")
            return value.values if isinstance(value, Remote) else value

        result = operation(*tree_map(local, arguments), **tree_map(local, options))
        if (options.get("device") or torch.device(NAME)).type == "cpu":
            return result
        if kind is aten.copy_:
            return arguments[0]
        result = tree_map_only(torch.Tensor, Remote, result)
        if result is None:
            return None
        return return_and_correct_aliasing(operation, arguments, options, result)


def register():
    _setup_privateuseone_for_python_backend(NAME)
    library = torch.library.Library("aten", "IMPL")

    def factory(operation):
        return lambda *given, **options: Remote(operation(*given, **{**options, "device": "cpu"}))

    def copy(source, target, non_blocking=False):
        getattr(target, "values" if isinstance(target, Remote) else "data").copy_(
            source.values if isinstance(source, Remote) else source
        )
        return target

    for operation in (
        *(aten.empty.memory_format, aten.empty_strided.default, aten.eye.default, aten.eye.m),
        *(aten.arange.default, aten.arange.start, aten.arange.start_step),
    ):
        library.impl(operation, factory(operation), "PrivateUse1")
    library.impl("_copy_from", copy, "PrivateUse1")
    getattr(torch, NAME).get_amp_supported_dtype = lambda: [torch.bfloat16, torch.float16]
    getattr(torch, NAME).get_rng_state = lambda *_: torch.get_rng_state()
    getattr(torch, NAME).set_rng_state = lambda state, *_: torch.set_rng_state(state)
    return library


def main(folder, *names):
    from tfp_training.bench import short_runs
    from tfp_training.bench.checks import DeviceChecks
    from tfp_training.bench.synchronisations import synchronisations
    from tfp_training.training import processes

    library = register()
    remote = torch.ones(2, device=NAME)
    for refused in (lambda: remote + torch.ones(2), remote.numpy):
        with pytest.raises((RuntimeError, TypeError)):
            refused()
    blocking = (remote.tolist, lambda: torch.ones(2).to(NAME), lambda: remote[[0, 1]])
    assert all(synchronisations(work, remote.device) for work in blocking)
    accelerator = processes.Accelerator

    def on_the_stand_in(cpu, **options):
        os.environ["ACCELERATE_TORCH_DEVICE"] = "cpu" if cpu else f"{NAME}:0"
        return accelerator(cpu=cpu, **options)

    processes.Accelerator, processes.gpu_works = on_the_stand_in, lambda: True
    torch.autograd.set_multithreading_enabled(False)
    checkpoint = short_runs.starting_weights(Path(folder), "diffusion")
    episode = short_runs.episodes_for(checkpoint.info.config)[0]
    checks = DeviceChecks(f"{NAME}:0", Path(folder), names).run(checkpoint, episode)
    print(json.dumps([asdict(check) for check in checks]))
    del library


if __name__ == "__main__":
    main(*sys.argv[1:])
