"""How far training's pictures are changed, so that a policy outlasts changes to its bench."""

from __future__ import annotations

from pydantic import Field

from tfp_core.config.section import Section


class AugmentationConfig(Section):
    """These need only the recorded pictures. Zero turns any of them off."""

    camera_shift: float = Field(
        0.07, ge=0, le=0.5, description="Largest lasting shift of a view, as a share of its width."
    )
    exposure_stops: float = Field(
        0.5, ge=0, le=4, description="Largest doubling or halving of the brightness."
    )
    recolour: float = Field(
        0.5, ge=0, le=1, description="Share of pictures whose hues are replaced at random."
    )
    patches: int = Field(
        3, ge=0, le=32, description="Shapes pasted over each camera's pictures in a history."
    )
    camera_dropout: float = Field(
        0.5, ge=0, le=1, description="Share of histories in which one camera is covered a while."
    )
