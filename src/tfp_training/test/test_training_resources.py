"""What a run says of its device and memory, and how it copes when its helpers fail."""

import itertools
import json
import shutil
from contextlib import closing
from types import SimpleNamespace

import pytest
import torch

from sample_takes import CONFIG, messages, write_take
from tfp_core.checkpoint import load_checkpoint
from tfp_core.checkpoint.weights import read_tensors, save_tensors
from tfp_core.config import load_config
from tfp_core.errors import TfpError
from tfp_core.policy import Policy
from tfp_training.bench.made_up import random_episodes
from tfp_training.data.cache import EpisodeCache
from tfp_training.data.loading import load_dataset
from tfp_training.training import feed, processes, run
from tfp_training.training.activations import Activations
from tfp_training.training.footprint import Footprint
from tfp_training.training.parcels import Parcel
from tfp_training.training.preparation import describe
from tfp_training.training.run import train
from tfp_training.training.steps import Steps
from tfp_training.training.trainer import Trainer
from tiny_pi05 import needs_pi05, pi05_config
from tiny_policies import tiny_config

QUICK = {"steps": 4, "save_every": 2, "warmup_steps": 1, "queries_per_episode": 2}
EPISODES = random_episodes(CONFIG, 3, 1.5)
GB = 10**9


def trainer_for(config):
    info = describe(config, EPISODES, [])
    accelerator = processes.make_accelerator(config, cpu=True)
    torch.manual_seed(0)
    return closing(Trainer(Policy(info.config, info.statistics), info, EPISODES, accelerator))


def as_bytes(batches):
    return (
        Parcel.of(batches, lambda size: torch.zeros(size, dtype=torch.uint8)).data.numpy().tobytes()
    )


def interrupt(step):
    raise KeyboardInterrupt


@pytest.mark.parametrize("segment_length", [None, 4])
def test_makers_that_take_turns_give_the_same_steps_as_one(segment_length):
    info = describe(tiny_config(**QUICK, segment_length=segment_length), EPISODES, [])
    steps = Steps(EPISODES, info, range(2, 4))
    alone = steps.starting_at(5, start := steps.new_lanes().progress)
    makers = [steps.starting_at(5, start, turn, 3) for turn in range(3)]
    for step in range(7):
        ours, theirs = next(makers[step % 3]), next(alone)
        assert (ours.progress, as_bytes(ours)) == (theirs.progress, as_bytes(theirs))


def test_a_thread_goes_on_where_the_workers_failed(monkeypatch, caplog):
    def loader(work, **_):
        yield from itertools.islice(work.deliveries(0, 1), 12)  # each buffer four times
        raise RuntimeError("Traceback:\nunable to allocate shared memory")

    monkeypatch.setattr(feed, "DataLoader", loader)
    with trainer_for(
        tiny_config(**QUICK, segment_length=9, workers=1, episodes_per_pass=3)
    ) as trainer:
        expected = trainer.steps.starting_at(0, trainer.steps.new_lanes().progress)
        for _ in range(14):
            assert as_bytes(trainer.next_batch()) == as_bytes(next(expected))
    assert "(unable to allocate shared memory)" in caplog.text and "--shm-size" in caplog.text


def test_losses_read_together_are_those_read_one_by_one_and_none_passes_unchecked():
    config, figures = tiny_config(**{**QUICK, "steps": 7, "save_every": 5}), []
    for at_once in (1, 3):
        with trainer_for(config) as trainer:
            given = [(*pair, trainer.step) for pair in run._steps(trainer, at_once)]
        figures.append([pair for *pair, _ in given])
    assert figures[0] == figures[1]
    assert [reached for *_, reached in given] == [3, 3, 3, 5, 5, 6, 7]
    with pytest.raises(TfpError, match="The loss is nan at step 5"):
        trainer.read([torch.tensor(loss) for loss in (1.0, torch.nan, torch.nan)])


@needs_pi05
def test_a_frozen_model_is_fed_ahead_and_survives_the_loss_of_its_cache():
    with trainer_for(pi05_config(**QUICK)) as trainer:
        expected = trainer.steps.starting_at(0, trainer.steps.new_lanes().progress)
        wanted = [as_bytes(next(expected)) for _ in range(3)]
        for step in range(3):
            batches = trainer.next_batch()
            assert as_bytes(batches) == wanted[step]
            trainer.learn(batches)
            if step == 0:
                assert as_bytes(trainer._feed._ahead.result()) == wanted[1]
                shutil.rmtree(trainer.steps.pooled.folder)


