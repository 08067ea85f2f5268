"""Why a data set's file cannot be read, with the remedy that fits the cause."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from pathlib import Path

import av
import pyarrow as pa

from tfp_core.errors import TfpError

_LONGEST_CAUSE = 160  # Arrow's messages may hold a whole table
_READ_ERRORS = (
    pa.ArrowException,
    av.FFmpegError,
    OSError,
    LookupError,
    ValueError,
    TypeError,
    AttributeError,
    ArithmeticError,
    RecursionError,
)


class MissingFile(TfpError):
    """A file that the data set needs is not there."""

    def __init__(self, *paths: Path) -> None:
        verb = "is" if len(paths) == 1 else "are"
        super().__init__(f"{', '.join(map(str, paths))}: {verb} missing.")


def _is_cut_short(path: Path, head: bytes) -> bool:
    """Whether the file starts as a table or a video does, and ends before it should."""
    size = path.stat().st_size
    with path.open("rb") as file:
        if head.startswith(b"PAR1"):
            file.seek(size - 4)
            return size < 8 or file.read(4) != b"PAR1"
        if head[4:8] == b"ftyp":  # an MP4 file is a row of boxes, each starting with its size
            end = 0
            while end < size:
                file.seek(end)
                box = file.read(16)
                length = int.from_bytes(box[:4], "big")
                length = int.from_bytes(box[8:], "big") if length == 1 else length
                if length < 8:
                    return len(box) < 8
                end += length
            return end > size
    return size == 0


def describe_damage(path: Path, cause: str) -> str:
    """Fetching a file again helps only if it did not arrive whole. Otherwise, give `cause`."""
    with contextlib.suppress(OSError), path.open("rb") as file:
        head = file.read(64)
        if head.startswith(b"version https://git-lfs"):
            return f"{path}: is a Git LFS pointer, not the file itself. Run `git lfs pull`."
        if _is_cut_short(path, head):
            return f"{path}: is cut short. Download it again, if it was downloaded."
    return f"{path}: {cause}"


@contextlib.contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn whatever a library raises about `path` into one line."""
    try:
        yield
    except FileNotFoundError as error:
        raise MissingFile(Path(error.filename or path)) from error
    except PermissionError as error:
        raise TfpError(f"{path}: cannot be read: {error.strerror}.") from error
    except _READ_ERRORS as error:
        detail = str(error).partition("\n")[0][:_LONGEST_CAUSE]
        cause = f"it lacks {detail}" if isinstance(error, KeyError) else detail
        raise TfpError(describe_damage(path, f"is not as LeRobot writes it ({cause}).")) from error
