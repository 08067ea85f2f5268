"""pip's settings for uv, which installs several times as fast but reads none of them."""

from __future__ import annotations

import ast
import subprocess
from collections.abc import Mapping
from pathlib import Path

_SECTIONS = ("global", "install", ":env:")  # in pip, each overrides those before it
# uv's variable for each of pip's keys, and what separates several values in it.
_VARIABLES = {
    "index-url": ("UV_INDEX_URL", " "),
    "extra-index-url": ("UV_EXTRA_INDEX_URL", " "),
    "find-links": ("UV_FIND_LINKS", ","),
    "trusted-host": ("UV_INSECURE_HOST", " "),
    "constraint": ("UV_CONSTRAINT", " "),
    "cert": ("SSL_CERT_FILE", " "),
    "client-cert": ("SSL_CLIENT_CERT", " "),
    "proxy": ("ALL_PROXY", " "),
    "no-cache-dir": ("UV_NO_CACHE", " "),
}


def read_pip_settings(python: Path, environ: Mapping[str, str]) -> dict[str, str]:
    """What `pip install` would take from its files and its variables."""
    command = [str(python), "-m", "pip", "config", "list"]
    listed = subprocess.run(command, env=environ, stdout=subprocess.PIPE, text=True, check=False)
    values = dict(line.split("=", 1) for line in listed.stdout.splitlines() if "=" in line)
    return {
        name.removeprefix(f"{section}."): ast.literal_eval(value)
        for section in _SECTIONS
        for name, value in values.items()
        if name.startswith(f"{section}.")
    }


def uv_options(settings: Mapping[str, str]) -> list[str]:
    # Like pip, take the best version of all indices. That is how torch's CPU build is chosen.
    options = ["--index-strategy", "unsafe-best-match"]
    if settings.get("no-index", "").lower() in ("1", "true", "yes", "on"):
        options.append("--no-index")
    return options


def uv_environment(settings: Mapping[str, str], environ: Mapping[str, str]) -> dict[str, str]:
    """`environ` with pip's settings under uv's names, unless it has those already."""
    translated = {
        variable: separator.join(settings[key].split())
        for key, (variable, separator) in _VARIABLES.items()
        if settings.get(key)
    }
    return {**translated, **environ}
