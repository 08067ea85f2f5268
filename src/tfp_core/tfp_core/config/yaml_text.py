"""Settings from YAML 1.2 text, within limits of size."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.events import CollectionEndEvent, CollectionStartEvent
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from tfp_core.errors import TfpError

MAX_CONFIG_BYTES = 1 << 20
MAX_CONFIG_VALUES = 100_000  # once aliases are expanded
MAX_WRITTEN_VALUES = 10_000
MAX_DEPTH = 32


class _Constructor(SafeConstructor):
    def construct_mapping(self, node: MappingNode, deep: bool = False) -> Any:
        # The library's own check lets repeats pass in a mapping that has a merge key.
        seen = set()
        for key, _ in node.value:
            if isinstance(key, ScalarNode):
                if key.value in seen:
                    raise MarkedYAMLError(
                        problem=f"key '{key.value}' is given twice", problem_mark=key.start_mark
                    )
                seen.add(key.value)
        return super().construct_mapping(node, deep)

    def construct_digits(self, node: ScalarNode) -> Any:
        """Leading zeros are kept, for a serial number. A numeric key reads the text in base ten."""
        return node.value if re.fullmatch(r"0\d+", node.value) else self.construct_yaml_int(node)


_Constructor.add_constructor("tag:yaml.org,2002:int", _Constructor.construct_digits)
_Constructor.add_constructor("tag:yaml.org,2002:timestamp", _Constructor.construct_yaml_str)


def _reader() -> YAML:
    reader = YAML(typ="safe", pure=True)  # the compiled parser reads YAML 1.1
    reader.Constructor = _Constructor
    return reader


def _limit_size(text: bytes | str, source: str) -> None:
    depth = 0
    for count, event in enumerate(_reader().parse(text)):
        depth += isinstance(event, CollectionStartEvent) - isinstance(event, CollectionEndEvent)
        if depth > MAX_DEPTH:
            raise TfpError(f"{source}: is nested over {MAX_DEPTH} deep. Is this the right file?")
        if count >= MAX_WRITTEN_VALUES:
            raise TfpError(
                f"{source}: holds over {MAX_WRITTEN_VALUES:,} values. Is this the right file?"
            )


def _limit_expansion(root: Node, source: str) -> None:
    """A few lines of aliases can stand for billions of values, so count before building them."""
    pending = [root]
    for _ in range(MAX_CONFIG_VALUES):
        node = pending.pop()
        if isinstance(node, SequenceNode):
            pending.extend(node.value)
        elif isinstance(node, MappingNode):
            pending.extend(part for pair in node.value for part in pair)
        if not pending:
            return
        if len(pending) > MAX_CONFIG_VALUES:
            break
    raise TfpError(f"{source}: expands to over {MAX_CONFIG_VALUES:,} values. Check its aliases.")


def parse_yaml(text: bytes | str, source: str) -> Any:
    """The value that `text` spells. Errors begin with `source`."""
    try:
        _limit_size(text, source)
        reader = _reader()
        root = reader.compose(text)
        if root is None:
            return None
        _limit_expansion(root, source)
        return reader.constructor.construct_document(root)
    except MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise TfpError(f"{source}{line}: not valid YAML: {error.problem}.") from error
    except YAMLError as error:
        raise TfpError(f"{source}: not readable as text. Save it as UTF-8.") from error
    except (AssertionError, LookupError, RecursionError, TypeError, ValueError) as error:
        # These are the library's answers to an unknown %YAML version, or a tag that does not fit.
        raise TfpError(f"{source}: not valid YAML: {error}.") from error


def read_yaml(path: Path) -> dict[str, Any]:
    """Read a YAML file of settings, within the size limits."""
    try:
        with path.open("rb") as file:
            text = file.read(MAX_CONFIG_BYTES + 1)
    except OSError as error:
        raise TfpError(f"{path}: cannot be read: {error.strerror}.") from error
    if len(text) > MAX_CONFIG_BYTES:
        raise TfpError(f"{path}: a config may be at most 1 MiB. Is this the right file?")
    data = parse_yaml(text, str(path))
    if not isinstance(data, dict):
        raise TfpError(f"{path}: expected lines of 'key: value'.")
    return data
