"""The parts of a robot that an operator drives one at a time, such as a left and a right arm."""

from __future__ import annotations

from dataclasses import dataclass

from tfp_core.arm import Arm, Gripper, Tool


@dataclass(frozen=True)
class Branch:
    """A tool, the indices of the joints that move it, and its gripper if it has one."""

    tool: Tool
    joints: tuple[int, ...]
    gripper: Gripper | None


def branches(arm: Arm) -> list[Branch]:
    """One for each gripper, and one for each tool that has none.

    A joint that carries both tools, such as a torso's, belongs to neither, so that driving one
    tool leaves the other where it is.
    """
    moving = {tool: _joints_above(arm, tool.link) for tool in arm.tools}

    def nearest_tool(gripper: Gripper) -> Tool:
        above = _joints_above(arm, arm.urdf.joints[gripper.joint].parent)
        return max(arm.tools, key=lambda tool: len(moving[tool] & above))

    found = []
    for tool, joints in moving.items():
        shared = set().union(*(moving[other] for other in moving if other != tool))
        own = tuple(sorted(joints - shared or joints))
        grippers: list[Gripper | None] = [g for g in arm.grippers if nearest_tool(g) == tool]
        found += [Branch(tool, own, gripper) for gripper in grippers or [None]]
    return found


def _joints_above(arm: Arm, link: str) -> set[int]:
    names = {joint.mimic.joint if joint.mimic else joint.name for joint in arm.urdf.chain(link)}
    return {index for index, name in enumerate(arm.arm_joint_names) if name in names}
