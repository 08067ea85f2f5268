"""The driver's state machine. Every guard is here or in the follower, the same for every link."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tfp_core.arm import ArmFollower, require_near
from tfp_core.errors import TfpError
from tfp_core.motion import Chunk, ChunkRefused
from tfp_core.motion.chunk import checked_positions
from tfp_core.sensing.stamps import to_ns, to_s
from tfp_driver.control.handover import GripPickup, start_pose
from tfp_driver.control.homing import plan_homing
from tfp_driver.control.tracking import TrackingMonitor
from tfp_driver.control.workspace import Workspace
from tfp_driver.links.base import Condition, Feedback, Link, Now
from tfp_driver.rig import Rig

# As in tfp_msgs/ArmStatus.
LOCKED, HOLDING, FOLLOWING, HOMING, FAULT = "locked", "holding", "following", "homing", "fault"
POLICY, TELEOP, HOME = "policy", "teleop", "home"

_AT_THE_EDGE = "the tool is at the edge of the rig's box, or at its table"
_GRIP_KEPT = "the grip is kept until the operator's gripper target comes to it"
LATCHED = "the hold latched"


class Controller:
    """Call `tick` at the control rate. A request that is refused raises `TfpError` with why."""

    def __init__(self, rig: Rig, link: Link) -> None:
        self.rig, self.link = rig, link
        self.state, self.source, self.reason = LOCKED, "", "not enabled yet"
        self.episode_id = ""  # Of the last accepted chunk.
        self.pose = ""  # "home" or "park", from arrival until the next motion.
        self.grant = 0
        self.broken = ""  # Why this driver can never be enabled again.
        self.condition = Condition()
        self.tracking = TrackingMonitor(rig.guards)
        self._limits, self._workspace = rig.motion_limits(), Workspace(rig)
        self._follower: ArmFollower | None = None
        self._ended: deque[str] = deque(maxlen=1000)
        self._interrupted: set[str] = set()  # Episodes that only a new enable may resume.
        self._destination = ""
        self._teleop_ns, self._grip = 0, GripPickup(0.0, 0.0)
        self._gave_way = False

    @property
    def enabled(self) -> bool:
        return self.state not in (LOCKED, FAULT)

    @property
    def moving(self) -> bool:
        return self._follower is not None and self._follower.moving

    def tick(self, now: Now) -> NDArray[np.float64] | None:
        """Judge the arm and command it. Returns the command; None until there is feedback.

        An unexpected error is raised only after a braking command has gone out.
        """
        try:
            self.watch(now)
            if self._follower is not None:
                self._supervise(self._follower, now)
            return self._command(now)
        except Exception as error:
            self.break_down(error)
            self._command(now)  # Braking uses no plan, no box and no feedback.
            raise

    def break_down(self, error: Exception) -> None:
        """Brake and hold after an error of the driver itself. No enable clears this fault."""
        if not self.broken:
            self.broken = f"the driver met an unexpected error ({error!r}); restart it"
            self._halt(FAULT, self.broken)
            if self._follower is not None:  # A stop stays inside the box without its guard.
                self._follower.confine(False)

    def _command(self, now: Now) -> NDArray[np.float64] | None:
        if self._follower is None:
            return None
        command = self._follower.step(now.motion_ns)
        self.tracking.note_command(command, now.motion_ns)
        self.link.send(command, self.grant, now)
        return command

    def watch(self, now: Now) -> None:
        """Judge the arm, and latch a fault if it is due."""
        last, self.condition = self.condition.feedback, self.link.poll(now)
        feedback = self.condition.feedback
        if self.enabled and (fault := self.condition.unfit or self.link.voided(self.grant)):
            self._halt(FAULT, fault)
        if feedback is None or feedback is last:
            return
        # A real arm is sent nothing before its first enable, and may be moved by hand.
        untouched = self.grant == 0 and not self.link.simulated
        if last is None or untouched or feedback.is_reset_from(last):
            if self.source:
                self._halt(HOLDING, "the simulator was reset")
            self._seat(feedback.position, now)
            self.pose = ""
        fault = self.tracking.judge(feedback.position, now.motion_ns)
        if fault and self._follower is not None and not self._gave_way and not self.broken:
            self._halt(FAULT, self.reason if self.state == FAULT else fault)
            # Stop pushing against whatever is in the way, but keep the grip. Only once, or the
            # command would follow an overloaded arm all the way down.
            self._gave_way = True
            here = self._limits.clip([*feedback.position[:6], self._follower.position[6]])
            self._follower.confine(True)
            self._follower.track(self._limits.joint_names, here)

    def _supervise(self, follower: ArmFollower, now: Now) -> None:
        guards = self.rig.guards
        if self.source == TELEOP:
            if now.steady_ns - self._teleop_ns > to_ns(guards.teleop_timeout_s):
                self._halt(HOLDING, "teleoperation stopped")
        elif self.source == HOME:
            if follower.ran_out and not follower.moving:
                self._halt(HOLDING, f"arrived at the {self._destination} pose")
                self.pose = self._destination
        elif self.source == POLICY and follower.timed_out:
            waited = f"no chunk came within {guards.chunk_timeout_s:g} s of the last one's end"
            self._halt(HOLDING, f"{LATCHED}: {waited}")
        elif self.source == POLICY and follower.ran_out:
            self.state, self.reason = HOLDING, "the last chunk ran out"
        if self.state == FOLLOWING:
            waiting = self.source == TELEOP and self._grip.waiting
            self.reason = _AT_THE_EDGE if follower.blocked else _GRIP_KEPT if waiting else ""

    def _seat(self, position: ArrayLike, now: Now) -> None:
        guards = self.rig.guards
        self.tracking = TrackingMonitor(guards)
        self._follower = ArmFollower(
            self._limits,
            self._workspace,
            position,
            now.motion_ns,
            actuation_delay_s=guards.actuation_delay_s,
            chunk_timeout_s=guards.chunk_timeout_s,
            max_chunk_age_s=guards.max_chunk_age_s,
        )

    def _halt(self, state: str, reason: str) -> None:
        if self.source == POLICY:
            self._interrupted.add(self.episode_id)
        self.state, self.source, self.reason = state, "", reason
        if self._follower is not None:
            self._follower.brake()

    def _begin(self, follower: ArmFollower, source: str, confined: bool = True) -> None:
        follower.confine(confined)
        self.state = HOMING if source == HOME else FOLLOWING
        self.source, self.pose = source, ""

    def enable(self, now: Now) -> None:
        """Unlock, and clear a fault whose cause has gone."""
        if self.broken:
            raise TfpError(self.broken)
        self.watch(now)
        feedback, follower = self.condition.feedback, self._follower
        if not self.enabled:
            obstacle = self.condition.unfit or self.condition.not_ready
            if obstacle or feedback is None or follower is None:
                raise TfpError(obstacle)
            self._take_over(feedback, follower, now)
            # The relay outlives drivers, so a count from 1 could repeat a grant that it voided.
            self.grant = max(self.grant + 1, now.steady_ns)
        if self.state != HOMING and not self.source:
            self.state, self.reason = HOLDING, "waiting for commands"
        self._interrupted.clear()

    def _take_over(self, feedback: Feedback, follower: ArmFollower, now: Now) -> None:
        start = start_pose(feedback.position, self.condition.hold, self.rig)
        if not follower.moving:
            self._seat(start, now)
        elif np.abs(follower.position - start)[:6].max() > self.rig.tracker.alignment_rad:
            raise TfpError("the arm is still coming to rest; try again")
        follower.brake()
        self._gave_way = False

    def stop(self, reason: str) -> None:
        """Brake, hold and lock. A latched fault keeps its own reason."""
        if self.state == FAULT:
            self._halt(FAULT, self.reason)
        else:
            self._halt(LOCKED, reason)

    def end_episode(self, episode_id: str) -> None:
        """Brake if that episode is moving the arm, and refuse its chunks from now on."""
        if self.source == POLICY and episode_id == self.episode_id:
            self._halt(HOLDING, "the episode ended")
        if episode_id:
            self._ended.append(episode_id)

    def _commandable(self, *givers_way: str) -> ArmFollower:
        if not self.enabled or self._follower is None:
            raise ChunkRefused(f"the arm is not enabled ({self.reason}); call a1_driver/enable")
        if self.source and self.source not in givers_way:
            busy = "homing" if self.source == HOME else "teleoperation"
            raise ChunkRefused(f"{busy} has the arm")
        return self._follower

    @property
    def _measured(self) -> NDArray[np.float64]:
        assert self.condition.feedback is not None  # enabling needs it
        return self.condition.feedback.position

    def submit(self, chunk: Chunk, now: Now) -> None:
        """Follow a chunk that is stamped on the ROS clock."""
        follower = self._commandable(POLICY)
        if chunk.episode_id in self._ended:
            raise ChunkRefused(f"episode '{chunk.episode_id}' has ended")
        if chunk.episode_id in self._interrupted:
            raise ChunkRefused(
                f"episode '{chunk.episode_id}' was interrupted; start a new one, or enable again"
            )
        same = self.source == POLICY and chunk.episode_id == self.episode_id
        chunk = follower.check(chunk.shifted(now.motion_ns - now.ros_ns), now.motion_ns)
        if not (same and self.state == FOLLOWING):
            gaps = follower.start_gaps(chunk, self._measured, now.motion_ns)
            require_near(self._workspace.arm, gaps, self.rig.guards.max_start_gap_rad)
        if self.source == POLICY and not same:
            # Otherwise two senders would take the arm from each other in turns.
            self._interrupted.add(self.episode_id)
        follower.submit(chunk, now.motion_ns)
        self.episode_id = chunk.episode_id
        self._begin(follower, POLICY)

    def teleoperate(
        self, stamp_ns: int, joint_names: Sequence[str], position: Sequence[float], now: Now
    ) -> None:
        """Go toward the operator's target, taking over from a policy. The stamp may be 0."""
        follower = self._commandable(POLICY, TELEOP)
        age_s = to_s(now.ros_ns - stamp_ns)
        if stamp_ns and abs(age_s) > self.rig.guards.max_chunk_age_s:
            raise ChunkRefused(f"its stamp is {age_s:.1f} s old; check the clocks and use_sim_time")
        target = checked_positions(joint_names, [position], self._limits)[0]
        if self.source != TELEOP:
            require_near(
                self._workspace.arm,
                np.abs(target - self._measured),
                self.rig.guards.max_start_gap_rad,
            )
            self._halt(HOLDING, "")
            self._grip = GripPickup(follower.stopping_position[6], target[6])
        target[6] = self._grip.opening_m(target[6])
        follower.track(self._limits.joint_names, target)
        self._teleop_ns = now.steady_ns
        self._begin(follower, TELEOP)

    def go_to(self, destination: str, now: Now) -> float:
        """Start for "home" or "park", from whatever source has the arm. Returns the seconds."""
        follower, rig = self._commandable(POLICY, TELEOP, HOME), self.rig
        start = follower.stopping_position
        home = destination == "home"
        goal = np.array([*rig.home_rad, rig.home_opening_m] if home else [*rig.park_rad, start[6]])
        plan = plan_homing(start, goal, now.motion_ns, self._workspace, self._limits, rig.guards)
        self._halt(HOLDING, "")
        follower.submit(plan, now.motion_ns, punctual=False)
        self._destination, self.reason = destination, f"on the way to the {destination} pose"
        # The way is checked as a whole, and may have to start or end outside the box.
        inside = min(self._workspace.clearance(start), self._workspace.clearance(goal)) >= 0
        self._begin(follower, HOME, confined=inside)
        return to_s(int(plan.times_ns[-1]) - now.motion_ns)
