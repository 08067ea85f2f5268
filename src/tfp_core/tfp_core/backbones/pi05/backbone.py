"""pi0.5 behind the backbone interface. It calls transformers' modules, and changes none of them."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from tfp_core.backbones.base import Backbone, Frames
from tfp_core.backbones.pi05.config import Pi05Config
from tfp_core.backbones.pi05.inputs import square_pixels
from tfp_core.backbones.pi05.prefix_cache import ReadingCache, WritingCache
from tfp_core.backbones.pi05.pretrained import fingerprint, make_model
from tfp_core.backbones.pi05.prompts import Tokenizer, distinct
from tfp_core.config import CameraConfig
from tfp_core.errors import TfpError

PROJECTION_SCALE = 0.02


class Prefix(NamedTuple):
    """What the action expert attends to, for Q queries."""

    cache: ReadingCache  # the keys and values of the image and prompt tokens, by layer
    mask: Tensor  # (Q, tokens), 0 for the prompt's padding
    state: Tensor  # (Q, joints), normalised


def _projection(inputs: int, outputs: int) -> nn.Module:
    # Gemma's embeddings are tens of times larger than a normalised state.
    return nn.Sequential(nn.LayerNorm(inputs, elementwise_affine=False), nn.Linear(inputs, outputs))


class Pi05Backbone(Backbone):
    """A vision-language prefix that runs once per query, and an action expert that attends to it.

    Without a memory (`remembers` is False), there are no features to learn.
    """

    def __init__(
        self,
        config: Pi05Config,
        cameras: Sequence[CameraConfig],
        joints: int,
        horizon: int,
        remembers: bool = True,
    ) -> None:
        super().__init__()
        sizes = config.sizes
        if joints > sizes.action_width:
            raise TfpError(
                f"robot.joints has {joints} names, but this pi0.5 commands at most "
                f"{sizes.action_width} (model.backbone.sizes.action_width)."
            )
        self.config = config
        self.cameras = [camera.name for camera in cameras]
        self.tokenizer = Tokenizer(config)  # first: it fails in a second, not after gigabytes
        self.pi05: Any = make_model(config, horizon).eval()
        self.state_token = nn.Linear(joints, sizes.expert_width) if config.state_token else None
        self.projections = nn.ModuleDict()
        if remembers:
            pooled_width = len(cameras) * config.pooling_grid**2 * sizes.language_width
            self.projections["vision"] = _projection(pooled_width, config.feature_width)
            self.projections["state"] = nn.Linear(joints, config.feature_width)
            if config.language_in_memory:
                self.projections["language"] = _projection(
                    sizes.language_width, config.feature_width
                )
        self.feature_width = len(self.projections) * config.feature_width
        self.condition_width = sizes.expert_width
        self._freeze()

    def _freeze(self) -> None:
        vlm = self.pi05.model.vlm
        if self.config.freeze_vision_language:
            vlm.requires_grad_(False)
            for weight in vlm.parameters():  # not the buffers: rotary frequencies need float32
                weight.data = weight.data.to(getattr(torch, self.config.frozen_dtype))
            return
        # The expert reads only keys and values, so nothing after the last layer's has a gradient,
        # and training on several processes would wait for one.
        last = vlm.language_model.layers[-1]
        attention = vlm.language_model.layers[-1].self_attn
        for module in (attention.q_proj, attention.o_proj, last.post_attention_layernorm, last.mlp):
            module.requires_grad_(False)
        vlm.language_model.norm.requires_grad_(False)

    def _frozen(self) -> dict[str, Tensor]:
        return {name: w for name, w in self.named_parameters() if not w.requires_grad}

    def inherited_weights(self) -> dict[str, Tensor]:
        return {} if self.config.base is None else self._frozen()

    @cached_property
    def _frozen_fingerprint(self) -> str:
        return fingerprint(self._frozen())

    def base_fingerprint(self) -> str:
        return "" if self.config.base is None else self._frozen_fingerprint

    def pooling_key(self) -> str | None:
        config = self.config
        if not config.freeze_vision_language:
            return None
        sizes = config.sizes.model_dump_json()
        return f"{self._frozen_fingerprint} {config.frozen_dtype} {config.pooling_grid} {sizes}"

    def layers(self) -> list[nn.Module]:
        # Its keys and values are read but its output is not, so no hook there would ever run.
        last = self.pi05.model.vlm.language_model.layers[-1]
        return [layer for layer in super().layers() if layer is not last]

    def make_projection(self, channels: int) -> nn.Linear:
        """Starts small, so that the memory does not upset the pretrained expert."""
        projection = super().make_projection(channels)
        with torch.no_grad():
            projection.weight.mul_(PROJECTION_SCALE)
            projection.bias.zero_()
        return projection

    def _image_tokens(self, images: Mapping[str, Tensor]) -> Tensor:
        """(N, cameras, tokens, language width)."""
        side = self.config.sizes.image_size
        vlm = self.pi05.model.vlm
        pixels = torch.stack([square_pixels(images[name], side) for name in self.cameras], dim=1)
        tokens: Tensor = vlm.get_image_features(pixels.flatten(0, 1).to(vlm.dtype)).pooler_output
        return tokens.unflatten(0, pixels.shape[:2])

    def _pool(self, tokens: Tensor) -> Tensor:
        side = math.isqrt(tokens.shape[2])
        maps = tokens.float().flatten(0, 1).transpose(1, 2).unflatten(2, (side, side))
        cells = functional.adaptive_avg_pool2d(maps, self.config.pooling_grid)
        return cells.reshape(len(tokens), -1)

    def pool(self, images: Mapping[str, Tensor]) -> Tensor:
        return self._pool(self._image_tokens(images))

    def _words(self, ids: Tensor) -> Tensor:
        words: Tensor = self.pi05.model.get_input_embeddings()(ids)
        return words

    def _features(self, frames: Frames, pooled: Tensor) -> Tensor:
        if not self.projections:
            return frames.state[:, :0]
        parts = [self.projections["vision"](pooled), self.projections["state"](frames.state)]
        if "language" in self.projections:
            texts, which = distinct(frames.instructions, pooled.device)
            ids, mask = self.tokenizer(texts, pooled.device)
            means = (self._words(ids).float() * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)
            parts.append(self.projections["language"](means)[which])
        return torch.cat(parts, dim=-1)

    def encode(self, frames: Frames) -> Tensor:
        pooled = self.pool(frames.images) if frames.pooled is None else frames.pooled
        return self._features(frames, pooled)

    def _prefix(self, tokens: Tensor, state: Tensor, texts: Sequence[str], which: Tensor) -> Prefix:
        """For Q queries, whose instructions are the `texts` at `which` (Q,)."""
        if self.config.writes_state:
            ids, mask = self.tokenizer.with_states(texts, which, state)
        else:
            ids, mask = self.tokenizer(texts, state.device).take(which)
        words = self._words(ids)
        embeddings = torch.cat([tokens.flatten(1, 2).to(words.dtype), words], dim=1)
        mask = functional.pad(mask, (embeddings.shape[1] - mask.shape[1], 0), value=1)
        cache = WritingCache()
        self.pi05.model.vlm(
            inputs_embeds=embeddings,
            attention_mask=mask,
            position_ids=mask.cumsum(-1) - 1,
            token_type_ids=torch.zeros_like(mask),  # one block, attended to in both directions
            cache=cache,
            use_cache=True,
        )
        return Prefix(cache.finish(), mask, state)

    def observe(self, frames: Frames, queries: Tensor | None = None) -> tuple[Tensor, Prefix]:
        tokens = self._image_tokens(frames.images)
        pooled = frames.pooled
        state = frames.state
        texts, which = distinct(frames.instructions, state.device)
        if queries is not None:
            state = state[queries]
            which = which[queries]
        if pooled is None:
            pooled = self._pool(tokens)
            tokens = tokens if queries is None else tokens[queries]
        return self._features(frames, pooled), self._prefix(tokens, state, texts, which)

    def velocity(self, prefix: Prefix, condition: Tensor, noisy: Tensor, time: Tensor) -> Tensor:
        """The expert's flow at `noisy` (Q, horizon, joints) and `time` (Q,), where 1 is noise.

        The columns that pad an action to the model's width stay zero, and are never read.
        """
        _, horizon, joints = noisy.shape
        padded = functional.pad(noisy, (0, self.config.sizes.action_width - joints))
        suffix, native_condition = self.pi05.embed_action_time(padded, time)
        if self.state_token is not None:
            suffix = torch.cat([self.state_token(prefix.state)[:, None], suffix], dim=1)
        hidden = self.pi05.model(
            action_embeds=suffix,
            timestep_embeds=native_condition + condition,
            attention_mask=prefix.mask,
            cache=prefix.cache,
        ).last_hidden_state
        flow: Tensor = self.pi05.action_out_proj(hidden[:, -horizon:])
        return flow[..., :joints].float()

    def flow_time(self, level: Tensor) -> Tensor:
        """Uniform levels as the model's own training times, whose law is Beta(alpha, 1)."""
        native = self.pi05.config
        beta = level ** (1 / native.time_sampling_beta_alpha)
        time: Tensor = beta * native.time_sampling_scale + native.time_sampling_offset
        return time

    def errors(
        self, context: Prefix, condition: Tensor, actions: Tensor, noise: Tensor, level: Tensor
    ) -> Tensor:
        time = self.flow_time(level)
        noisy = torch.lerp(actions, noise, time[:, None, None])
        return (self.velocity(context, condition, noisy, time) - (noise - actions)).square()

    def sample(self, context: Prefix, condition: Tensor, noise: Tensor) -> Tensor:
        steps = self.config.solver_steps
        chunk = noise
        for step in range(steps):
            time = torch.full((len(noise),), 1 - step / steps, device=noise.device)
            chunk = chunk - self.velocity(context, condition, chunk, time) / steps
        return chunk
