"""pi0.5 at a few thousand weights, for the made-up takes of sample_takes."""

import sys

import pytest
import torch

from sample_takes import SETTINGS
from tfp_core.checkpoint import CheckpointInfo, Statistics, load_checkpoint, save_checkpoint
from tfp_core.config import TaskConfig
from tfp_core.policy import Policy

# Where the extra can be installed, its absence is a failure.
needs_pi05 = pytest.mark.skipif(
    sys.version_info < (3, 11), reason="transformers' pi0.5 needs Python 3.11"
)

SIZES = {
    "image_size": 32,
    "patch": 16,
    "vision_width": 16,
    "vision_feedforward": 16,
    "vision_layers": 1,
    "vision_heads": 2,
    "vocabulary": 260,
    "language_width": 16,
    "language_feedforward": 16,
    "expert_width": 24,
    "expert_feedforward": 32,
    "layers": 2,
    "heads": 2,
    "head_width": 8,
    "action_width": 4,
}
BACKBONE = {
    "kind": "pi05",
    "base": None,
    "tokenizer": "bytes",
    "frozen_dtype": "float32",
    "feature_width": 16,
    "solver_steps": 3,
}
MEMORY = {"channels": 16, "tau_min_s": 0.1, "tau_max_s": 6.0}
UNIT = Statistics(state_mean=(0, 0), state_scale=(1, 1), action_mean=(0, 0), action_scale=(1, 1))


def pi05_config(backbone=(), sizes=(), memory=(), **training):
    model = {
        "backbone": {**BACKBONE, "sizes": {**SIZES, **dict(sizes)}, **dict(backbone)},
        "memory": {**MEMORY, **dict(memory)},
    }
    return TaskConfig.model_validate({**SETTINGS, "model": model, "training": training})


def stir(module):
    """A new model's adaptive norms are zero, and would hide the prefix and the memory."""
    with torch.no_grad():
        for weight in module.parameters():
            weight.add_(0.2 * torch.randn_like(weight))
    return module


def pi05_policy(**changes):
    torch.manual_seed(0)
    return stir(Policy(pi05_config(**changes), UNIT)).eval()


def pi05_checkpoint(path):
    info = CheckpointInfo(
        config=pi05_config(), statistics=UNIT, cadence_s=(0.1, 0.4), origin="real"
    )
    save_checkpoint(path, info, pi05_policy().stored_weights())
    return load_checkpoint(path)


def save_base(folder, seed=0):
    """A stand-in for the published weights, under their names. Returns the model."""
    from safetensors.torch import save_file

    from tfp_core.backbones.pi05.pretrained import make_model

    torch.manual_seed(seed)
    model = stir(make_model(pi05_config().model.backbone, horizon=50))
    published = {
        "model.vlm.language_model.embed_tokens": "paligemma_with_expert.paligemma.lm_head",
        "model.vlm.vision_tower": "paligemma_with_expert.paligemma.model.vision_tower.vision_model",
        "model.vlm": "paligemma_with_expert.paligemma.model",
        "model.dit": "paligemma_with_expert.gemma_expert.model",
        "embed_action_time.": "",
        "": "",
    }
    tensors = {"paligemma_with_expert.gemma_expert.lm_head.weight": torch.zeros(260, 24)}
    for name, tensor in model.state_dict().items():
        old = next(prefix for prefix in published if name.startswith(prefix))
        tensors[published[old] + name.removeprefix(old)] = tensor
    folder.mkdir(exist_ok=True)
    save_file(tensors, folder / "model.safetensors")
    (folder / "config.json").write_text('{"type": "pi05"}')  # LeRobot's, not transformers'
    return model
