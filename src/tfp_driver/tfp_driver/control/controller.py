"""The driver's state machine. Every guard is here or in the follower, the same for every link."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tfp_core.arm import Arm, ArmFollower, require_near
from tfp_core.arm.guards import max_steps
from tfp_core.errors import TfpError
from tfp_core.motion import Chunk, ChunkRefused
from tfp_core.motion.chunk import checked_positions
from tfp_core.motion.tracking import TrackingMonitor
from tfp_core.sensing.stamps import to_ns, to_s
from tfp_driver.control.handover import GripPickup, start_pose
from tfp_driver.control.homing import plan_homing
from tfp_driver.control.unwrapping import Unwrapper
from tfp_driver.links.base import Command, Condition, Feedback, Link, Now
from tfp_driver.rig import Rig

# The states and the sources, as in tfp_msgs/ArmStatus.
LOCKED = "locked"
HOLDING = "holding"
FOLLOWING = "following"
HOMING = "homing"
FAULT = "fault"
POLICY = "policy"
TELEOP = "teleop"
HOME = "home"
OPERATOR = "operator"  # in control of an episode, in place of its policy

_AT_THE_EDGE = "the tool is at the edge of the rig's box, or at its table"
_GRIP_KEPT = "the grip is kept until the operator's gripper target comes to it"
LATCHED = "the hold latched"


class Controller:
    """Call `tick` at the control rate. A request that is refused raises `TfpError` with why."""

    def __init__(self, rig: Rig, arm: Arm, link: Link) -> None:
        """`arm` is as `rig.fit` returns it."""
        self.rig = rig
        self.arm = arm
        self.link = link
        self.workspace = rig.workspace(arm)
        self.state = LOCKED
        self.source = ""
        self.reason = "not enabled yet"
        self.episode_id = ""  # Of the last accepted chunk.
        self.pose = ""  # "home" or "park", from arrival until the next motion.
        self.takeovers = 0  # In that episode.
        self.grant = 0
        self.broken = ""  # Why this driver can never be enabled again.
        self.condition = Condition()
        self.tracking = self._new_monitor()
        self._unwrapper = Unwrapper(arm)
        self._follower: ArmFollower | None = None
        self._ended: deque[str] = deque(maxlen=1000)
        self._interrupted: set[str] = set()  # Episodes that only a new enable may resume.
        self._handed_to = ""  # OPERATOR or POLICY, from an episode's first take-over to its end.
        self._handed_back_ns = 0
        self._destination = ""
        self._teleop_ns = 0
        self._grip: GripPickup | None = None
        self._stopped_pushing = False

    @property
    def enabled(self) -> bool:
        return self.state not in (LOCKED, FAULT)

    @property
    def moving(self) -> bool:
        return self._follower is not None and self._follower.moving

    @property
    def control(self) -> str:
        """Who has the arm in the running episode: POLICY, OPERATOR, or nothing without one."""
        return self._handed_to or (POLICY if self.source == POLICY else "")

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
        if self.link.brakes_alone and self._follower.stalled:
            # The arm has gone on along its way to rest, so the commands before say nothing.
            delay_ns = to_ns(self.rig.guards.actuation_delay_s)
            self.tracking.note_command(command, now.motion_ns - delay_ns)
        self.tracking.note_command(command, now.motion_ns)
        if self.grant or self.link.sends_before_enable:
            self.link.send(Command(command, self._follower.velocity, self.grant), now)
        return command

    def watch(self, now: Now) -> None:
        """Judge the arm, and latch a fault if it is due."""
        # A real arm is sent nothing before its first enable, and may be moved by hand.
        untouched = self.grant == 0 and not self.link.simulated
        last = self.condition.feedback
        self.condition = self._unwrapper.unwrap(self.link.poll(now), afresh=untouched)
        feedback = self.condition.feedback
        if self.enabled and (fault := self.condition.unfit or self.link.voided(self.grant)):
            self._halt(FAULT, fault)
        if feedback is None or feedback is last:
            return
        if last is None or untouched or feedback.is_reset_from(last):
            if self.source or self.control:
                self._halt(HOLDING, "the simulator was reset")
            self._start_from(feedback.position, now)
            self.pose = ""
        fault = self.tracking.judge(feedback.position, now.motion_ns)
        if fault and self._follower is not None and not self._stopped_pushing and not self.broken:
            self._halt(FAULT, self.reason if self.state == FAULT else fault)
            # Stop pushing against whatever is in the way, but keep the grip. Only once, or the
            # command would follow an overloaded arm all the way down.
            self._stopped_pushing = True
            dof = self.arm.dof
            here = self.arm.limits.clip([*feedback.position[:dof], *self._follower.position[dof:]])
            self._follower.confine(True)
            self._follower.track(self.arm.joint_names, here)

    def _supervise(self, follower: ArmFollower, now: Now) -> None:
        guards = self.rig.guards
        if self.source == TELEOP:
            if now.steady_ns - self._teleop_ns > to_ns(guards.teleop_timeout_s):
                self._brake(HOLDING, "teleoperation stopped")
        elif self.source == HOME:
            if follower.ran_out and not follower.moving:
                self._halt(HOLDING, f"arrived at the {self._destination} pose")
                self.pose = self._destination
        elif self.source == POLICY and follower.timed_out:
            waited = f"no chunk came within {guards.chunk_timeout_s:g} s of the last one's end"
            self._halt(HOLDING, f"{LATCHED}: {waited}")
        elif self.source == POLICY and follower.ran_out:
            self.state = HOLDING
            self.reason = "the last chunk ran out"
        if self.state == FOLLOWING:
            waiting = self._grip is not None and self._grip.waiting
            self.reason = _AT_THE_EDGE if follower.blocked else _GRIP_KEPT if waiting else ""

    def _new_monitor(self) -> TrackingMonitor:
        guards = self.rig.guards
        return TrackingMonitor(
            self.arm.arm_joint_names,
            guards.max_tracking_error_rad,
            guards.tracking_grace_s,
            guards.actuation_delay_s,
            self.arm.scales,
        )

    def _start_from(self, position: ArrayLike, now: Now) -> None:
        guards = self.rig.guards
        self.tracking = self._new_monitor()
        self._follower = ArmFollower(
            self.arm.limits,
            self.workspace,
            position,
            now.motion_ns,
            max_step=max_steps(self.arm),
            brakes_alone=self.link.brakes_alone,
            actuation_delay_s=guards.actuation_delay_s,
            chunk_timeout_s=guards.chunk_timeout_s,
            max_chunk_age_s=guards.max_chunk_age_s,
        )

    def _halt(self, state: str, reason: str) -> None:
        """Brake, and interrupt the running episode."""
        if self.control:
            self._interrupted.add(self.episode_id)
        self._handed_to = ""
        self._brake(state, reason)

    def _brake(self, state: str, reason: str) -> None:
        self.state = state
        self.source = ""
        self.reason = reason
        self._grip = None
        if self._follower is not None:
            self._follower.brake()

    def _begin(self, follower: ArmFollower, source: str, confined: bool = True) -> None:
        follower.confine(confined)
        self.state = HOMING if source == HOME else FOLLOWING
        self.source = source
        self.pose = ""

    def enable(self, now: Now) -> None:
        """Unlock, and clear a fault whose cause has gone."""
        if self.broken:
            raise TfpError(self.broken)
        self.watch(now)
        feedback = self.condition.feedback
        follower = self._follower
        if not self.enabled:
            obstacle = self.condition.unfit or self.condition.not_ready
            if obstacle or feedback is None or follower is None:
                raise TfpError(obstacle or "no feedback has come")
            self._engage(feedback, follower, now)
            # The far end outlives drivers, so a count from 1 could repeat a grant that it voided.
            self.grant = max(self.grant + 1, now.steady_ns)
        if self.state != HOMING and not self.source:
            self.state = HOLDING
            self.reason = "waiting for commands"
        self._interrupted.clear()

    def _engage(self, feedback: Feedback, follower: ArmFollower, now: Now) -> None:
        start = start_pose(self.arm, feedback.position, self.condition.hold, self.rig)
        if not follower.moving:
            self._start_from(start, now)
        elif self.arm.widest_gap(follower.position - start)[1] > self.rig.alignment_rad:
            raise TfpError("the arm is still coming to rest; try again")
        follower.brake()
        self._stopped_pushing = False

    def stop(self, reason: str) -> None:
        """Brake, hold and lock. A latched fault keeps its own reason."""
        if self.state == FAULT:
            self._halt(FAULT, self.reason)
        else:
            self._halt(LOCKED, reason)

    def end_episode(self, episode_id: str) -> None:
        """Brake if that episode is moving the arm, and refuse its chunks from now on."""
        if self.control and episode_id == self.episode_id:
            self._halt(HOLDING, "the episode ended")
        if episode_id:
            self._ended.append(episode_id)

    def take_over(self) -> None:
        """Brake, and give the running episode to teleoperation until `hand_back`."""
        if not self.control:
            raise TfpError("no episode is moving the arm")
        if self.control == POLICY:
            self._brake(HOLDING, "an operator has taken over")
            self._handed_to = OPERATOR
            self.takeovers += 1

    def hand_back(self, now: Now) -> None:
        """Brake, and follow the episode again from its first chunk that is observed after now."""
        if not self.control:
            raise TfpError("no episode is running")
        if self.control == OPERATOR:
            self._brake(HOLDING, "handed back; waiting for a new chunk")
            self._handed_to = POLICY
            self._handed_back_ns = now.ros_ns

    def _commandable(self, *interruptible: str) -> ArmFollower:
        if not self.enabled or self._follower is None:
            raise ChunkRefused(f"the arm is not enabled ({self.reason}); call driver/enable")
        if self.source and self.source not in interruptible:
            busy = "homing" if self.source == HOME else "teleoperation"
            raise ChunkRefused(f"{busy} has the arm")
        return self._follower

    @property
    def _measured(self) -> NDArray[np.float64]:
        assert self.condition.feedback is not None  # enabling needs it
        return self.condition.feedback.position

    def submit(self, chunk: Chunk, now: Now) -> bool:
        """Follow a chunk that is stamped on the ROS clock.

        A policy plans on during a take-over. Those chunks are passed over, which returns False.
        """
        if self._handed_to and chunk.episode_id == self.episode_id:
            if self._handed_to == OPERATOR or chunk.stamp_ns <= self._handed_back_ns:
                return False
        elif self._handed_to == OPERATOR:
            raise ChunkRefused("an operator has taken over; call driver/hand_back")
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
            require_near(self.arm, gaps, self.rig.guards.max_start_gap_rad)
        if chunk.episode_id != self.episode_id:
            if self.control:  # Otherwise two senders would take the arm from each other in turns.
                self._interrupted.add(self.episode_id)
            self._handed_to = ""
            self.takeovers = 0
        follower.submit(chunk, now.motion_ns)
        self.episode_id = chunk.episode_id
        self._begin(follower, POLICY)
        return True

    def teleoperate(
        self, stamp_ns: int, joint_names: Sequence[str], position: Sequence[float], now: Now
    ) -> None:
        """Go toward the operator's target, which may be stamped 0.

        Without `take_over`, this interrupts a policy's episode for good.
        """
        follower = self._commandable(POLICY, TELEOP)
        if self._handed_to == POLICY:
            if now.ros_ns - self._handed_back_ns < to_ns(self.rig.guards.teleop_timeout_s):
                return  # It was on its way at the hand-back.
            raise ChunkRefused("the arm was handed back; call driver/take_over")
        age_s = to_s(now.ros_ns - stamp_ns)
        if stamp_ns and abs(age_s) > self.rig.guards.max_chunk_age_s:
            raise ChunkRefused(f"its stamp is {age_s:.1f} s old; check the clocks and use_sim_time")
        target = checked_positions(joint_names, [position], self.arm.limits)[0]
        grippers = slice(self.arm.dof, None)
        if self._grip is None:  # Teleoperation does not have the arm yet.
            gaps = np.abs(target - self._measured)
            require_near(self.arm, gaps, self.rig.guards.max_start_gap_rad)
            if self.control == POLICY:
                self._halt(HOLDING, "")
            self.reason = ""
            held = follower.stopping_position[grippers]
            self._grip = GripPickup(self.arm, held, target[grippers])
        target[grippers] = self._grip.targets(target[grippers])
        follower.track(self.arm.joint_names, target)
        self._teleop_ns = now.steady_ns
        self._begin(follower, TELEOP)

    def go_to(self, destination: str, now: Now) -> float:
        """Start for "home" or "park", from whatever source has the arm. Returns the seconds."""
        pose = self.rig.poses(self.arm).get(destination)
        if pose is None:
            raise TfpError(
                f"the rig has no {destination} pose; give it {destination}_rad, or run: "
                f"tfp calibrate RIG --step {destination}"
            )
        follower = self._commandable(POLICY, TELEOP, HOME)
        start = follower.stopping_position
        goal = np.append(pose, start[len(pose) :])
        box = self.workspace
        plan = plan_homing(self.arm, start, goal, now.motion_ns, box, self.rig.guards)
        self._halt(HOLDING, "")
        follower.submit(plan, now.motion_ns, punctual=False)
        self._destination = destination
        self.reason = f"on the way to the {destination} pose"
        # The way is checked as a whole, and may have to start or end outside the box.
        inside = box is None or min(box.clearance(start), box.clearance(goal)) >= 0
        self._begin(follower, HOME, confined=inside)
        return to_s(int(plan.times_ns[-1]) - now.motion_ns)
