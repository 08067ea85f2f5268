"""Reading and writing rig files."""

from __future__ import annotations

import shutil
from collections.abc import Iterator
from itertools import count
from pathlib import Path

import yaml
from pydantic import BaseModel

from tfp_core.atomic import replacing
from tfp_core.config import read_yaml, validate
from tfp_core.errors import TfpError, suggest
from tfp_core.paths import expand_home
from tfp_driver.rig.sections import RIG_FORMAT, Box, Guards, Rig
from tfp_sim import a1
from tfp_sim.a1.guards import SIMULATED_CHUNK_TIMEOUT_S, SIMULATED_LOWER_M, SIMULATED_UPPER_M

ROBOTS = ("sim", "a1")

SIMULATED_RIG = Rig(
    link="sim",
    table_margin_m=0.0,
    box=Box(lower_m=SIMULATED_LOWER_M, upper_m=SIMULATED_UPPER_M),
    # A stalled computer stalls the simulated arm with it, so silence is no danger here.
    guards=Guards(
        actuation_delay_s=a1.ACTUATION_DELAY_S,
        feedback_timeout_s=10.0,
        chunk_timeout_s=SIMULATED_CHUNK_TIMEOUT_S,
        teleop_timeout_s=1.0,
    ),
)


def load_rig(path: str | Path) -> Rig:
    """Read and check a rig file."""
    path = expand_home(path)
    if not path.exists():
        raise TfpError(f"{path}: there is no such rig file. Make it with: tfp calibrate {path}")
    data = read_yaml(path)
    version = data.get("format", RIG_FORMAT)
    if isinstance(version, int) and version > RIG_FORMAT:
        raise TfpError(f"{path}: has rig format {version}, which needs a newer release of TFP.")
    return validate(Rig, data, path)


def rig_for(robot: str, path: str = "") -> Rig:
    """The rig that the launch arguments `robot` and `rig` stand for.

    With `sim`, a file gives its geometry, poses and limits, but can never select a real link.
    """
    if robot not in ROBOTS:
        raise TfpError(f"There is no robot '{robot}'. {suggest(robot, ROBOTS)}")
    if robot == "sim":
        rig = load_rig(path) if path else SIMULATED_RIG
        simulated = {key: getattr(SIMULATED_RIG, key) for key in ("link", "guards")}
        return rig if rig.link == "sim" else rig.model_copy(update=simulated)
    if not path:
        raise TfpError(
            "robot:=a1 needs rig:=FILE, which describes your bench. "
            "Make one with: tfp calibrate my_rig.yaml"
        )
    rig = load_rig(path)
    if rig.link == "sim":
        raise TfpError(f"{path}: has 'link: sim'. For robot:=a1, set link to ros1 or ros2.")
    return rig


def _lines(section: BaseModel, indent: str = "") -> Iterator[str]:
    plain = section.model_dump(mode="json")
    for key, field in type(section).model_fields.items():
        value = getattr(section, key)
        if isinstance(value, BaseModel):
            yield f"\n{indent}{key}:  # {(type(value).__doc__ or '').splitlines()[0]}"
            yield from _lines(value, indent + "  ")
            yield ""
        elif isinstance(value, dict) and value:
            yield f"\n{indent}{key}:  # {field.description}"
            for name, item in value.items():
                yield f"{indent}  {_flow(name)}:"
                yield from _lines(item, indent + "    ")
            yield ""
        else:
            yield f"{indent}{key}: {_flow(plain[key])}  # {field.description}"


def _flow(value: object) -> str:
    # Inside a list, because YAML ends a lone scalar with a document marker.
    return yaml.safe_dump([value], default_flow_style=True, width=10_000).strip()[1:-1]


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
