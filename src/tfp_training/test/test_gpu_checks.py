"""The checks of `tfp bench --device`, on the CPU and on a device that stands in for a GPU."""

import json
import subprocess
import sys

import pytest
import torch

import stand_in_gpu
from tfp_training.bench import short_runs
from tfp_training.bench.checks import DeviceChecks
from tfp_training.bench.synchronisations import synchronisations
from tfp_training.cli import main
from tfp_training.training.loss import HistoryLoss
from tiny_pi05 import needs_pi05


@pytest.fixture
def check(tmp_path):
    def by_name(*names):
        start = short_runs.starting_weights(tmp_path, "diffusion")
        found = DeviceChecks("cpu", tmp_path, names).run(start, None)
        return {each.name: (each.status, each.note) for each in found}

    return by_name


def passed(*names):
    return dict.fromkeys(names, ("passed", ""))


def test_another_device_gives_the_cpus_results_and_is_never_waited_for(tmp_path):
    names = ["query", "tfp_scan", "diffusion_waits", "resuming"]
    command = [sys.executable, stand_in_gpu.__file__, tmp_path, *names]
    found = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    assert {each["name"]: (each["status"], each["note"]) for each in found} == passed(*names)


def test_accumulation_checkpointing_and_workers_match_the_plain_run(check):
    names = "accumulation", "checkpointing", "workers"
    assert check(*names, "fp16") == {**passed(*names), "fp16": ("skipped", "needs a GPU")}


@needs_pi05
def test_two_sharded_processes_match_one_and_pi05_never_waits(check):
    names = "frozen_pi05_waits", "sharding", "pi05_sharding"
    assert check(*names) == passed(*names)


def test_the_checks_notice_a_loss_of_the_wrong_scale_and_a_wait(check, monkeypatch):
    forward = HistoryLoss.forward

    def summed(module, batch, carried):
        loss, memory = forward(module, batch, carried)
        return loss * int(batch.valid.any(1).sum()), memory

    monkeypatch.setattr(HistoryLoss, "forward", summed)
    found = check("accumulation", "diffusion_waits")
    assert [status for status, _ in found.values()] == ["failed", "failed"]
    assert "_local_scalar_dense" in found["diffusion_waits"][1]


def test_each_way_of_reading_a_value_counts_as_a_wait():
    values, cpu = torch.arange(4.0), torch.device("cpu")
    for work in (values.nonzero, values.tolist, values[0].item, lambda: values[values > 1]):
        assert len(synchronisations(work, cpu)) == 1
    assert synchronisations(values.unique, cpu)
    assert not synchronisations(lambda: values[values.long()] + 1, cpu)


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_asking_for_a_gpu_that_is_not_there_is_an_error(capsys):
    assert main(["bench", "--device", "cuda"]) == 2
    assert "'cpu'" in capsys.readouterr().err
