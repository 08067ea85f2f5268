"""The guards that the driver has with `robot:=sim`, for evaluation and Gymnasium."""

from __future__ import annotations

from tfp_core.arm import ArmFollower, Workspace
from tfp_core.arm.guards import MAX_TRACKING_ERROR_RAD, TRACKING_GRACE_S, max_steps
from tfp_core.motion.tracking import TrackingMonitor
from tfp_sim.scenes import Scene


def simulated_follower(scene: Scene, now_ns: int) -> ArmFollower:
    """A follower that starts where the scene's arm is, and keeps its tools in the scene's box."""
    return ArmFollower(
        scene.arm.limits,
        Workspace(scene.arm, *scene.box_m),
        scene.joint_positions(),
        now_ns,
        max_step=max_steps(scene.arm),
        actuation_delay_s=scene.actuation_delay_s,
        chunk_timeout_s=scene.chunk_timeout_s,
    )


def simulated_tracking(scene: Scene) -> TrackingMonitor:
    arm = scene.arm
    return TrackingMonitor(
        arm.arm_joint_names,
        MAX_TRACKING_ERROR_RAD,
        TRACKING_GRACE_S,
        scene.actuation_delay_s,
        scales=arm.scales,
    )
