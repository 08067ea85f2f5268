"""Memories and backbones from other packages, and ours through the same lookup."""

import json
import pickle
import subprocess
import sys

import numpy as np
import pytest
import torch

from sample_plugins import Reservoir, ReservoirConfig, installed
from sample_takes import SETTINGS
from tfp_core.checkpoint import load_checkpoint, read_info
from tfp_core.config import MemoryConfig, ModelConfig, TaskConfig, load_config
from tfp_core.errors import TfpError
from tfp_core.memory import GruMemory, MemoryStep, TemporalFlowMemory
from tfp_core.policy import make_memory
from tfp_core.runner import Runner
from tiny_policies import observations, random_checkpoint, tiny_config

EDITABLE = """
from edited_helper import gain
from sample_plugins import Reservoir, ReservoirConfig

class Edited(Reservoir):
    def forward(self, features, state, dt_s):
        return super().forward(gain() * features, state, dt_s)

class EditedConfig(ReservoirConfig):
    def build(self, feature_width):
        return Edited(feature_width, self.channels, "")
"""


@pytest.fixture
def lab(tmp_path):
    with installed(tmp_path / "site"):
        yield


def states(runner, times_s=(1.0, 1.1, 1.45, 1.5)):
    queries = [runner.query(observation) for observation in observations(times_s)]
    return np.array([np.append(query.chunk.positions, query.state) for query in queries])


def test_reading_configs_and_descriptions_of_our_kinds_imports_no_torch():
    code = """
import sys
from tfp_core.checkpoint import read_info, shipped_checkpoints
from tfp_core.config import DiffusionConfig, load_config, shipped_tasks
for name in shipped_checkpoints():
    read_info(name).model_dump_json()
for name in shipped_tasks():
    load_config(name)
for kind in "tfp none history gru gru_dt s4d s4d_dt ltc_dt".split():
    load_config("pi05_tiny", [f"model.memory.kind={kind}"]).model.memory.state_width
load_config("tea_steeping", ["model.backbone.pretrained={}"])
print(sorted({"torch", "transformers", "ncps"} & sys.modules.keys()))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


def test_a_cached_export_runs_without_torch(tmp_path):
    Runner(random_checkpoint(tmp_path))
    code = """
