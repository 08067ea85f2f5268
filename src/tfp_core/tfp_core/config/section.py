"""The base of every config section."""

from __future__ import annotations

from typing import Any

from pydantic import BaseModel, ConfigDict, model_validator

from tfp_core.errors import suggest


class Section(BaseModel):
    """A frozen group of settings in which an unknown key is an error that offers the nearest."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _name_unknown_keys(cls, data: Any) -> Any:
        if isinstance(data, dict):
            for key in data:
                if key not in cls.model_fields:
                    raise ValueError(f"unknown key '{key}'. {suggest(str(key), cls.model_fields)}")
        return data


def differences(old: Any, new: Any, where: str = "") -> list[str]:
    """What changed between two dumps of settings, a phrase for each value."""
    if isinstance(old, dict) and isinstance(new, dict):
        return [d for key in old for d in differences(old[key], new.get(key), f"{where}.{key}")]
    return [] if old == new else [f"{where[1:]} was {old}, and is now {new}"]
