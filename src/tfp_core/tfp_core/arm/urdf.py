"""The joints of a URDF. Shapes and masses are not read, so its meshes need not exist."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree as ET

from tfp_core.errors import TfpError, suggest

MAX_URDF_BYTES = 8_000_000
MOVABLE = ("revolute", "continuous", "prismatic")
_KINDS = (*MOVABLE, "fixed", "floating", "planar")


@dataclass(frozen=True)
class Mimic:
    """A joint's position is `multiplier` times that of `joint`, plus `offset`."""

    joint: str
    multiplier: float
    offset: float


@dataclass(frozen=True)
class Joint:
    """One joint, in metres and radians. A limit that the file does not give is None."""

    name: str
    kind: str
    parent: str
    child: str
    xyz: tuple[float, ...]
    rpy: tuple[float, ...]
    axis: tuple[float, ...]
    lower: float | None
    upper: float | None
    velocity: float | None
    mimic: Mimic | None


class Urdf:
    """A robot's tree of links. `source` names the file or topic in messages."""

    def __init__(self, text: str | bytes, source: str = "The URDF") -> None:
        self.source = source
        try:
            robot = _parse(text)
            joints = [_joint(element) for element in robot.findall("joint")]
            self.links = tuple(_attribute(link, "name") for link in robot.findall("link"))
            self.root = _root(self.links, joints)
        except (ValueError, LookupError, ET.ParseError) as error:
            raise TfpError(f"{source}: not a usable URDF: {error}.") from error
        self.text = ET.tostring(robot, encoding="unicode")
        self.name = robot.get("name", "robot")
        self.joints = {joint.name: joint for joint in joints}
        self._above = {joint.child: joint for joint in joints}

    @classmethod
    def read(cls, path: Path) -> Urdf:
        try:
            with path.open("rb") as file:
                return cls(file.read(MAX_URDF_BYTES + 1), str(path))
        except OSError as error:
            raise TfpError(f"{path}: the URDF cannot be read: {error.strerror}.") from error

    def independent_joints(self) -> tuple[str, ...]:
        """The joints that can be commanded, those nearer to the root first."""
        free = [j for j in self.joints.values() if j.kind in MOVABLE and j.mimic is None]
        return tuple(joint.name for joint in sorted(free, key=lambda j: len(self.chain(j.child))))

    def independent(self, name: str) -> Joint:
        """The joint `name`, which must be one that can be commanded."""
        choices = self.independent_joints()
        if name in choices:
            return self.joints[name]
        if name not in self.joints:
            cause = f"has no joint '{name}'"
        elif mimic := self.joints[name].mimic:
            cause = f"says that '{name}' only mimics '{mimic.joint}'"
        else:
            cause = f"says that '{name}' is a {self.joints[name].kind} joint"
        raise TfpError(f"{self.source} {cause}. {suggest(name, choices)}")

    def chain(self, link: str) -> list[Joint]:
        """The joints from the root to `link`."""
        if link not in self.links:
            raise TfpError(f"{self.source} has no link '{link}'. {suggest(link, self.links)}")
        joints = []
        while link != self.root:
            joints.append(self._above[link])
            link = joints[-1].parent
        return joints[::-1]


def _parse(text: str | bytes) -> ET.Element:
    if len(text) > MAX_URDF_BYTES:
        raise ValueError(f"it is larger than the limit of {MAX_URDF_BYTES // 10**6} MB")
    robot = ET.fromstring(text)
    if robot.tag != "robot":
        raise ValueError(f"its outermost element is <{robot.tag}>, not <robot>")
    if any("xacro}" in element.tag for element in robot.iter()):
        raise ValueError("it holds xacro macros; expand them first with `xacro FILE > robot.urdf`")
    return robot


def _joint(element: ET.Element) -> Joint:
    name = _attribute(element, "name")
    try:
        kind = _attribute(element, "type")
        if kind not in _KINDS:
            raise ValueError(f"the type '{kind}' is unknown")
        axis = _numbers(element, "axis", "xyz", (1.0, 0.0, 0.0))
        if kind in MOVABLE and not any(axis):
            raise ValueError("its axis has no length")
        return Joint(
            name=name,
            kind=kind,
            parent=_attribute(_child(element, "parent"), "link"),
            child=_attribute(_child(element, "child"), "link"),
            xyz=_numbers(element, "origin", "xyz", (0.0, 0.0, 0.0)),
            rpy=_numbers(element, "origin", "rpy", (0.0, 0.0, 0.0)),
            axis=axis,
            lower=_limit(element, "lower"),
            upper=_limit(element, "upper"),
            velocity=_limit(element, "velocity"),
            mimic=_mimic(element),
        )
    except ValueError as error:
        raise ValueError(f"joint '{name}': {error}") from error


def _limit(joint: ET.Element, key: str) -> float | None:
    if joint.find("limit") is None:
        return None
    return _numbers(joint, "limit", key, (0.0,))[0]


def _mimic(joint: ET.Element) -> Mimic | None:
    if (mimic := joint.find("mimic")) is None:
        return None
    [multiplier] = _numbers(joint, "mimic", "multiplier", (1.0,))
    [offset] = _numbers(joint, "mimic", "offset", (0.0,))
    return Mimic(_attribute(mimic, "joint"), multiplier, offset)


def _child(element: ET.Element, tag: str) -> ET.Element:
    if (child := element.find(tag)) is None:
        raise ValueError(f"<{tag}> is missing")
    return child


def _attribute(element: ET.Element, key: str) -> str:
    if not (value := element.get(key)):
        raise ValueError(f"a <{element.tag}> has no '{key}'")
    return value


def _numbers(
    joint: ET.Element, tag: str, key: str, default: tuple[float, ...]
) -> tuple[float, ...]:
    element = joint.find(tag)
    if element is None or (text := element.get(key)) is None:
        return default
    numbers = tuple(float(word) for word in text.split())
    if len(numbers) != len(default) or not all(map(math.isfinite, numbers)):
        raise ValueError(f'<{tag} {key}="{text}"> needs {len(default)} finite number(s)')
    return numbers


def _root(links: Sequence[str], joints: Sequence[Joint]) -> str:
    """The one link without a parent, once the joints are known to make a tree."""
    if len({joint.name for joint in joints}) < len(joints):
        raise ValueError("two joints have the same name")
    known = set(links)
    children: dict[str, list[str]] = {}
    for joint in joints:
        if missing := {joint.parent, joint.child} - known:
            raise ValueError(f"joint '{joint.name}' names the missing link '{min(missing)}'")
        children.setdefault(joint.parent, []).append(joint.child)
    roots = sorted(known - {joint.child for joint in joints})
    if len(roots) != 1:
        raise ValueError(f"exactly one link must have no parent, but these have none: {roots}")
    reached = list(roots)
    for link in reached:
        reached.extend(children.pop(link, []))
    if children or len(reached) != len(known):
        raise ValueError("its joints make a loop")
    return roots[0]
