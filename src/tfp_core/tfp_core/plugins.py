"""The one lookup of memories, backbones, scenes, arms and links, ours and anyone else's.

A package offers one through an entry point, such as `my_gru = my_lab.memory:MyGru` in the group
`tfp.memories`. Configs and checkpoints hold only the name, so they can never import code.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from tfp_core.errors import TfpError


@dataclass(frozen=True)
class PluginGroup:
    """The plug-ins of one entry-point group. Each is imported only when it is asked for."""

    group: str
    noun: str

    def names(self) -> tuple[str, ...]:
        return tuple(sorted({point.name for point in _installed(self.group)}))

    def load(self, name: str) -> Any:
        """The object that is registered as `name`."""
        offers = {point.value: point for point in _installed(self.group) if point.name == name}
        if not offers:
            raise TfpError(
                f"There is no {self.noun} '{name}'. The installed ones are: "
                f"{', '.join(self.names()) or 'none'}. If it is a plug-in, install its package."
            )
        if len(offers) > 1:
            raise TfpError(
                f"The {self.noun} '{name}' is offered by both {' and '.join(sorted(offers))}. "
                "Rename or uninstall one of them."
            )
        [point] = offers.values()
        try:
            return point.load()
        except (ImportError, AttributeError) as error:
            raise TfpError(
                f"The {self.noun} '{name}' cannot be loaded from {point.value}: {error}. "
                "Install its package again."
            ) from error


@cache
def _installed(group: str) -> tuple[EntryPoint, ...]:
    return tuple(entry_points(group=group))


MEMORIES = PluginGroup("tfp.memories", "memory")
BACKBONES = PluginGroup("tfp.backbones", "backbone")
SCENES = PluginGroup("tfp.scenes", "scene")
ARMS = PluginGroup("tfp.arms", "arm")
LINKS = PluginGroup("tfp.links", "link")
