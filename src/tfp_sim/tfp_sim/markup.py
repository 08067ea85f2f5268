"""Building the XML of MJCF and URDF documents."""

from __future__ import annotations

from typing import Any
from xml.etree.ElementTree import Element, SubElement

import numpy as np


def add(parent: Element, tag: str, /, **attributes: Any) -> Element:
    """Append a child element. Numbers and arrays become space-separated text."""
    return SubElement(parent, tag, {key: _text(value) for key, value in attributes.items()})


def section(parent: Element, tag: str) -> Element:
    """The child called `tag`, made if there is none yet."""
    found = parent.find(tag)
    return add(parent, tag) if found is None else found


def _text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return str(value).lower()
    return " ".join(f"{number:.9g}" for number in np.ravel(value))
