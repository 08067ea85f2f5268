"""From YAML files and command-line overrides to validated configs."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError

from tfp_core.config.task import CONFIG_FORMAT, TaskConfig
from tfp_core.errors import TfpError, suggest
from tfp_core.shipped import CONFIG_DIR

MAX_CONFIG_BYTES = 1 << 20
MAX_CONFIG_VALUES = 100_000

Model = TypeVar("Model", bound=BaseModel)


class _Loader(yaml.SafeLoader):
    """Refuses a repeated key, of which PyYAML would silently keep the last."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(
                        problem=f"key '{key.value}' is given twice", problem_mark=key.start_mark
                    )
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def _parse(text: bytes | str, source: str) -> Any:
    loader = None
    try:
        loader = _Loader(text)
        root = loader.get_single_node()
        if root is None:
            return None
        _limit_expansion(root, source)
        return loader.construct_document(root)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise TfpError(f"{source}{line}: not valid YAML: {error.problem}.") from error
    except yaml.YAMLError as error:
        raise TfpError(f"{source}: not readable as text. Save it as UTF-8.") from error
    except (RecursionError, ValueError) as error:
        raise TfpError(f"{source}: not valid YAML: {error}.") from error
    finally:
        if loader is not None:
            loader.dispose()


def _limit_expansion(root: yaml.Node, source: str) -> None:
    """A few lines of aliases can stand for billions of values, so count before building them."""
    pending = [root]
    for _ in range(MAX_CONFIG_VALUES):
        node = pending.pop()
        if isinstance(node, yaml.SequenceNode):
            pending.extend(node.value)
        elif isinstance(node, yaml.MappingNode):
            pending.extend(part for pair in node.value for part in pair)
        if not pending:
            return
        if len(pending) > MAX_CONFIG_VALUES:
            break
    raise TfpError(f"{source}: expands to over {MAX_CONFIG_VALUES:,} values. Check its aliases.")


def read_yaml(path: Path) -> dict[str, Any]:
    """Read a YAML file of settings, within the size limits."""
    try:
        with path.open("rb") as file:
            text = file.read(MAX_CONFIG_BYTES + 1)
    except OSError as error:
        raise TfpError(f"{path}: cannot be read: {error.strerror}.") from error
    if len(text) > MAX_CONFIG_BYTES:
        raise TfpError(f"{path}: a config may be at most 1 MiB. Is this the right file?")
    data = _parse(text, str(path))
    if not isinstance(data, dict):
        raise TfpError(f"{path}: expected lines of 'key: value'.")
    return data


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
    path = folder / Path(name).expanduser()
    if path.is_file():
        return path
    if str(name) in shipped_tasks():
        return CONFIG_DIR / f"{name}.yaml"
    recipes = {recipe.stem: recipe for recipe in CONFIG_DIR.glob("recipes/*.yaml")}
    if str(name) in recipes:
        return recipes[str(name)]
    raise TfpError(
        f"'{name}' is neither a config file nor a shipped task. "
        f"{suggest(str(name), [*shipped_tasks(), *recipes])}"
    )


def _merge(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        old = merged.get(key)
        both_sections = isinstance(old, dict) and isinstance(value, dict)
        if both_sections and key == "backbone":  # another kind has other keys
            kind = merged[key].get("kind", "diffusion")
            both_sections = value.get("kind", kind) == kind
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
    node: Any = data
    try:
        for key in parents:
            node = node[int(key)] if isinstance(node, list) else node.setdefault(key, {})
        node[int(last) if isinstance(node, list) else last] = _parse(text, f"Override '{override}'")
    except (ValueError, IndexError, TypeError, AttributeError) as error:
        raise TfpError(f"Override '{override}': the config has no place '{dotted}'.") from error


def load_config(task_or_path: str | Path, overrides: Sequence[str] = ()) -> TaskConfig:
    """Load a shipped task by name or a YAML file, then apply `section.key=value` overrides."""
    path = _locate(task_or_path, Path())
    data = _read_with_parents(path)
    for override in overrides:
        _override(data, override)
    return validate(TaskConfig, data, f"{path} with its overrides" if overrides else path)
