"""Reading and writing rig files."""

from __future__ import annotations

import shutil
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel

from tfp_core.arm import Arm, Urdf
from tfp_core.atomic import replacing
from tfp_core.config import read_yaml, validate
from tfp_core.errors import TfpError
from tfp_core.paths import expand_home
from tfp_core.plugins import LINKS
from tfp_driver.links.base import link_type
from tfp_driver.released import a1_rig_type, names_no_arm
from tfp_driver.rig.rig import RIG_FORMAT, Rig

SIMULATED = "sim"  # The link of a rig that is for the simulator alone.


def load_rig(path: str | Path) -> Rig:
    """Read and check a rig file, with its arm unless that comes from a running robot."""
    path = expand_home(path)
    if not path.exists():
        raise TfpError(
            f"{path}: there is no such rig file. Make it with `tfp draft-rig`, or for an A1 with: "
            f"tfp calibrate {path}"
        )
    data = read_yaml(path)
    version = data.get("format", RIG_FORMAT)
    if isinstance(version, int) and version > RIG_FORMAT:
        raise TfpError(f"{path}: has rig format {version}, which needs a newer release of TFP.")
    try:
        kind = _rig_type(data)
    except TfpError as error:
        raise TfpError(f"{path}: link: {error}") from error
    rig = validate(kind, data, path)
    if not rig.arm.description_topic:
        load_arm_of(rig, path)
    return rig


def _rig_type(data: dict[str, Any]) -> type[Rig]:
    link = data.get("link")
    if not isinstance(link, str):
        raise TfpError(f"give one of {', '.join((*LINKS.names(), SIMULATED))}.")
    if link != SIMULATED:
        return link_type(link).rig_type
    return a1_rig_type() if names_no_arm(data) else Rig


def load_arm_of(rig: Rig, path: str | Path, description: Urdf | None = None) -> Arm:
    """The arm of the rig file at `path`, with the rig's limits, tool point and home pose.

    `description` is the URDF from `rig.arm.description_topic`, if the rig has one.
    """
    path = expand_home(path)
    try:
        return rig.fit(rig.arm.build(path.resolve().parent, description))
    except TfpError as error:
        raise TfpError(f"{path}: {error}") from error


def _keys(section: BaseModel) -> list[str]:
    """The keys to write. A link's own come straight after `link`."""
    keys = [key for key, field in type(section).model_fields.items() if not field.exclude]
    if not isinstance(section, Rig):
        return keys
    head = ("format", "arm", "link")
    return sorted(keys, key=lambda key: 0 if key in head else 2 if key in Rig.model_fields else 1)


def _lines(section: BaseModel, indent: str = "") -> Iterator[str]:
    plain = section.model_dump(mode="json")
    for key in _keys(section):
        field = type(section).model_fields[key]
        value = getattr(section, key)
        if isinstance(value, BaseModel):
            yield f"\n{indent}{key}:  # {(type(value).__doc__ or ' ').splitlines()[0]}"
            yield from _lines(value, indent + "  ")
            yield ""
        elif isinstance(value, dict) and any(isinstance(v, BaseModel) for v in value.values()):
            yield f"\n{indent}{key}:  # {field.description}"
            for name, item in value.items():
                yield f"{indent}  {_flow(name)}:"
                yield from _lines(item, indent + "    ")
            yield ""
        else:
            yield f"{indent}{key}: {_flow(plain[key])}  # {field.description or ''}".rstrip(" #")


def _flow(value: object) -> str:
    # Inside a list, because YAML ends a lone scalar with a document marker.
    return yaml.safe_dump([value], default_flow_style=True, width=10_000, sort_keys=False).strip()[
        1:-1
    ]


def save_rig(rig: Rig, path: Path, keep_old: bool = True) -> Path | None:
    """Write `rig` with each key's description. Returns where the old file was copied, if it was."""
    backup = None
    if keep_old and path.exists():
        names = (path.with_name(f"{path.name}.{number}.bak") for number in count(1))
        backup = next(name for name in names if not name.exists())
        shutil.copy2(path, backup)
    with replacing(path.resolve()) as scratch:
        text = "\n".join(_lines(rig)).replace("\n\n\n", "\n\n")
        scratch.write_text(text + "\n", encoding="utf-8")
    return backup
