"""What every memory's config section has. Each kind adds its own settings in a subclass."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar

from pydantic import Field, model_validator

from tfp_core.config.plugin_section import PluginSection
from tfp_core.errors import TfpError
from tfp_core.plugins import MEMORIES, PluginGroup

if TYPE_CHECKING:
    from tfp_core.memory import Memory

MAX_STATE_WIDTH = 65_536

# Format 1 lets any kind be given these keys, and old checkpoints hold all of them. A kind that has
# no use for one ignores it, and reads as having this default.
_FORMAT_1_KEYS = {
    "ablation": None,
    "history_frames": 4,
    "s4d_modes": 8,
    "time_constants": "bounded",
}


class MemoryConfig(PluginSection):
    """The memory that conditions the action generator. `tfp.memories` registers the subclasses."""

    plugins: ClassVar[PluginGroup] = MEMORIES
    default_kind: ClassVar[str] = "tfp"
    exportable: ClassVar[bool] = True  # False keeps queries in PyTorch without trying ONNX

    channels: int = Field(128, gt=0, le=4096, description="Width of the state.")
    tau_min_s: float | None = Field(
        None, gt=0, description="The shortest time scale. Default: the median query interval."
    )
    tau_max_s: float | None = Field(
        None, gt=0, description="The longest time scale. Default: the longest training episode."
    )

    def build(self, feature_width: int) -> Memory:
        """A new memory that reads features of this width."""
        raise TfpError(f"The memory '{self.kind}' must define build(feature_width).")

    @property
    def output_width(self) -> int:
        """How many numbers of the state the policy acts on."""
        return self.channels

    @property
    def state_width(self) -> int:
        """How many numbers an episode carries from query to query."""
        return self.output_width

    @property
    def conditions_actions(self) -> bool:
        """Whether the action generator gets the memory."""
        return True

    @classmethod
    def _own_settings(cls, data: dict[str, Any]) -> dict[str, Any]:
        unused = _FORMAT_1_KEYS.keys() - cls.model_fields.keys()
        if "ablation" in unused and data.get("ablation") is not None:
            raise ValueError(
                f"ablation '{data['ablation']}' needs kind tfp, not {data.get('kind')}"
            )
        return {key: value for key, value in data.items() if key not in unused}

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            return _FORMAT_1_KEYS[name] if name in _FORMAT_1_KEYS else super().__getattr__(name)

    @model_validator(mode="after")
    def _state_is_within_the_limit(self) -> MemoryConfig:
        if self.state_width > MAX_STATE_WIDTH:
            raise ValueError(
                f"the state would hold {self.state_width:,} numbers, and the limit is "
                f"{MAX_STATE_WIDTH:,}; lower channels"
            )
        return self


def with_kind(section: Any, kind: object) -> Any:
    """A written `model.memory` that changes to `kind`, less the keys of its former kind alone."""
    if not isinstance(section, dict):
        return section
    try:
        former = MemoryConfig.section_of(section.get("kind", MemoryConfig.default_kind))
        new = MemoryConfig.section_of(kind)
    except ValueError:
        return section  # validation reports it, with the name of the file
    dropped = former.model_fields.keys() - new.model_fields.keys() - _FORMAT_1_KEYS.keys()
    return {key: value for key, value in section.items() if key not in dropped}
