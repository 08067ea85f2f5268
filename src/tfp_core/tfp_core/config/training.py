"""The training recipe."""

from __future__ import annotations

from typing import Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt, model_validator

from tfp_core.config.augmentation import AugmentationConfig
from tfp_core.config.section import Section

MAX_SEED = 2**64 - 1  # the largest that torch takes


class WaitsConfig(Section):
    """Bounds what a stretch without motion costs, however long it lasts."""

    pictures: int = Field(
        12, ge=1, le=256, description="Frames encoded of each wait. The others reuse the nearest."
    )
    steps: int = Field(
        192, ge=8, le=65536, description="Most memory updates in a wait. They then come less often."
    )
    share: float = Field(
        0.15, gt=0, lt=1, description="Largest share of the supervised queries that waits get."
    )
    stillness: float = Field(
        0.05,
        gt=0,
        le=0.5,
        description="How far a waiting joint may move, of its range in the take.",
    )


class OpeningsConfig(Section):
    """Early in a take the arm's pose does not yet give the goal away, so the policy must look."""

    share: float = Field(0.7, gt=0, lt=1, description="Share of histories that are cut short.")
    length_s: float = Field(2.8, gt=0, le=10**6, description="How much of the take they keep.")


class HesitationsConfig(Section):
    """Only the task's holds are meant. Any other pause is the operator's, and is not imitated."""

    least_speed: float = Field(
        0.6, gt=0, le=1, description="Slower motion is hurried to this share of the usual speed."
    )


class TrainingConfig(Section):
    """Optimiser, sampling and augmentation."""

    steps: int = Field(3000, gt=0, le=10**9, description="Optimiser steps.")
    seed: int = Field(
        0, ge=0, le=MAX_SEED, description="Seeds the weights, the split and every batch."
    )
    episodes_per_step: int = Field(
        4, gt=0, le=8192, description="Global batch, over all processes."
    )
    queries_per_episode: int = Field(
        32, gt=0, le=8192, description="Supervised queries in each history."
    )
    segment_length: PositiveInt | None = Field(
        None, description="Queries per segment, memory carried. Default: by the takes' length."
    )
    memory_dropout: float = Field(
        0.0, ge=0, lt=1, description="Share of queries that must do without the memory."
    )
    memory_noise: NonNegativeFloat = Field(
        0.0, description="Noise on the memory's state, where the policy reads it."
    )
    loss: Literal["squared", "absolute"] = Field(
        "squared", description="`absolute` keeps refining small errors beside large ones."
    )
    optimiser: Literal["adamw", "soap"] = Field(
        "adamw", description="`soap` is AdamW in each matrix's eigenbasis: dearer steps, but fewer."
    )
    learning_rate: float = Field(2e-3, gt=0, description="Peak AdamW rate; decays as a cosine.")
    warmup_steps: NonNegativeInt = Field(100, description="Steps of linear warm-up.")
    weight_decay: NonNegativeFloat = Field(1e-2, description="AdamW decay, on matrices only.")
    gradient_clip: float = Field(1.0, gt=0, description="Largest gradient norm.")
    ema_decay: float = Field(0.995, ge=0, lt=1, description="Decay of the saved weight average.")
    precision: Literal["fp32", "bf16", "fp16"] = Field("fp32", description="Mixed precision.")
    compile: bool = Field(
        False, description="Lets a plug-in memory compile itself. Built-in ones ignore it."
    )
    validation_fraction: float = Field(0.1, ge=0, lt=1, description="Share of episodes held out.")
    cadence_s: tuple[float, float] | None = Field(
        (0.05, 0.4), description="Range of drawn query intervals. `null`: the query period only."
    )
    action_lag_s: float = Field(
        0.0, ge=0, le=1, description="How far the recorded arm trailed its commands."
    )
    state_noise: NonNegativeFloat = Field(
        0.1, description="Noise on the joint input, in standard deviations of each joint."
    )
    image_shift: int = Field(2, ge=0, le=1024, description="Largest random image shift, in pixels.")
    colour_jitter: float = Field(0.2, ge=0, lt=1, description="Random gain of each colour channel.")
    openings: OpeningsConfig | None = Field(
        None, description="Cuts some histories short, so that a step sees more scenes."
    )
    hesitations: HesitationsConfig | None = Field(
        None, description="Takes every pause but the task's holds out of the labels."
    )
    augmentation: AugmentationConfig | None = Field(
        None, description="Stronger changes to the pictures, for a bench that changes."
    )
    weights_dtype: Literal["float32", "float16"] = Field(
        "float32", description="Precision of the checkpoint on disk."
    )
    save_every: PositiveInt = Field(250, description="Steps between validation and saving.")
    episodes_per_pass: PositiveInt | None = Field(
        None, description="Histories that a process runs at once. Their gradients are accumulated."
    )
    activation_checkpointing: bool = Field(
        False, description="Run each layer again for its gradient, to save memory."
    )
    shard: bool = Field(
        False, description="Share the trained weights and their optimiser out among the processes."
    )
    workers: int | None = Field(
        None, ge=0, le=256, description="Processes that make batches. Default: up to 4 for a GPU."
    )
    waits: WaitsConfig | None = Field(
        None, description="Spend less on long stretches in which the commands stand still."
    )

    @model_validator(mode="after")
    def _cadence_is_a_range(self) -> TrainingConfig:
        if self.cadence_s is not None and not 0 < self.cadence_s[0] <= self.cadence_s[1]:
            raise ValueError(f"cadence_s {list(self.cadence_s)} must be [shortest, longest]")
        return self
