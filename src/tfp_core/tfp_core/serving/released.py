"""A checkpoint's description for clients of the first release, which refuse any key they lack."""

from __future__ import annotations

from typing import Any

from pydantic import BaseModel

from tfp_core.checkpoint import CheckpointInfo

_KNOWN = frozenset(
    """
    format config statistics cadence_s origin trained_on held_out command
    state_mean state_scale action_mean action_scale
    name instruction scene max_duration_s holds_s hold_tolerance_s robot cameras observation model
    topic compressed crop size joints state_topics action_source action_topics
    query_period_s max_skew_s horizon action_period_s lookahead_s lockstep backbone memory
    kind ablation channels history_frames s4d_modes time_constants tau_min_s tau_max_s
    conv_channels patch pooling width blocks heads feedforward points_per_token objective
    solver_steps noise_levels temperature
    training steps seed episodes_per_step queries_per_episode segment_length loss optimiser
    learning_rate warmup_steps weight_decay gradient_clip ema_decay precision compile
    validation_fraction action_lag_s state_noise image_shift colour_jitter weights_dtype save_every
    """.split()  # noqa: SIM905
)
# What only training or the server's own network reads makes no difference to a client.
_NOT_FOR_CLIENTS = frozenset(
    {"recorded_size", "prompt", "step", "validation_loss"}
    | {"countdown", "relative_actions", "standardise"}
)


def _trimmed(value: Any, dumped: Any, section: str = "") -> Any:
    if isinstance(value, tuple):
        return [_trimmed(*pair) for pair in zip(value, dumped, strict=True)]
    if not isinstance(value, BaseModel):
        return dumped
    kept = {}
    for key, field in type(value).model_fields.items():
        own = getattr(value, key)
        is_known = key in _KNOWN and (section, key) != ("backbone", "crop")
        is_default = own == field.get_default(call_default_factory=True)
        if is_known or not (is_default or key in _NOT_FOR_CLIENTS or section == "training"):
            kept[key] = _trimmed(own, dumped[key], key)
    return kept


def released_description(info: CheckpointInfo) -> Any:
    """Without the later keys, unless a client must obey them, as with goals. It then refuses."""
    return _trimmed(info, info.model_dump(mode="json"))
