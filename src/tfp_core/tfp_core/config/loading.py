"""From YAML files and command-line overrides to validated configs."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from tfp_core.config.memory import with_kind
from tfp_core.config.task import CONFIG_FORMAT, TaskConfig
from tfp_core.config.yaml_text import parse_yaml, read_yaml
from tfp_core.errors import TfpError, suggest
from tfp_core.paths import expand_home
from tfp_core.plugins import SCENES
from tfp_core.shipped import CONFIG_DIR

Model = TypeVar("Model", bound=BaseModel)


def validate(model: type[Model], data: Any, source: str | Path) -> Model:
    """Build `model` from `data`, or name each wrong key and value in `source`."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        problems: dict[str, str] = {}
        for item in error.errors():
            where = ".".join(str(part) for part in item["loc"])
            if any(known.startswith(where + ".") for known in problems):
                continue  # a list that is "too short" only because an item in it was wrong
            message = item["msg"].removeprefix("Value error, ")
            if item["type"] not in ("value_error", "missing"):
                message += f", but got {str(item['input'])[:60]!r}"
            problems[where] = f"{where}: {message}" if where else message
        raise TfpError(f"{source}: {'; '.join(problems.values())}") from error


def shipped_tasks() -> list[str]:
    """The names that `load_config` accepts in place of a path."""
    return sorted(path.stem for path in CONFIG_DIR.glob("*.yaml"))


def _locate(name: str | Path, folder: Path) -> Path:
    path = folder / expand_home(name)
    if path.is_file():
        return path
    if str(name) in shipped_tasks():
        return CONFIG_DIR / f"{name}.yaml"
    recipes = {recipe.stem: recipe for recipe in CONFIG_DIR.glob("recipes/*.yaml")}
    if str(name) in recipes:
        return recipes[str(name)]
    if str(name) in SCENES.names():
        return _beside_scene(str(name))
    raise TfpError(
        f"'{name}' is neither a config file nor a shipped task. "
        f"{suggest(str(name), {*shipped_tasks(), *recipes, *SCENES.names()})}"
    )


def _beside_scene(name: str) -> Path:
    """The task config that a plug-in's scene brings: NAME.yaml in the folder of its module."""
    module = sys.modules.get(getattr(SCENES.load(name), "__module__", ""))
    path = Path(getattr(module, "__file__", None) or "").parent / f"{name}.yaml"
    if not path.is_file():
        raise TfpError(
            f"The scene '{name}' brings no task config: {path} does not exist. Add it to the "
            f"plug-in's package data, or give a config file with 'scene: {name}'."
        )
    return path


def _merge(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        old = merged.get(key)
        both_sections = isinstance(old, dict) and isinstance(value, dict)
        if both_sections and key == "backbone":  # another kind has other keys
            kind = merged[key].get("kind", "diffusion")
            both_sections = value.get("kind", kind) == kind
        if both_sections and key == "memory" and "kind" in value:
            merged[key] = with_kind(old, value["kind"])
        merged[key] = _merge(merged[key], value) if both_sections else value
    return merged


def _read_with_parents(path: Path, children: tuple[Path, ...] = ()) -> dict[str, Any]:
    if path.resolve() in children:
        raise TfpError(f"{path}: 'extends' leads back to this file. Remove the loop.")
    data = read_yaml(path)
    version = data.get("format", CONFIG_FORMAT)
    if isinstance(version, int) and version > CONFIG_FORMAT:
        raise TfpError(f"{path}: has config format {version}, which needs a newer release of TFP.")
    parent = data.pop("extends", None)
    if parent is None:
        return data
    inherited = _read_with_parents(_locate(str(parent), path.parent), (*children, path.resolve()))
    return _merge(inherited, data)


def _override(data: dict[str, Any], override: str) -> None:
    dotted, equals, text = override.partition("=")
    if not equals or not dotted:
        raise TfpError(f"Override '{override}' must look like training.steps=500.")
    *parents, last = dotted.split(".")
    value = parse_yaml(text, f"Override '{override}'")
    node: Any = data
    try:
        for key in parents:
            node = node[int(key)] if isinstance(node, list) else node.setdefault(key, {})
        if dotted == "model.memory.kind":
            node = data["model"]["memory"] = with_kind(node, value)
        node[int(last) if isinstance(node, list) else last] = value
    except (ValueError, IndexError, TypeError, AttributeError) as error:
        raise TfpError(f"Override '{override}': the config has no place '{dotted}'.") from error


def load_config(task_or_path: str | Path, overrides: Sequence[str] = ()) -> TaskConfig:
    """Load a task by its name or from a YAML file, then apply `section.key=value` overrides."""
    path = _locate(task_or_path, Path())
    data = _read_with_parents(path)
    for override in overrides:
        _override(data, override)
    return validate(TaskConfig, data, f"{path} with its overrides" if overrides else path)
