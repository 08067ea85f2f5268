"""What a run keeps, holds out and says."""

import json
import shutil
from dataclasses import replace

import pytest
import torch
from safetensors.torch import load_file

from sample_takes import CONFIG, messages, write_take
from tfp_core.checkpoint import read_info
from tfp_training.cli import main
from tfp_training.data.loading import load_dataset, load_episode
from tfp_training.training.preparation import describe
from tfp_training.training.run import train
from tfp_training.training.trainer import Trainer
from tfp_training.training.validation import has_turned_up
from tiny_policies import tiny_config

QUICK = {"steps": 5, "save_every": 1, "warmup_steps": 1, "queries_per_episode": 2}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("takes")
    for index in range(4):
        write_take(folder / f"take_{index}", messages(6 + index / 5))
    return folder


@pytest.fixture(scope="module")
def episodes(data):
    return list(load_dataset([data], CONFIG).episodes)


def weights(folder):
    return load_file(folder / "weights.safetensors")


def test_the_best_weights_outlast_a_resume_and_a_rise_is_reported(
    tmp_path, episodes, monkeypatch, caplog
):
    def validate(trainer, _):
        trainer.validation_losses[trainer.step] = [0.5, 0.2, 0.3, 0.4, 0.25][trainer.step - 1]
        return trainer.validation_losses[trainer.step]

    def die(step, _):
        if step == 2:
            raise KeyboardInterrupt

    monkeypatch.setattr(Trainer, "validate", validate)
    with pytest.raises(KeyboardInterrupt):
        train(tiny_config(**QUICK), episodes, tmp_path, report=die)
    at_step_2 = weights(tmp_path)
    last = train(tiny_config(**QUICK), episodes, tmp_path, resume=True)
    best = read_info(tmp_path / "best")
    assert last == read_info(tmp_path)
    assert (best.step, best.validation_loss, last.step, last.validation_loss) == (2, 0.2, 5, 0.25)
    torch.testing.assert_close(weights(tmp_path / "best"), at_step_2, rtol=0, atol=0)
    (warning,) = caplog.messages
    assert "from 0.2000 at step 2 to 0.4000 at step 4" in warning and "real_takes" in warning


@pytest.mark.parametrize("losses", [[], [3, 2, 1], [1, 2], [1, 1.1, 1.1], [1, 2, 1.05]])
def test_a_wobble_is_no_rise(losses):
    assert not has_turned_up(dict(enumerate(losses)))


@pytest.mark.parametrize("content", [None, b"cut"])
def test_resuming_a_finished_run_restores_its_weights(tmp_path, episodes, content):
    train(tiny_config(**QUICK), episodes, tmp_path)
    before = {name: tensor.clone() for name, tensor in weights(tmp_path).items()}
    (tmp_path / "weights.safetensors").unlink()
    if content:
        (tmp_path / "weights.safetensors").write_bytes(content)
    train(tiny_config(**QUICK), episodes, tmp_path, resume=True)
    torch.testing.assert_close(weights(tmp_path), before, rtol=0, atol=0)


def test_named_takes_are_held_out_wherever_they_lie(tmp_path, data, capsys):
    task, apart = tmp_path / "task.yaml", write_take(tmp_path / "apart", messages(7))
    task.write_text(tiny_config(**QUICK).model_dump_json())
    copy = shutil.copytree(data / "take_1", tmp_path / "copy")
    command = ["train", str(task), "--data", str(data), "--steps", "1", "--out"]
    named = ["--hold-out", str(apart), "--hold-out", str(copy)]
    assert main([*command, str(tmp_path / "run"), *named]) == 0
    stored = json.loads((tmp_path / "run" / "checkpoint.json").read_text())
    assert stored["held_out"] == sorted(load_episode(t, CONFIG).fingerprint for t in (apart, copy))
    assert (len(stored["trained_on"]), stored["step"]) == (3, 1)
    assert main([*command, str(tmp_path / "none"), "--hold-out", str(data)]) == 2
    assert "leaves none to train on" in capsys.readouterr().err


def test_the_drivers_delay_reaches_the_labels_unless_the_config_speaks(episodes):
    delayed = [replace(episode, actuation_delay_s=0.08) for episode in episodes]
    unset = CONFIG.training.model_validate({})

    def lag_s(takes, training=unset, source="commands"):
        robot = CONFIG.robot.model_copy(update={"action_source": source})
        config = CONFIG.model_copy(update={"training": training, "robot": robot})
        return describe(config, takes, []).config.training.action_lag_s

    assert (lag_s(delayed), lag_s(episodes)) == (0.08, 0)
    assert lag_s(delayed, tiny_config(action_lag_s=0).training) == 0
    assert lag_s(delayed, source="future_states") == 0
