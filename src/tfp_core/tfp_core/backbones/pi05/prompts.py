"""Instructions, and in the base's own form the state, as the tokens of pi0.5's prompt."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from transformers import AutoTokenizer

from tfp_core.backbones.pi05.config import Pi05Config
from tfp_core.backbones.pi05.pretrained import fetching
from tfp_core.config.backbone import BYTE_TOKENIZER
from tfp_core.errors import TfpError

MAX_PROMPT_TOKENS = 200
# The bins span the 1st to the 99th percentile, here in standard deviations of a normal law.
STATE_RANGE = 2.326

# After Gemma's own padding, end and start tokens.
_BYTE_BOS = 2
_FIRST_BYTE = 3
_STATE_BINS = 256
_BEFORE_STATE = ", State:"
_ENDING = ";\nAction: "


class Tokens(NamedTuple):
    """Padding may lie anywhere in a row, since positions are counted from the mask."""

    ids: Tensor  # (N, length)
    mask: Tensor  # (N, length), 0 for padding

    @classmethod
    def of(cls, rows: Sequence[Sequence[int]], device: torch.device) -> Tokens:
        longest = max(map(len, rows))
        ids = [[*row, *[0] * (longest - len(row))] for row in rows]
        mask = [[1] * len(row) + [0] * (longest - len(row)) for row in rows]
        return cls(*torch.tensor([ids, mask]).to(device, non_blocking=True))

    def take(self, indices: Tensor) -> Tokens:
        return Tokens(self.ids[indices], self.mask[indices])


def distinct(texts: Sequence[str], device: torch.device) -> tuple[list[str], Tensor]:
    """Each text once, and for each of `texts` its place among those."""
    places = {text: place for place, text in enumerate(dict.fromkeys(texts))}
    indices = torch.tensor([places[text] for text in texts])
    return list(places), indices.to(device, non_blocking=True)


def _cleaned(instruction: str) -> str:
    return instruction.strip().replace("_", " ").replace("\n", " ")


class Tokenizer:
    """A pretrained tokenizer, or one token for each UTF-8 byte."""

    def __init__(self, config: Pi05Config) -> None:
        self._name = config.tokenizer
        self._vocabulary = config.sizes.vocabulary
        self._bare = config.prompt == "instruction" and not config.writes_state
        self._pretrained: Any = None
        self._start = _BYTE_BOS
        if self._name != BYTE_TOKENIZER:
            with fetching("tokenizer", self._name):
                self._pretrained = AutoTokenizer.from_pretrained(
                    self._name, trust_remote_code=False
                )
            self._start = self._pretrained.bos_token_id
            # Given a folder without its vocabulary, transformers builds one that knows no word.
            probe = f"Task: pick up the cup{_ENDING}"
            if self._start is None or self._pretrained.unk_token_id in self._encode(probe):
                raise self._unfit()
        if config.writes_state:
            self._learn_state_tokens()

    def _unfit(self) -> TfpError:
        return TfpError(
            f"model.backbone.tokenizer '{self._name}': cannot spell a prompt. "
            "Give PaliGemma's, with its tokenizer.json."
        )

    def _encode(self, text: str) -> list[int]:
        if self._pretrained is None:
            tokens = [_FIRST_BYTE + byte for byte in text.encode()]
        else:
            options = {"add_special_tokens": False, "split_special_tokens": True}
            tokens = self._pretrained.encode(text, **options)
        if max(tokens, default=0) >= self._vocabulary:
            raise TfpError(
                f"model.backbone.tokenizer '{self._name}': gives token {max(tokens)}, but "
                f"sizes.vocabulary is {self._vocabulary}. Use the base's own tokenizer."
            )
        return tokens

    def _following(self, before: str, text: str) -> list[int]:
        return self._encode(before + text)[len(self._encode(before)) :]

    def _learn_state_tokens(self) -> None:
        """With a table of each bin's tokens, a state never has to come back from a GPU as text."""
        numbers = [f" {number}" for number in range(_STATE_BINS)]
        bins = [self._following(_BEFORE_STATE, number) for number in numbers]
        ending = self._following(_BEFORE_STATE + numbers[0], _ENDING)
        in_pieces = [token for piece in (*bins, ending) for token in piece]
        if in_pieces != self._following(_BEFORE_STATE, "".join(numbers) + _ENDING):
            raise self._unfit()
        self._bins = bins
        self._ending = ending
        self._tables: dict[torch.device, tuple[Tokens, Tokens]] = {}

    def _rows(
        self, instructions: Sequence[str], rows: list[list[int]], more: int, device: torch.device
    ) -> Tokens:
        for text, row in zip(instructions, rows, strict=True):
            if (count := 1 + len(row) + more) > MAX_PROMPT_TOKENS:
                raise TfpError(
                    f"The prompt for '{text[:60]}...' has {count} tokens, and pi0.5 takes "
                    f"{MAX_PROMPT_TOKENS}. Shorten the instruction."
                )
        return Tokens.of([[self._start, *row] for row in rows], device)

    def __call__(self, instructions: Sequence[str], device: torch.device) -> Tokens:
        """Each instruction's prompt without a state."""
        texts = map(_cleaned, instructions)
        if self._bare:  # openpi spells the newline apart, so that it never joins the last word
            rows = [self._encode(text) + self._encode("\n") for text in texts]
        else:
            rows = [self._encode(f"Task: {text}{_ENDING}") for text in texts]
        return self._rows(instructions, rows, 0, device)

    def with_states(self, instructions: Sequence[str], which: Tensor, states: Tensor) -> Tokens:
        """The base's prompt for normalised `states` (Q, joints), each under instruction `which`."""
        device = states.device
        if device not in self._tables:
            self._tables[device] = Tokens.of(self._bins, device), Tokens.of([self._ending], device)
        table, ending = self._tables[device]
        rows = [self._encode(f"Task: {_cleaned(text)}{_BEFORE_STATE}") for text in instructions]
        fewest = states.shape[1] * len(self._bins[0]) + len(self._ending)
        openings = self._rows(instructions, rows, fewest, device)
        bins = ((states / STATE_RANGE + 1) / 2 * _STATE_BINS).floor().long()
        parts = (
            openings.take(which),
            table.take(bins.clamp(0, _STATE_BINS - 1)),
            ending.take(torch.zeros_like(which)),
        )
        ids = torch.cat([part.ids.flatten(1) for part in parts], dim=1)
        return Tokens(ids, torch.cat([part.mask.flatten(1) for part in parts], dim=1))