import sys
from tfp_core.checkpoint import load_checkpoint
from tfp_core.runner import Runner
Runner(load_checkpoint(sys.argv[1])).warm_up()
print("torch" in sys.modules)
"""
    said = subprocess.check_output([sys.executable, "-c", code, tmp_path], text=True)
    assert said.strip() == "False"


@pytest.mark.parametrize(
    ("memory", "message"),
    [
        ("{kind: lstm}", "model.memory: there is no kind 'lstm'.*gru, gru_dt.*stopwatch, tfp"),
        ("{kind: stopwach}", "Did you mean 'stopwatch'"),
        ("{kind: 'os:system'}", "there is no kind 'os:system'"),
        ("{kind: [tfp]}", "there is no kind"),
        ("{kind: null}", "there is no kind"),
        ("stopwatch", "model.memory: .*dictionary"),
        ("{kind: stopwatch, range: 3}", "unknown key 'range'. Did you mean 'range_s'"),
        ("{kind: stopwatch, range_s: 0}", "model.memory.range_s: .*greater than"),
        ("{kind: stopwatch, ablation: static_tau}", "needs kind tfp, not stopwatch"),
        ("{range_s: 3}", "unknown key 'range_s'"),
        ("{kind: not_a_section}", "must name a subclass of MemoryConfig"),
        ("{kind: half_removed}", "'half_removed' cannot be loaded from no_such_package"),
    ],
)
def test_a_wrong_section_is_named(lab, memory, message):
    with pytest.raises(TfpError, match=message):
        load_config("tea_steeping", [f"model.memory={memory}"])


def test_a_section_keeps_its_class_and_settings_however_it_is_stored(lab):
    config = tiny_config(memory={"kind": "stopwatch", "range_s": 4})
    assert make_memory(config.model.memory, 5).ranges_s[-1] == pytest.approx(4)
    assert TaskConfig.model_validate_json(config.model_dump_json()) == config
    assert pickle.loads(pickle.dumps(config)) == config  # noqa: S301


def test_another_kind_leaves_the_former_ones_settings_behind(lab, tmp_path):
    parent = tmp_path / "parent.yaml"
    parent.write_text(
        "extends: tea_steeping_paper\nmodel: {memory: {kind: stopwatch, range_s: 4, channels: 6}}"
    )
    child = tmp_path / "child.yaml"
    child.write_text("extends: parent.yaml\nmodel: {memory: {kind: gru}}")
    expected = MemoryConfig(kind="gru", channels=6, time_constants="softplus")
    assert load_config(parent).model.memory.range_s == 4
    assert load_config(child).model.memory == expected
    assert load_config(parent, ["model.memory.kind=gru"]).model.memory == expected


def test_every_kind_takes_the_keys_that_format_1_stores():
    stored = {"ablation": None, "history_frames": 3, "s4d_modes": 2, "time_constants": "softplus"}
    for kind, width in (("none", 0), ("history", 24), ("s4d", 40), ("gru", 8), ("ltc_dt", 8)):
        section = MemoryConfig(kind=kind, channels=8, **stored)
        assert (section.state_width, section.ablation) == (width, None)


def test_no_other_kind_can_come_out_as_tfp(lab):
    copied = MemoryConfig(time_constants="softplus").model_copy(update={"kind": "gru"})
    assert isinstance(make_memory(copied, 5), GruMemory)
    assert isinstance(make_memory(MemoryConfig(kind="reservoir"), 5), Reservoir)
    with pytest.raises(ValueError, match="ReservoirConfig is not the section of 'tfp'"):
        ModelConfig(memory=ReservoirConfig(kind="tfp"))
    with pytest.raises(TfpError, match="'unbuilt' must define build"):
        make_memory(MemoryConfig(kind="unbuilt"), 5)


def test_a_subclass_trains_its_own_update_and_not_its_parents_short_cut():
    class Halved(TemporalFlowMemory):
        def forward(self, features, state, dt_s):
            return MemoryStep.of(super().forward(features, state, dt_s).state / 2)

    memory = Halved(5, 8)
    features = torch.randn(2, 1, 5)
    step = memory(features[:, 0], memory.initial_state(2), torch.ones(2))
    torch.testing.assert_close(memory.unroll(features, torch.ones(2, 1))[:, 0], step.state)


def test_a_plug_in_gets_float32_and_is_spared_the_padding(lab):
    memory = make_memory(MemoryConfig(kind="reservoir", channels=8), 5)
    features = torch.randn(1, 3, 5).bfloat16()
    dt_s = torch.tensor([[0.1, 0.0, 0.3]])
    with torch.autocast("cpu", torch.bfloat16):
        mixed = memory.unroll(features, dt_s, dt_s > 0)
    assert torch.equal(mixed, memory.unroll(features.float(), dt_s, dt_s > 0))
    assert torch.equal(mixed[:, 0], mixed[:, 1])


def test_a_state_of_another_width_than_declared_is_refused(lab):
    with pytest.raises(TfpError, match=r"carries 9 numbers.*state_width is 8"):
        make_memory(MemoryConfig(kind="reservoir", channels=8, quirk="wider"), 5)


@pytest.mark.parametrize("kind", ["stopwatch", "reservoir"])
def test_a_plug_in_memory_runs_in_onnx_as_in_torch(lab, tmp_path, kind):
    path = random_checkpoint(tmp_path / "run", tiny_config(memory={"kind": kind})).path
    exported = Runner(load_checkpoint(path))  # each load draws other random buffers at first
    eager = Runner(load_checkpoint(path), runtime="torch")
    assert exported.runtime.name == "onnx on cpu"
    expected = states(eager)
    np.testing.assert_allclose(states(exported), expected, atol=1e-4)
    eager.reset()
    assert not np.allclose(states(eager, (1.0, 1.1, 1.2, 1.3)), expected, atol=1e-3)


@pytest.mark.parametrize(
    ("quirk", "cause"),
    [
        ("branch", r"sample_plugins.py, line \d+, turns a tensor into a Python value"),
        ("operator", "erfcx"),
        ("view", "the graph's .* and PyTorch's differ"),
    ],
)
def test_what_onnx_cannot_follow_runs_in_torch_and_says_why(lab, tmp_path, caplog, quirk, cause):
    config = tiny_config(memory={"kind": "reservoir", "quirk": quirk})
    checkpoint = random_checkpoint(tmp_path / "run", config)
    runner = Runner(checkpoint)
    assert runner.runtime.name == "torch on cpu"
    assert np.isfinite(states(runner)).all()
    assert "Queries run in PyTorch" in caplog.text
    with pytest.raises(TfpError, match=f"cannot be exported to ONNX: .*{cause}"):
        Runner(checkpoint, runtime="onnx")


def test_a_plug_in_may_decline_the_export(lab, tmp_path):
    checkpoint = random_checkpoint(tmp_path / "run", tiny_config(memory={"kind": "eager_only"}))
    assert Runner(checkpoint).runtime.name == "torch on cpu"
    with pytest.raises(TfpError, match="memory 'eager_only' does not run in ONNX Runtime"):
        Runner(checkpoint, runtime="onnx")


@pytest.mark.parametrize(("reads", "runtime"), [(False, "onnx on cpu"), (True, "torch on cpu")])
def test_a_plug_in_backbone_is_exported_unless_it_reads_the_instruction(
    lab, tmp_path, reads, runtime
):
    backbone = {"kind": "regression", "reads_instruction": reads}
    model = {"backbone": backbone, "memory": {"time_constants": "softplus"}}
    config = TaskConfig.model_validate({**SETTINGS, "model": model})
    checkpoint = random_checkpoint(tmp_path / "run", config)
    runner = Runner(checkpoint)
    assert runner.runtime.name == runtime
    expected = states(Runner(checkpoint, runtime="torch"))
    np.testing.assert_allclose(states(runner), expected, atol=1e-4)


def test_the_export_follows_a_change_in_any_code_that_a_plug_in_uses(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    site = tmp_path / "site"
    site.mkdir()
    (site / "edited.py").write_text(EDITABLE)
    found = []
    with installed(site, {"edited": "edited:EditedConfig"}):
        for gain in (1, -1):
            (site / "edited_helper.py").write_text(f"def gain(): return {gain}")
            if not found:
                random_checkpoint(tmp_path / "run", tiny_config(memory={"kind": "edited"}))
            checkpoint = load_checkpoint(tmp_path / "run")
            found.append(states(Runner(checkpoint, runtime="onnx")))
            expected = states(Runner(checkpoint, runtime="torch"))
            np.testing.assert_allclose(found[-1], expected, atol=1e-4)
            del sys.modules["edited"], sys.modules["edited_helper"]
    assert not np.allclose(*found, atol=1e-2)


def test_a_checkpoint_names_the_plug_in_that_it_lacks_and_no_code(tmp_path):
    with installed(tmp_path / "site"):
        random_checkpoint(tmp_path / "run", tiny_config(memory={"kind": "reservoir"}))
    text = (tmp_path / "run" / "checkpoint.json").read_text()
    assert json.loads(text)["config"]["model"]["memory"]["kind"] == "reservoir"
    assert "sample_plugins" not in text
    with pytest.raises(TfpError, match=r"checkpoint\.json: .*'reservoir'.*install its package"):
        read_info(tmp_path / "run")
