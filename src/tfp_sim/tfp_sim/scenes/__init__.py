"""Task scenes. A new one subclasses `Scene` and is listed in `SCENES`."""

from __future__ import annotations

from tfp_core.errors import TfpError, suggest
from tfp_sim.scenes.base import DEFAULT_IMAGE_SIZE, Scene
from tfp_sim.scenes.button import ButtonPress
from tfp_sim.scenes.counting import CountingPickAndPlace
from tfp_sim.scenes.heating import StagedHeating
from tfp_sim.scenes.interception import Interception
from tfp_sim.scenes.outcome import Outcome
from tfp_sim.scenes.passage import DelayedPassage
from tfp_sim.scenes.tea import TeaSteeping

SCENES: dict[str, type[Scene]] = {
    "button_press": ButtonPress,
    "counting_pick_and_place": CountingPickAndPlace,
    "delayed_passage": DelayedPassage,
    "interception": Interception,
    "staged_heating": StagedHeating,
    "tea_steeping": TeaSteeping,
}


def make_scene(
    name: str,
    image_size: tuple[int, int] = DEFAULT_IMAGE_SIZE,
    presentation: bool = False,
    timeout_s: float | None = None,
) -> Scene:
    """Build a scene whose pictures are `image_size` (width, height), reset to seed 0.

    `presentation` adds shadows and smooth edges. That is for people: it is slow, and not what
    policies are trained on. `timeout_s` replaces the task's own, for a person who needs longer.
    """
    if name not in SCENES:
        raise TfpError(f"The simulator has no scene '{name}'. {suggest(name, SCENES)}")
    return SCENES[name](image_size, presentation, timeout_s)


__all__ = ["DEFAULT_IMAGE_SIZE", "SCENES", "Outcome", "Scene", "make_scene"]
