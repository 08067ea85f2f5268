"""Which folders and files are bags, and which storage files make up each."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tfp_core.config import read_yaml
from tfp_core.errors import TfpError
from tfp_core.paths import expand_home

METADATA = "metadata.yaml"
SET_ASIDE = ".discarded"  # the folder to which the recorder moves a discarded take

_ROSBAG2_FILE = re.compile(r"[^.].*\.(mcap|db3)(\.zstd)?")
_ROS1_FILE = re.compile(r"[^.].*\.bag(\.active)?")
_SPLIT = re.compile(r"(.+)_(\d+)\.(mcap|db3)(\.zstd)?")


@dataclass
class Layout:
    """A bag's storage files in order, and what metadata.yaml, which is only a hint, expects."""

    files: list[Path]
    expected_counts: dict[str, int] = field(default_factory=dict)
    missing: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)


def _natural(path: Path) -> list[int | str]:
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d+)", path.name))]


def _storage_files(folder: Path) -> list[Path]:
    files = {p for p in folder.iterdir() if _ROSBAG2_FILE.fullmatch(p.name) and p.is_file()}
    # A recorder that dies while compressing leaves both; the plain one is whole.
    return sorted((p for p in files if p.with_suffix("") not in files), key=_natural)


def _is_one_bag(folder: Path, files: list[Path]) -> bool:
    """Tell a bag that lost its metadata.yaml from a folder of single-file bags."""
    splits = [_SPLIT.fullmatch(path.name) for path in files]
    names = {split[1] if split else None for split in splits}
    if len(names) != 1 or (name := names.pop()) is None:
        return False
    if name == folder.resolve().name or name.startswith("rosbag2_"):
        return True
    only_first_split = len(files) == 1 and "_0." in files[0].name
    return only_first_split and not any(path.is_dir() for path in folder.iterdir())


def _walk(folder: Path, seen: set[Path]) -> Iterator[Path]:
    if folder.resolve() in seen:  # links can form a loop
        return
    seen.add(folder.resolve())
    files = _storage_files(folder)
    entries = sorted((p for p in folder.iterdir() if not p.name.startswith(".")), key=_natural)
    has_folders = any(path.is_dir() for path in entries)
    if ((folder / METADATA).is_file() and (files or not has_folders)) or _is_one_bag(folder, files):
        yield folder
        return
    single_files = set(files)
    for path in entries:
        if path.is_dir():
            yield from _walk(path, seen)
        elif path in single_files or _ROS1_FILE.fullmatch(path.name):
            yield path


def bags_under(path: Path) -> list[Path]:
    """The bags at or under one path that exists, of which there may be none."""
    if path.name == METADATA:
        path = path.parent
    return list(_walk(path, set())) if path.is_dir() else [path]


def find_bags(paths: Iterable[str | Path] | str | Path) -> list[Path]:
    """Every bag at or under `paths`, once, in natural order. Hidden folders are passed over."""
    bags: dict[Path, Path] = {}
    for given in [paths] if isinstance(paths, str | Path) else paths:
        path = expand_home(given)
        if not path.exists():
            raise TfpError(f"{path}: does not exist. Give a bag, or a folder of bags.")
        found = bags_under(path)
        if not found:
            raise TfpError(
                f"{path}: holds no bags (rosbag2 folders, .mcap, .db3 or ROS 1 .bag files)."
            )
        for bag in found:
            bags.setdefault(bag.resolve(), bag)
    return list(bags.values())


def file_signature(path: Path) -> list[list[Any]]:
    """Changes with any of the bag's files: ctime does even when a copy restores the mtime."""
    files = sorted(path.iterdir()) if path.is_dir() else [path, Path(f"{path}-wal")]
    suffixes = (".mcap", ".db3", ".zstd", ".db3-wal", "metadata.yaml")
    recorded = [f for f in files if (f == path or f.name.endswith(suffixes)) and f.is_file()]
    stats = {file.name: file.stat() for file in recorded}
    return [[name, s.st_size, s.st_mtime_ns, s.st_ctime_ns] for name, s in stats.items()]


def read_layout(path: Path) -> Layout:
    if path.is_file():
        return Layout([path])
    if not path.is_dir():
        raise TfpError(f"{path}: is not a bag's folder or file. Check the path.")
    files = _storage_files(path)
    if not files:
        raise TfpError(f"{path}: holds no .mcap or .db3 file. Copy the whole bag again.")
    if not (path / METADATA).is_file():
        return Layout(files, remarks=[f"{METADATA} is missing; `ros2 bag reindex` restores it"])
    try:
        about = read_yaml(path / METADATA)["rosbag2_bagfile_information"]
        # Old versions put the folder's name in front, and folders get renamed.
        listed = [Path(name).name.removesuffix(".zstd") for name in about["relative_file_paths"]]
        counts = {
            str(topic["topic_metadata"]["name"]): int(topic["message_count"])
            for topic in about["topics_with_message_count"] or []
        }
    except (TfpError, KeyError, TypeError, ValueError):
        return Layout(files, remarks=[f"{METADATA} is damaged, and was ignored"])
    by_name = {file.name.removesuffix(".zstd"): file for file in files}
    if not by_name.keys() & set(listed):
        return Layout(files, counts, remarks=[f"{METADATA} names other files than those here"])
    return Layout(
        [by_name[name] for name in dict.fromkeys(listed) if name in by_name],
        counts,
        [name for name in listed if name not in by_name],
        [
            f"{name} is not in {METADATA}, and was not read"
            for name in by_name
            if name not in listed
        ],
    )
