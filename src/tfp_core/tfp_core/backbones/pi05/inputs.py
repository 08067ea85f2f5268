"""Instructions as pi0.5's prompt, and pictures as its pixels."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from transformers import AutoTokenizer

from tfp_core.backbones.pi05.config import Pi05Config
from tfp_core.backbones.pi05.pretrained import fetching
from tfp_core.config.backbone import BYTE_TOKENIZER
from tfp_core.errors import TfpError

MAX_PROMPT_TOKENS = 200

# After Gemma's own padding, end and start tokens.
_BYTE_BOS = 2
_FIRST_BYTE = 3
_STATE_BINS = 256
# The bins span the 1st to the 99th percentile, here in standard deviations of a normal law.
STATE_RANGE = 2.326


def square_pixels(images: Tensor, side: int) -> Tensor:
    """(N, height, width, 3) uint8 as (N, 3, side, side) in [-1, 1], centred on black."""
    pixels = images.permute(0, 3, 1, 2).float()
    longest = max(pixels.shape[2:])
    height, width = (max(1, round(length * side / longest)) for length in pixels.shape[2:])
    if longest != side:
        pixels = functional.interpolate(pixels, (height, width), mode="bilinear", antialias=True)
    top = (side - height) // 2
    left = (side - width) // 2
    return functional.pad(pixels, (left, side - width - left, top, side - height - top)) / 127.5 - 1


def prompt(instruction: str, state: Tensor | None = None) -> str:
    """The text that the base was trained on. `state` (joints,) is normalised."""
    text = "Task: " + instruction.strip().replace("_", " ").replace("\n", " ")
    if state is not None:
        bins = ((state / STATE_RANGE + 1) / 2 * _STATE_BINS).floor().clamp(0, _STATE_BINS - 1)
        text += ", State: " + " ".join(map(str, bins.long().tolist()))
    return text + ";\nAction: "


class Tokenizer:
    """A pretrained tokenizer, or one token for each UTF-8 byte."""

    def __init__(self, config: Pi05Config) -> None:
        self._name = config.tokenizer
        self._vocabulary = config.sizes.vocabulary
        self._pretrained: Any = None
        if self._name != BYTE_TOKENIZER:
            with fetching("tokenizer", self._name):
                self._pretrained = AutoTokenizer.from_pretrained(
                    self._name, trust_remote_code=False
                )
        # Given a folder without its vocabulary, transformers builds a tokenizer that knows no word.
        if self._pretrained is not None and (
            self._pretrained.bos_token_id is None
            or self._pretrained.unk_token_id in self._encode(prompt("pick up the cup"))
        ):
            raise TfpError(
                f"model.backbone.tokenizer '{self._name}': cannot spell a prompt. "
                "Give PaliGemma's, with its tokenizer.json."
            )

    def _encode(self, text: str) -> list[int]:
        if self._pretrained is None:
            return [_BYTE_BOS, *(_FIRST_BYTE + byte for byte in text.encode())]
        words = self._pretrained.encode(text, add_special_tokens=False, split_special_tokens=True)
        return [self._pretrained.bos_token_id, *words]

    def __call__(self, prompts: Sequence[str], device: torch.device) -> tuple[Tensor, Tensor]:
        """Token ids (N, longest), padded on the right, and 1 where they are not padding."""
        rows = [self._encode(text) for text in prompts]
        for text, row in zip(prompts, rows, strict=True):
            if len(row) > MAX_PROMPT_TOKENS:
                raise TfpError(
                    f"The prompt '{text[:60]}...' has {len(row)} tokens, and pi0.5 takes "
                    f"{MAX_PROMPT_TOKENS}. Shorten the instruction."
                )
            if max(row) >= self._vocabulary:
                raise TfpError(
                    f"model.backbone.tokenizer '{self._name}': gives token {max(row)}, but "
                    f"sizes.vocabulary is {self._vocabulary}. Use the base's own tokenizer."
                )
        longest = max(map(len, rows))
        ids = [row + [0] * (longest - len(row)) for row in rows]
        mask = [[1] * len(row) + [0] * (longest - len(row)) for row in rows]
        return torch.tensor(ids, device=device), torch.tensor(mask, device=device)
