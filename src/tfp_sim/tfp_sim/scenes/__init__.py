"""Task scenes. Each subclasses `Scene` and is offered in the entry-point group `tfp.scenes`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from tfp_core import plugins
from tfp_core.errors import TfpError, suggest
from tfp_sim.scenes.base import DEFAULT_IMAGE_SIZE, Scene
from tfp_sim.scenes.judge import Judge
from tfp_sim.scenes.outcome import Outcome
from tfp_sim.scenes.room import View
from tfp_sim.scenes.settings import SceneSettings, TimingLimits


def scene_class(name: str) -> type[Scene]:
    """The installed scene of that name. Its `arm`, `box_m` and delay need no instance."""
    known = plugins.SCENES.names()
    if name not in known:
        hint = suggest(name, known)
        raise TfpError(
            f"The simulator has no scene '{name}'. "
            f"{hint + ' ' if hint.startswith('Did') else ''}The installed ones are: "
            f"{', '.join(known) or 'none'}. If it is a plug-in, install its package."
        )
    found = plugins.SCENES.load(name)
    if not (isinstance(found, type) and issubclass(found, Scene)):
        raise TfpError(f"The plug-in for the scene '{name}' must name a Scene, not {found!r}.")
    return found


def make_scene(
    name: str,
    image_size: tuple[int, int] = DEFAULT_IMAGE_SIZE,
    presentation: bool = False,
    timeout_s: float | None = None,
    settings: SceneSettings | None = None,
) -> Scene:
    """Build a scene whose pictures are `image_size` (width, height), reset to seed 0.

    `presentation` adds shadows and smooth edges. That is for people: it is slow, and not what
    policies are trained on. `timeout_s` replaces the task's own, for a person who needs longer.
    """
    return scene_class(name)(image_size, presentation, timeout_s, settings)


class _InstalledScenes(Mapping[str, type[Scene]]):
    """The scenes by name. Each is imported only when it is asked for."""

    def __getitem__(self, name: str) -> type[Scene]:
        if name not in self:
            raise KeyError(name)
        return scene_class(name)

    def __contains__(self, name: object) -> bool:
        return name in plugins.SCENES.names()

    def __iter__(self) -> Iterator[str]:
        return iter(plugins.SCENES.names())

    def __len__(self) -> int:
        return len(plugins.SCENES.names())


SCENES: Mapping[str, type[Scene]] = _InstalledScenes()

__all__ = [
    "DEFAULT_IMAGE_SIZE",
    "SCENES",
    "Judge",
    "Outcome",
    "Scene",
    "SceneSettings",
    "TimingLimits",
    "View",
    "make_scene",
    "scene_class",
]
