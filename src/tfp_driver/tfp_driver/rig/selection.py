"""The rig that the launch arguments `robot` and `rig` stand for."""

from __future__ import annotations

from tfp_core.arm import Arm, load_arm
from tfp_core.errors import TfpError, suggest
from tfp_core.plugins import LINKS
from tfp_driver.released import A1, A1_LINK, A1_TASK, a1_rig_type
from tfp_driver.rig.arm_section import ArmSection
from tfp_driver.rig.file import SIMULATED, load_rig
from tfp_driver.rig.rig import Rig
from tfp_sim.scenes import scene_class

ROBOTS = ("sim", "real", A1)
# The simulator also plays a ros2_control robot, so that this link can be tried without one.
_SIMULATED_CONTROLLER = "ros2_control"


def rig_for(robot: str, path: str = "", scene: str = A1_TASK) -> Rig:
    """With `sim`, a file gives its geometry, poses and limits, but never a way to a real arm."""
    if robot not in ROBOTS:
        raise TfpError(f"There is no robot '{robot}'. {suggest(robot, ROBOTS)}")
    if robot == "sim":
        return _simulated(path, scene)
    if not path:
        raise TfpError(
            f"robot:={robot} needs rig:=FILE, which describes your arm and cameras. Make one with "
            "`tfp draft-rig`, or for an A1 with: tfp calibrate my_rig.yaml"
        )
    rig = load_rig(path)
    if rig.link == SIMULATED:
        raise TfpError(
            f"{path}: has 'link: sim'. For robot:={robot}, name the link to your arm, such as "
            "ros2_control, or ros1 or ros2 for an A1."
        )
    return rig


def simulated_arm(rig: Rig, scene: str, path: str = "") -> Arm:
    """The scene's arm, with the limits, tool point and home pose of the rig from `path`."""
    arm = scene_class(scene).arm
    named = load_arm(rig.arm.name).joint_names if rig.arm.name else rig.arm.joint_names
    try:
        if named and named != arm.joint_names:
            raise TfpError(
                f"Its arm has the joints {list(named)}, but that of the scene '{scene}' has "
                f"{list(arm.joint_names)}. Leave out rig:=, or choose a task with this arm."
            )
        return rig.fit(arm)
    except TfpError as error:
        raise TfpError(f"{path or scene}: {error}") from error


def _simulated(path: str, scene: str) -> Rig:
    default = _rig_of_scene(scene)
    if not path:
        return default
    rig = load_rig(path)
    if rig.link == SIMULATED:
        return rig
    link = rig.link if rig.link == _SIMULATED_CONTROLLER else SIMULATED
    return rig.model_copy(update={"link": link, "guards": default.guards})


def _rig_of_scene(name: str) -> Rig:
    scene = scene_class(name)
    lower_m, upper_m = scene.box_m
    keys = {
        "table_height_m": lower_m[2],
        "table_margin_m": 0.0,
        "box": {"lower_m": lower_m, "upper_m": upper_m},
        # A stalled computer stalls the simulated arm with it, so silence is no danger here.
        "guards": {
            "actuation_delay_s": scene.actuation_delay_s,
            "feedback_timeout_s": 10.0,
            "chunk_timeout_s": scene.chunk_timeout_s,
            "teleop_timeout_s": 1.0,
        },
    }
    if scene.arm is load_arm(A1) and A1_LINK in LINKS.names():
        return a1_rig_type().model_validate({**keys, "link": SIMULATED})
    return Rig.model_validate({**keys, "link": _SIMULATED_CONTROLLER, "arm": ArmSection()})
