"""A data set by its folder, or by its name on the Hugging Face Hub."""

from __future__ import annotations

import re
from pathlib import Path

import huggingface_hub

from tfp_core.errors import TfpError

_PREFIXES = re.compile(r"hf:/+datasets/|https:/+huggingface\.co/datasets/")
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)


def locate(dataset: str, revision: str | None = None) -> tuple[Path, str]:
    """The data set's folder and its name. One from the Hub is downloaded into the Hub's cache."""
    folder = Path(dataset)
    name = _PREFIXES.sub("", dataset, count=1).rstrip("/")
    # A mistyped data/pour must not fetch the "pour" of a stranger called "data".
    is_local = name == dataset.rstrip("/") and (folder.exists() or folder.parent.is_dir())
    if is_local or not _HUB_NAME.fullmatch(name):
        if not folder.exists():
            hint = (
                f" For the Hub's, write hf://datasets/{name}." if _HUB_NAME.fullmatch(name) else ""
            )
            raise TfpError(f"{dataset}: there is no such folder.{hint}")
        if revision is not None:
            raise TfpError(f"{dataset}: is a folder, and --revision is for a data set on the Hub.")
        return folder, folder.resolve().name
    try:
        snapshot = huggingface_hub.snapshot_download(name, repo_type="dataset", revision=revision)
    except Exception as error:  # the errors of the Hub's HTTP client differ between its releases
        cause = str(error).strip().partition("\n")[0]
        raise TfpError(
            f"{dataset}: is not a folder here, and the Hub did not give it ({cause}). Check the "
            "name and the connection; a private data set needs `hf auth login`."
        ) from error
    return Path(snapshot), name