def test_the_processes_of_a_host_decode_each_bag_once(tmp_path, monkeypatch):
    bags = [write_take(tmp_path / f"take_{i}", messages(2 + i / 5)) for i in range(3)]
    decode, decoded = EpisodeCache._decode, []
    monkeypatch.setattr(
        EpisodeCache, "_decode", lambda *given: decoded.append(given[1].path) or decode(*given)
    )
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "2")
    for rank in range(2):
        accelerator = SimpleNamespace(local_process_index=rank, wait_for_everyone=lambda: None)
        processes.decode_own_share(bags, CONFIG, (), accelerator)
    assert len(load_dataset(bags, CONFIG).episodes) == 3
    assert decoded == [bags[0], bags[2], bags[1]]


def test_an_unusable_gpu_is_announced_unless_the_cpu_was_asked_for(monkeypatch, caplog):
    monkeypatch.setattr(processes, "gpu_works", lambda: False)
    monkeypatch.setattr(processes, "gpu_trouble", lambda: "The driver is too old.")
    processes.make_accelerator(CONFIG, cpu=True)
    assert not caplog.messages
    assert processes.make_accelerator(CONFIG).device.type == "cpu"
    assert "TRAINING ON THE CPU. The driver is too old." in caplog.text


def test_the_estimate_is_near_the_peak_that_torch_sees():
    for checkpointing in (False, True):
        config = tiny_config({"blocks": 4}, cadence_s=None, activation_checkpointing=checkpointing)
        with trainer_for(config) as trainer:
            trainer.learn(batches := trainer.next_batch())
            trainer.close()
            with torch.profiler.profile(profile_memory=True) as profiler:
                trainer.learn(batches)
        events = sorted(profiler.profiler.kineto_results.events(), key=lambda e: e.start_ns())
        peak = torch.tensor([e.nbytes() for e in events if e.name() == "[memory]"]).cumsum(0).max()
        assert 0.9 < trainer.footprint.activations(config.training, 1) / peak < 2


def test_what_does_not_fit_names_settings_that_would(caplog):
    one, two = Activations(16 * GB, 2 * GB), Activations(26 * GB, 3 * GB)
    footprint = Footprint(0, 13 * GB, (GB // 2,) * 22, one, two)
    plain = load_config("pi05_libero", ["training.shard=false"]).training
    plain = plain.model_copy(update={"activation_checkpointing": False, "episodes_per_pass": None})
    gpu = torch.device("cuda")
    with pytest.raises(
        TfpError, match=r"about 124.0 GB .* 75.0 GB free.* add .*training.shard=true"
    ):
        footprint.check(plain, 4, 75 * GB, gpu)
    sharded = plain.model_copy(update={"shard": True})
    footprint.check(sharded, 4, 80 * GB, gpu)
    assert not caplog.messages
    footprint.check(sharded, 4, 70 * GB, gpu)
    assert "add training.episodes_per_pass=2." in caplog.text
    assert "use 4 GPUs (torchrun --nproc-per-node 4) and add" in footprint.remedy(plain, 1, 40 * GB)
    assert "a smaller model" in footprint.remedy(plain, 1, 8 * GB)


def test_running_out_of_memory_names_settings_that_resuming_accepts(tmp_path, monkeypatch):
    learn = Trainer.learn

    def hungry(trainer, batches):
        if trainer.step == 2 and len(batches.passes) == 1:
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB. GPU 0")
        return learn(trainer, batches)

    monkeypatch.setattr(Trainer, "learn", hungry)
    said = []
    with pytest.raises(TfpError, match=r"allocate 2.00 GiB\). Lower training.episodes_per_pass"):
        train(tiny_config(**QUICK), EPISODES, tmp_path, cpu=True, say=said.append)
    smaller = tiny_config(**QUICK, episodes_per_pass=1, activation_checkpointing=True)
    assert train(smaller, EPISODES, tmp_path, resume=True, cpu=True).step == 4
    assert said[0].startswith("On CPU, expect ")


@needs_pi05
def test_a_run_from_before_a_setting_keeps_its_meaning(tmp_path, caplog):
    with pytest.raises(KeyboardInterrupt):
        train(pi05_config(**QUICK), EPISODES, tmp_path, cpu=True, on_save=interrupt)
    tensors, metadata = read_tensors(path := tmp_path / "resume.safetensors")
    newer = pi05_config({"prompt": "base"}, **QUICK)
    with pytest.raises(TfpError, match="prompt was task, and is now base"):
        train(newer, EPISODES, tmp_path, resume=True, cpu=True)
    info = json.loads(metadata["info"])
    del info["config"]["model"]["backbone"]["prompt"]
    save_tensors(tensors, path, {**metadata, "info": json.dumps(info)})
    train(newer, EPISODES, tmp_path, resume=True, cpu=True)
    assert load_checkpoint(tmp_path).info.config.model.backbone.prompt == "task"
    assert "goes on as it began: model.backbone.prompt was task" in caplog.text
