"""The simulator node's parameters."""

from __future__ import annotations

from typing import Annotated

from pydantic import Field, model_validator

from tfp_core.config import Section
from tfp_core.config.ranges import Within
from tfp_core.config.task import Topic
from tfp_ros.spec import MAX_SCENE_SEED


class SimulatorParameters(Section):
    """`robot_nodes` fills in the scene and the cameras from the task."""

    scene: str = Field("tea_steeping", description="The scene to simulate.")
    seed: int = Field(
        0, ge=0, le=MAX_SCENE_SEED, description="Seed of the scene before the first `sim/reset`."
    )
    scene_timeout_s: float = Field(
        0.0, ge=0, description="The scene fails after this long. 0: the scene's own limit."
    )
    scene_settings: str = Field(
        "", description="What the task says of its scene, as JSON. Empty: the scene's defaults."
    )
    speed: float = Field(
        1.0, ge=0.01, le=100, description="Simulated seconds per real second, at most."
    )
    cameras: tuple[str, ...] = Field(("static", "wrist"), description="The scene's cameras to use.")
    camera_topics: tuple[Topic, ...] = Field(
        ("camera/static/image_raw", "camera/wrist/image_raw"), description="One for each camera."
    )
    camera_formats: tuple[str, ...] = Field(
        ("raw", "raw"), description="For each camera, `raw` or `png` (a `CompressedImage`)."
    )
    camera_rate_hz: float = Field(30.0, gt=0, le=100, description="Frames per simulated second.")
    image_width: int = Field(160, ge=24, le=1920, description="In pixels.")
    image_height: int = Field(120, ge=24, le=1080, description="In pixels.")
    frame_drop_probability: float = Field(
        0.0, ge=0, le=1, description="Chance that each camera loses each frame."
    )
    frame_delay_s: float = Field(
        0.0, ge=0, le=10, description="A fault to try: delays every frame, and so every chunk."
    )
    busy_cores: int = Field(
        0, ge=0, le=256, description="A fault to try: competing processes that each spin a core."
    )
    driver_wait_s: Annotated[float, Within(0, 60, "seconds")] = Field(
        0.5, description="How long a step waits for a driver that has been answering."
    )

    @model_validator(mode="after")
    def _cameras_pair_up(self) -> SimulatorParameters:
        if not len(self.cameras) == len(self.camera_topics) == len(self.camera_formats):
            raise ValueError("give one of camera_topics and of camera_formats for each camera")
        if not set(self.camera_formats) <= {"raw", "png"}:
            raise ValueError("each of camera_formats must be raw or png")
        return self
