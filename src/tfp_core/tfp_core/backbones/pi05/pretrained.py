"""transformers' pi0.5 model: wholly from scratch, or with every weight from a base."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from huggingface_hub.errors import GatedRepoError
from safetensors import SafetensorError
from torch import Tensor
from transformers import PI05Config, PI05ForConditionalGeneration
from transformers.utils import logging as transformers_logging

from tfp_core.backbones.pi05.config import Pi05Config
from tfp_core.errors import TfpError

_FINGERPRINT_SAMPLES = 4096


def architecture(config: Pi05Config, horizon: int) -> PI05Config:
    """transformers' description of the model. No weight's shape depends on `horizon`."""
    sizes = config.sizes

    def gemma(width: int, feedforward: int) -> dict[str, Any]:
        return {
            "model_type": "gemma",
            "hidden_size": width,
            "intermediate_size": feedforward,
            "num_hidden_layers": sizes.layers,
            "num_attention_heads": sizes.heads,
            "num_key_value_heads": 1,
            "head_dim": sizes.head_width,
            "vocab_size": sizes.vocabulary,
            # The default of 0.02 suits widths in the thousands, and starves a small model.
            "initializer_range": width**-0.5,
        }

    vision = {
        "model_type": "siglip_vision_model",
        "hidden_size": sizes.vision_width,
        "intermediate_size": sizes.vision_feedforward,
        "num_hidden_layers": sizes.vision_layers,
        "num_attention_heads": sizes.vision_heads,
        "image_size": sizes.image_size,
        "patch_size": sizes.patch,
        "vision_use_head": False,
    }
    paligemma = {
        "model_type": "paligemma",
        "vision_config": vision,
        "text_config": gemma(sizes.language_width, sizes.language_feedforward),
        "hidden_size": sizes.language_width,
        "projection_dim": sizes.language_width,
        "vocab_size": sizes.vocabulary,
        "image_token_id": sizes.vocabulary,
    }
    return PI05Config(
        vlm_config=paligemma,
        dit_config=gemma(sizes.expert_width, sizes.expert_feedforward),
        chunk_size=horizon,
        max_action_dim=sizes.action_width,
        num_inference_steps=config.solver_steps,
    )


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__


@contextmanager
def fetching(setting: str, name: str) -> Iterator[None]:
    """Explain why model.backbone.`setting`, a Hub name or a folder, could not be read."""
    where = f"model.backbone.{setting} '{name}'"
    is_folder = Path(name).is_absolute()
    if is_folder and not Path(name).is_dir():
        raise TfpError(f"{where}: there is no such folder. Copy it here, or correct the path.")
    verbosity = transformers_logging.get_verbosity()
    transformers_logging.set_verbosity_error()  # or its own report would precede ours
    try:
        yield
    except (OSError, ValueError, SafetensorError) as error:
        if any(isinstance(cause, GatedRepoError) for cause in _causes(error)):
            raise TfpError(
                f"{where}: is gated. Accept its licence at https://huggingface.co/{name} and run "
                "`hf auth login`, or give a folder that holds a copy."
            ) from error
        remedy = (
            "Download it again."
            if is_folder
            else "Check the name, the network and `hf auth login`, or give a folder with a copy."
        )
        cause = str(error).strip().partition("\n")[0]
        raise TfpError(f"{where}: cannot be loaded ({cause}). {remedy}") from error
    finally:
        transformers_logging.set_verbosity(verbosity)


def make_model(config: Pi05Config, horizon: int) -> PI05ForConditionalGeneration:
    """The model in float32. transformers would only warn of a tensor that it left random."""
    description = architecture(config, horizon)
    if config.base is None:
        return PI05ForConditionalGeneration(description)
    with fetching("base", config.base):
        loaded: Any = PI05ForConditionalGeneration.from_pretrained(
            config.base,
            config=description,
            revision=config.revision or "main",
            dtype=torch.float32,
            use_safetensors=True,
            ignore_mismatched_sizes=True,  # so that they are reported below, with the rest
            output_loading_info=True,
        )
    model, report = loaded
    faults = {
        "missing": sorted(report["missing_keys"]),
        "unexpected": sorted(report["unexpected_keys"]),
        "of the wrong shape": sorted(name for name, *_ in report["mismatched_keys"]),
    }
    if found := [f"{len(v)} {fault}, such as {v[0]}" for fault, v in faults.items() if v]:
        raise TfpError(
            f"model.backbone.base '{config.base}': its tensors do not fit ({'; '.join(found)}). "
            "Give pi0.5 weights of the sizes in model.backbone.sizes."
        )
    return model


def fingerprint(tensors: Mapping[str, Tensor]) -> str:
    """Tells models apart by a sample of every tensor, the same in float32 and bfloat16."""
    digest = hashlib.sha256()
    # By content alone, since a release of transformers may rename or reorder its modules.
    samples = []
    for tensor in tensors.values():
        stride = tensor.numel() // _FINGERPRINT_SAMPLES | 1
        sample = tensor.detach().flatten()[::stride].bfloat16().float().cpu()
        samples.append(sample.numpy().tobytes())
    for data in sorted(samples):
        digest.update(data)
    return digest.hexdigest()[:16]
