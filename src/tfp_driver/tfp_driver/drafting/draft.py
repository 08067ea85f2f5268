"""From a survey of a robot to the text of its rig, with every guess written down."""

from __future__ import annotations

import json
import re
import textwrap
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from tfp_core.arm import Arm, Urdf
from tfp_core.errors import TfpError
from tfp_driver.drafting.survey import Survey
from tfp_driver.links.ros2_control import settings
from tfp_driver.links.ros2_control.settings import Route

_GRIPPER_WORDS = re.compile("grip|finger|jaw|claw|knuckle", re.IGNORECASE)
# A URDF states what the motors can do, which is too fast for a first run.
_FIRST_SPEED_RAD_S = 1.0


class Draft:
    """The rig that a survey suggests. `guesses` says what a person should check."""

    def __init__(self, survey: Survey, urdf: Urdf) -> None:
        self.guesses: list[str] = []
        self._survey = survey
        self._urdf = urdf
        heard = {name for positions in survey.states.values() for name in positions}
        self._measured = [name for name in urdf.independent_joints() if name in heard]
        if not self._measured:
            raise TfpError(
                f"No JointState topic has a joint of {urdf.source} (heard: "
                f"{', '.join(sorted(heard)) or 'nothing'}). Start the robot's "
                "joint_state_broadcaster, or give the right --urdf."
            )
        self.routes = self._choose_routes()
        self.arm = self._make_arm()
        self.topics = self._choose_topics()
        tools = ", ".join(tool.link for tool in self.arm.tools)
        self.guesses += [
            f"The guarded point is at {tools}. Name the fingertips' link under arm.tools.",
            "Home is the pose that the arm had when this was drafted.",
            "There is no box and no table yet. `tfp calibrate` measures them.",
        ]

    def _choose_routes(self) -> list[Route]:
        """One controller for each joint. Loaded but inactive ones look just like active ones."""

        def preference(route: Route) -> tuple[bool, int, bool]:
            # Universal Robots load a plain trajectory controller beside the scaled, active one.
            is_for_the_rest = not route.joints and route.kind in settings.TOPIC_KINDS
            return is_for_the_rest, settings.KINDS.index(route.kind), "scaled" not in route.name

        routes = []
        free = list(self._measured)
        for route in sorted(self._survey.controllers, key=preference):
            joints = route.joints or self._likely_joints(route, free)
            if not joints or not set(joints) <= set(free):
                self.guesses.append(
                    f"{route.name} is left out: its joints have another controller, or are not "
                    "measured. `ros2 control list_controllers` shows which ones are active."
                )
                continue
            if not route.joints:
                self.guesses.append(
                    f"{route.name} does not say its joints. Check these, and their order: "
                    f"{', '.join(joints)}."
                )
            routes.append(replace(route, joints=joints))
            free = [name for name in free if name not in joints]
        if not routes:
            raise TfpError(
                f"No position controller was found for {', '.join(self._measured)}. Start one, "
                "such as a joint_trajectory_controller, or listen for longer with --seconds."
            )
        if free:
            self.guesses.append(f"No controller moves {', '.join(free)}, so the rig does not.")
        return routes

    def _likely_joints(self, route: Route, free: list[str]) -> tuple[str, ...]:
        fingers = [name for name in free if _GRIPPER_WORDS.search(name)]
        if route.kind in settings.ACTION_KINDS or _GRIPPER_WORDS.search(route.name):
            return tuple(fingers[:1])
        return tuple(free)

    def _make_arm(self) -> Arm:
        kinds = {name: route.kind for route in self.routes for name in route.joints}
        joints = [name for name in self._measured if name in kinds]
        grippers = [
            name
            for name in joints
            if kinds[name] in settings.ACTION_KINDS or _GRIPPER_WORDS.search(name)
        ]
        arm = Arm.from_urdf(self._urdf, joints, grippers)
        for gripper in arm.grippers:
            self.guesses.append(
                f"{gripper.joint} is taken for a gripper that is closed at {gripper.closed:g} and "
                f"open at {gripper.open:g}. Swap the two if it is the other way round."
            )
        return arm

    def _choose_topics(self) -> list[str]:
        """The fewest that have every joint, since a robot may repeat its joints on a second."""
        states = self._survey.states
        topics = []
        wanted = set(self.arm.joint_names)
        while wanted:
            topics.append(max(sorted(states, key=len), key=lambda t: len(wanted & set(states[t]))))
            wanted -= set(states[topics[-1]])
        others = [
            t for t in states if t not in topics and set(states[t]) & set(self.arm.joint_names)
        ]
        if others:
            self.guesses.append(
                f"The feedback is on {', '.join(topics)}, though {', '.join(sorted(others))} has "
                "some of the same joints. Use the topic that the robot measures."
            )
        return topics

    def text(self, urdf_path: str) -> str:
        """The rig file, whose URDF is at `urdf_path`."""
        lines = [
            *_comment("Drafted by `tfp draft-rig`. docs/your-own-robot.md explains each key."),
            *(line for guess in self.guesses for line in _comment(f"GUESS: {guess}")),
            "",
            *self._arm_lines(urdf_path),
            "",
            "link: ros2_control",
            "ros2_control:",
            f"  joint_states: {_list(self.topics)}",
            "  controllers:",
        ]
        for route in self.routes:
            lines += [f"    - {route.kind}: {route.name}", f"      joints: {_list(route.joints)}"]
            if route.kind in settings.ACTION_KINDS:
                lines.append(
                    "      max_effort: 0  # An effort-driven gripper needs more, in N or Nm."
                )
        found = ", ".join(sorted(self._survey.cameras)) or "none"
        lines += [
            "",
            *self._guard_lines(),
            "",
            *_comment(
                "Only cameras that the suite must open itself go here. For those that already "
                f"publish, name the topic in the task's config. Found: {found}."
            ),
            "cameras: {}",
        ]
        return "\n".join(lines) + "\n"

    def _arm_lines(self, urdf_path: str) -> Iterator[str]:
        arm = self.arm
        yield "arm:"
        yield f"  urdf: {_scalar(urdf_path)}"
        yield f"  joints: {_list(arm.arm_joint_names)}"
        if arm.grippers:
            yield "  grippers:"
        for gripper in arm.grippers:
            ends = f"closed: {gripper.closed}, open: {gripper.open}"
            yield f"    - {{joint: {_scalar(gripper.joint)}, {ends}}}"

    def _guard_lines(self) -> Iterator[str]:
        arm = self.arm
        limits = arm.limits
        measured = {n: p for topic in self.topics for n, p in self._survey.states[topic].items()}
        home = limits.clip(np.round([measured[name] for name in arm.joint_names], 3))
        speeds = np.minimum(limits.velocity, _FIRST_SPEED_RAD_S * arm.scales)
        yield f"home_rad: {home[: arm.dof].tolist()}"
        yield "limits:"
        yield f"  velocity: {speeds.tolist()}  # Slow, for a first run. In rad/s or m/s."


def _comment(text: str) -> list[str]:
    return textwrap.wrap(
        text, 100, initial_indent="# ", subsequent_indent="# ", break_on_hyphens=False
    )


def _scalar(text: str) -> str:
    """Quoted where YAML would read it as anything but this text."""
    plain = re.fullmatch(r"[A-Za-z_/][\w./-]*", text) and text.lower() not in (
        "true",
        "false",
        "null",
    )
    return text if plain else json.dumps(text)


def _list(names: Iterable[str]) -> str:
    return f"[{', '.join(map(_scalar, names))}]"
