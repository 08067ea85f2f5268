"""Whether the labels agree with where the joints then went. No unit is assumed.

Real arms sag, stick, lag and stop on what they hold, so only a gross disagreement is reported.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tfp_core.bags import coverage, following
from tfp_core.bags.following import Line
from tfp_core.bags.travel import jumps, reach, travel
from tfp_core.sensing.stamps import to_s

_FEWEST_STEPS = 25
_FITS, _FITS_EXACTLY, _UNRELATED = 0.9, 0.98, 0.3  # shares of a joint's variance
_GRIPPER_FITS = 0.7  # it is often told just to open or close, and takes its time
_AT_REST, _APART, _SAG, _FAR_APART = 0.025, 0.08, 0.12, 0.25  # shares of the reach
_SAME_UNIT = (0.75, 1.33)
_LEAST_STOPPED_SHARE = 0.1  # of its commanded travel, that a gripper covers before it is stopped
_UNIT_NAMES = {
    following.DEGREE: " (degrees against radians)",
    1 / following.DEGREE: " (radians against degrees)",
}
_GRIPPER = re.compile("grip|finger|hand|thumb|jaw|claw|knuckle", re.IGNORECASE)


@dataclass(frozen=True)
class LabelProblem:
    """One finding, in words that name the joints and the remedy, but no file or topic."""

    kind: str  # "unit", "sign", "offset", "order", "unrelated", "lag", "coverage" or "jump"
    joints: tuple[str, ...]
    text: str
    serious: bool = False  # training leaves such a take out
    scale: float = 1.0  # with the offset, what would turn the commands into true labels
    offset: float = 0.0
    in_states: bool = False  # the fault is not the commands'

    def __str__(self) -> str:
        return self.text


class _Fault(NamedTuple):
    kind: str
    scale: float = 1.0
    offset: float = 0.0


def _listed(joints: Sequence[str]) -> str:
    return ", ".join(joints) if len(joints) < 9 else f"{', '.join(joints[:6])} and others"


def _is_stopped(state: NDArray[np.float64], command: NDArray[np.float64], line: Line) -> bool:
    """Whether the joint goes where it is told, except that an object or its end stops it."""
    low, high = np.percentile(state, [1, 99])
    if line.scale <= 0 or command.min() > high or command.max() < low:
        return False
    # A scale leaves zero where it is, so agreement anywhere else is not chance.
    met = state[np.abs(state - command) <= 0.03 * np.ptp(command)]
    if not len(met):
        return False
    meets_off_zero = np.abs(met).min() > 0.25 * np.abs(command).max()
    if not meets_off_zero and line.scale < _LEAST_STOPPED_SHARE:
        return False
    stopped = np.mean(np.abs(state - np.clip(command, low, high)))
    scaled = np.mean(np.abs(state - line.scale * command - line.offset))
    return bool(meets_off_zero or stopped <= 2 * scaled + 0.02 * (high - low))


def _fault_of_follower(
    name: str, state: NDArray[np.float64], command: NDArray[np.float64], line: Line, large: float
) -> _Fault | None:
    """For a joint that does move with its commands."""
    errors, own = state - command, float(np.ptp(state))
    least, worst = np.percentile(np.abs(errors), [10, 90])
    if _is_stopped(state, command, line):
        return None
    # Joints may differ in unit, so one that clearly follows also has a yardstick of its own.
    is_clear = line.fit >= _FITS_EXACTLY or (_GRIPPER.search(name) and own > _AT_REST * large)
    is_apart = worst > _APART * large or (is_clear and worst > 0.8 * own)
    is_same_unit = _SAME_UNIT[0] <= abs(line.scale) <= _SAME_UNIT[1]
    if is_apart and (line.scale < 0 or not is_same_unit):
        return _Fault("sign" if is_same_unit else "unit", line.scale, line.offset)
    # A joint that sags does so by a changing amount.
    share = _SAG / 2 if least > 10 * np.std(errors) else _SAG
    limit = share * min(large, 10 * own) if own > _AT_REST * large else _FAR_APART * large
    if is_same_unit and least > limit:
        return _Fault("offset", offset=float(np.median(errors)))
    return None


def _fault_of_stranger(
    state: NDArray[np.float64], command: NDArray[np.float64], line: Line, large: float
) -> _Fault | None:
    """For a joint that rests, or that moves in another way than its commands."""
    usual, worst = np.percentile(np.abs(state - command), [50, 90])
    is_far = usual > _FAR_APART * large
    if is_far and np.std(state - command) < 0.1 * usual:
        return _Fault("offset", offset=float(np.median(state - command)))
    if is_far or (line.fit < _UNRELATED and worst > _FAR_APART * large):
        return _Fault("unrelated")
    return None


def _misplaced(states: NDArray[np.float64], commands: NDArray[np.float64]) -> list[int]:
    """The joints whose commands it is not they, but others, that follow."""
    large, found = reach(states), []
    for index, given in enumerate(np.isfinite(commands).T):
        if given.sum() >= _FEWEST_STEPS:
            errors = np.percentile(np.abs(states - commands[:, [index]])[given], 75, axis=0)
            best = int(errors.argmin())
            if errors[index] > _FAR_APART * large and errors[best] < 0.15 * np.ptp(states[:, best]):
                found.append(index)
    return found if len(found) > 1 else []  # one alone is chance


def _faults(
    states: NDArray[np.float64], commands: NDArray[np.float64], joints: Sequence[str]
) -> dict[str, _Fault]:
    large, faults, others = reach(states), {}, []
    for index, name in enumerate(joints):
        given = np.isfinite(commands[:, index])
        if given.sum() < _FEWEST_STEPS:
            continue
        state, command = states[given, index], commands[given, index]
        line = following.fit_line(state, command)
        if line.fit < (_GRIPPER_FITS if _GRIPPER.search(name) else _FITS):
            others.append((name, state, command, line))
        elif fault := _fault_of_follower(name, state, command, line, large):
            faults[name] = fault
    units = {fault for fault in faults.values() if fault.kind == "unit" and not fault.offset}
    for name, state, command, line in others:
        # A joint at rest shows no unit of its own, but may share another's.
        errors = {unit: np.median(np.abs(state - unit.scale * command)) for unit in units}
        as_it_is = np.median(np.abs(state - command))
        if errors and min(errors.values()) < 0.1 * as_it_is:
            faults[name] = min(errors, key=errors.__getitem__)
        elif _GRIPPER.search(name):  # it may hold something for the whole take
            if np.percentile(np.abs(command), 90) > 10 * max(_AT_REST * large, np.abs(state).max()):
                faults[name] = _Fault("unit")
        elif np.percentile(np.abs(command), 90) > 10 * max(large, np.abs(state).max()):
            faults[name] = _Fault("unit")  # far beyond anywhere that the robot went
        elif fault := _fault_of_stranger(state, command, line, large):
            faults[name] = fault
    return faults


def _describe(fault: _Fault, joints: Sequence[str], large: float) -> LabelProblem:
    keys = [
        f"robot.commands.{key} to {value:.6g}"
        for key, value, neutral in (("scale", fault.scale, 1), ("offset", fault.offset, 0))
        if value != neutral
    ]
    remedy = f"Set {' and '.join(keys)} for {'it' if len(joints) == 1 else 'each'}"
    if not keys:
        remedy = "Convert them with robot.commands.scale"
    unit = _UNIT_NAMES.get(abs(fault.scale), "")
    words = {
        "unit": f"are in another unit than the joint states{unit}. {remedy}",
        "sign": f"have the opposite sign to the joint states. {remedy}",
        "offset": f"have a constant offset of {-fault.offset:+.3g} from the joint states. {remedy}",
        "order": "are followed by other joints. Give their order in robot.commands.joints",
        "unrelated": "do not match where the joints went. If they are steps or speeds, set "
        "robot.action_source=future_states, or keep them with robot.commands.are_positions=false",
    }[fault.kind]
    is_small = fault.kind == "offset" and abs(fault.offset) < _FAR_APART * large
    # A blocked joint looks unrelated, and many grippers take another unit than they report.
    is_arguable = fault.kind == "unrelated" or all(map(_GRIPPER.search, joints))
    is_serious = not is_small and not is_arguable
    text = f"the commands of {_listed(joints)} {words}"
    return LabelProblem(fault.kind, tuple(joints), text, is_serious, fault.scale, fault.offset)


def _value_problems(faults: Mapping[str, _Fault], large: float) -> list[LabelProblem]:
    alike: dict[_Fault, list[str]] = defaultdict(list)
    for name, fault in faults.items():
        alike[fault._replace(offset=float(f"{fault.offset:.3g}"))].append(name)
    return [_describe(fault, names, large) for fault, names in alike.items()]


def _lag_problem(lag_s: float, joints: Sequence[str]) -> LabelProblem:
    side = "after" if lag_s > 0 else "before"
    text = (
        f"the joints move {abs(lag_s):.2f} s {side} their commands. If that lag is in the stamps "
        f"and not in the arm, set robot.commands.stamp_offset_s to {-lag_s:.2f}"
    )
    return LabelProblem("lag", tuple(joints), text)


def _coverage_problems(
    spans: Sequence[coverage.Uncommanded], joints: Sequence[str], start_ns: int
) -> Iterator[LabelProblem]:
    for where, alone in product(("start", "middle", "end"), (False, True)):
        if not (here := [span for span in spans if (span.where, span.alone) == (where, alone)]):
            continue
        names = tuple(dict.fromkeys(joints[span.joint] for span in here))
        longest = max(here, key=lambda span: span.last_ns - span.first_ns)
        length_s, at_s = to_s(longest.last_ns - longest.first_ns), to_s(longest.first_ns - start_ns)
        when = {
            "start": f"in the {length_s:.2f} s before the first command",
            "middle": f"in a gap of {length_s:.2f} s between commands, at {at_s:.1f} s",
            "end": f"in the {length_s:.2f} s after the last command, at {at_s:.1f} s",
        }[where]
        result = "its labels there are where it went" if alone else "that time has no labels"
        text = f"{_listed(names)} moved {when}, so {result}"
        yield LabelProblem("coverage", names, text)


def _jump_problem(found: dict[str, list[tuple[int, float]]], what: str, start_ns: int) -> str:
    stamp_ns, size = min(jump for own in found.values() for jump in own)
    return (
        f"the {what} of {_listed(list(found))} jump by {abs(size):.3g} at "
        f"{to_s(stamp_ns - start_ns):.2f} s, faster than an arm can move"
    )


def state_jumps(
    stamps_ns: NDArray[np.int64], states: NDArray[np.floating], joints: Sequence[str]
) -> list[LabelProblem]:
    """Steps in the states (N, J) that no arm can make. Grippers may report just open or closed."""
    large = reach(states)
    found = {
        name: own
        for name, state in zip(joints, states.T, strict=True)
        if not _GRIPPER.search(name) and (own := jumps(stamps_ns, state, large))
    }
    if not found:
        return []
    text = _jump_problem(found, "positions", int(stamps_ns[0]))
    text += ". Look for an angle that wraps, a lost reading or a second publisher"
    return [LabelProblem("jump", tuple(found), text, serious=True, in_states=True)]


def _command_spikes(
    stamps_ns: NDArray[np.int64], commands: NDArray[np.floating], joints: Sequence[str]
) -> list[LabelProblem]:
    """A command may step to a new goal, but not there and straight back."""
    found, commanded = {}, np.isfinite(commands).any(axis=0)
    large = reach(commands[:, commanded])
    for name, command in zip(joints, commands.T, strict=True):
        given = np.isfinite(command)
        own = [] if _GRIPPER.search(name) else jumps(stamps_ns[given], command[given], large)
        spikes = [
            (first_ns, out)
            for (first_ns, out), (next_ns, back) in pairwise(own)
            if next_ns - first_ns < coverage.PAUSE_NS and abs(out + back) < 0.2 * abs(out)
        ]
        if spikes:
            found[name] = spikes
    if not found:
        return []
    text = _jump_problem(found, "commands", int(stamps_ns[0]))
    text += ", and back. Look for a lost reading or a second publisher"
    return [LabelProblem("jump", tuple(found), text, serious=True)]


def label_problems(
    stamps_ns: NDArray[np.int64],
    states: NDArray[np.floating],
    command_stamps_ns: NDArray[np.int64],
    commands: NDArray[np.floating],
    joints: Sequence[str],
) -> list[LabelProblem]:
    """What is wrong with one take's commands (M, J), given its states (N, J). Empty if nothing.

    Stamps increase. A NaN command means that the message did not name that joint. Without any
    commands (M = 0), only the states are checked.
    """
    measured = np.isfinite(states).all(axis=1)
    stamps_ns, states = np.asarray(stamps_ns)[measured], np.asarray(states, np.float64)[measured]
    command_stamps_ns, commands = np.asarray(command_stamps_ns), np.asarray(commands, np.float64)
    if len(stamps_ns) < 2:
        return []
    problems = state_jumps(stamps_ns, states, joints)
    if not np.isfinite(commands).any():
        return problems
    spans = coverage.uncommanded(stamps_ns, states, command_stamps_ns, commands)
    problems += _coverage_problems(spans, joints, int(stamps_ns[0]))
    grid_ns = following.time_grid(stamps_ns)
    if len(grid_ns) < _FEWEST_STEPS:
        return problems
    went = following.resample(grid_ns, stamps_ns, states)
    told = coverage.commands_on(grid_ns, command_stamps_ns, commands)
    for span in spans:
        told[(grid_ns > span.first_ns) & (grid_ns < span.last_ns), span.joint] = np.nan
    large = reach(went)
    moves = travel(went) > _APART * large
    moving = [name for name, does in zip(joints, moves, strict=True) if does]
    misplaced = [joints[index] for index in _misplaced(went, told)]
    if not all(map(_GRIPPER.search, misplaced)):  # a hand's fingers all move alike
        return [*problems, _describe(_Fault("order"), misplaced, large)]
    if moving and following.are_speeds(grid_ns, went[:, moves], told[:, moves]):
        return [*problems, _describe(_Fault("unrelated"), moving, large)]
    steps, lag_s = following.find_lag(grid_ns, went, told)
    faults = _faults(went, following.delayed(told, steps), joints)
    astray = [name for name, fault in faults.items() if fault.kind == "unrelated"]
    if len(astray) > len(moving) / 2:
        # Not positions, so whatever else they seem is chance.
        return [*problems, _describe(_Fault("unrelated"), astray, large)]
    if not following.is_ordinary(lag_s):
        problems.append(_lag_problem(lag_s, joints))
    problems += _command_spikes(command_stamps_ns, commands, joints)
    return problems + _value_problems(faults, large)
