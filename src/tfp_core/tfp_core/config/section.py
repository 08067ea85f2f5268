"""The base of every config section."""

from __future__ import annotations

from typing import Any

from pydantic import (
    BaseModel,
    ConfigDict,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_validator,
)

from tfp_core.errors import suggest


def _require_same_type(given: Any, read: Any) -> None:
    """Refuse the two conversions that change a meaning: a truth value, and a decimal point."""
    if isinstance(given, dict) and isinstance(read, dict):
        given = list(given.values())
        read = list(read.values())
    if isinstance(given, list | tuple) and isinstance(read, list | tuple):
        for pair in zip(given, read, strict=False):
            _require_same_type(*pair)
    elif isinstance(given, bool) and type(read) in (int, float):
        raise ValueError(f"must be a number, but got {str(given).lower()}")
    elif type(read) is int and isinstance(given, float | str) and "." in str(given):
        raise ValueError(f"must be a whole number in digits alone, but got {given}")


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

    # Pydantic's strict mode would also refuse a list for a tuple, `yes` for a switch, and the text
    # that launch arguments are.
    @field_validator("*", mode="wrap")
    @classmethod
    def _keep_types_strict(cls, given: Any, read: ValidatorFunctionWrapHandler) -> Any:
        value = read(given)
        _require_same_type(given, value)
        return value


def differences(old: Any, new: Any, where: str = "") -> list[str]:
    """What changed between two dumps of settings, a phrase for each value."""
    if isinstance(old, dict) and isinstance(new, dict):
        keys = {**old, **new}
        return [d for k in keys for d in differences(old.get(k), new.get(k), f"{where}.{k}")]
    return [] if old == new else [f"{where[1:]} was {old}, and is now {new}"]
