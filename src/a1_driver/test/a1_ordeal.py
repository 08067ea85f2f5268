"""Drives a controller with hostile chunks, stalls and changing sources, at the faces of its box.

`python src/a1_driver/test/a1_ordeal.py 1000000` is the benchmark; a test runs a short one.
"""

import argparse
import json
import sys
from collections import Counter
from dataclasses import replace

import numpy as np

from a1_driver.rig import A1Rig
from tfp_core.errors import TfpError
from tfp_core.motion import Chunk
from tfp_driver.control.controller import Controller
from tfp_driver.links.base import Condition, Feedback, Hold, Link, Now
from tfp_sim import a1

MS = 1_000_000
STEPS_PER_RIG = 2500
LEAP_RAD = 0.05
FACES = ("near", "right", "table", "far", "left", "top")


class ObedientArm(Link):
    """It is wherever it was last sent, so that no fault spares the guards their work."""

    name = "obedient"
    sends_before_enable = True

    def __init__(self):
        self.position = a1.HOME

    def poll(self, now):
        hold = Hold(tuple(self.position[:6]), (self.position[6],))
        return Condition(Feedback(now.ros_ns, self.position), hold=hold)

    def send(self, command, now):
        self.position = command.position

    def close(self):
        pass


def random_rig(rng):
    home = a1.tool_position(a1.HOME)
    lower, upper = home - rng.uniform(0.04, 0.25, 3), home + rng.uniform(0.04, 0.25, 3)
    return A1Rig(
        link="ros2",
        box={"lower_m": (*lower[:2].tolist(), -0.5), "upper_m": upper.tolist()},
        table_height_m=float(lower[2]) - 0.01,
        tool_offset_m=(0.0, float(rng.choice([0, 0.01])), float(rng.choice([0.075, 0.09]))),
        guards={"actuation_delay_s": float(rng.choice([0, 0.03, 0.1])), "home_speed_rad_s": 1.0},
    )


class Ordeal:
    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.rig, self.arm = random_rig(self.rng), ObedientArm()
        self.limits, self.kinematics = self.rig.fit(a1.A1).limits, a1.Kinematics()
        self.controller = Controller(self.rig, self.rig.fit(a1.A1), self.arm)
        self.lower = np.append(self.rig.box.lower_m[:2], self.rig.table_height_m + 0.01)
        self.upper = np.array(self.rig.box.upper_m)
        self.now_ns, self.episode, self.counts = 5000 * MS, 0, Counter()
        self.times_ns, self.commands = [], []
        self.at_faces = [self.pose_at_a_face() for _ in range(10)]

    @property
    def now(self):
        return Now(self.now_ns, self.now_ns, self.now_ns)

    def attempt(self, what, request, *arguments):
        try:
            request(*arguments, self.now)
            self.counts[f"{what} taken"] += 1
        except TfpError:
            self.counts[f"{what} refused"] += 1

    def pose_at_a_face(self):
        """The tool is up to 3 cm past a face, an edge or a corner, if the arm reaches that far."""
        place, past_m = self.rng.uniform(self.lower, self.upper), self.rng.choice([0, 0.003, 0.03])
        place += self.rng.permutation([1, self.rng.integers(2), 0]) * self.rng.choice([-1, 1], 3)
        try:
            return self.kinematics.reach(
                place.clip(self.lower - past_m, self.upper + past_m), a1.HOME
            )
        except ValueError:
            return a1.HOME

    def goal(self):
        rng = self.rng
        if rng.random() < 0.6:
            others = rng.uniform(self.limits.lower, self.limits.upper)[5:]
            return np.append(rng.choice(self.at_faces)[:5], others)
        return self.limits.clip(a1.HOME + rng.uniform(-2, 2, 7) * [1, 1, 1, 1, 1, 1, 0.03])

    def chunk(self):
        rng, here = self.rng, self.arm.position
        count = int(rng.choice([2, 3, 16, 60]))
        gaps_ns = rng.choice([1, 10, 100, 700]) * rng.uniform(0.6, 1.4, count - 1) * MS
        stamp_ns = self.now_ns - int(rng.choice([0, 0, 0, 50, 300])) * MS
        times_ns = stamp_ns + np.append(0, np.cumsum(gaps_ns)).astype(np.int64)
        span = self.limits.upper - self.limits.lower
        points = [
            np.linspace(here, self.goal(), count),
            np.tile(self.goal(), (count, 1)),
            rng.uniform(self.limits.lower - 0.3 * span, self.limits.upper + 0.3 * span, (count, 7)),
            here + span * rng.normal(0, 0.01, (count, 7)),
        ][rng.choice(4, p=[0.5, 0.25, 0.15, 0.1])]
        points[0] = here
        chunk = Chunk(stamp_ns, times_ns, a1.JOINT_NAMES, points, str(self.episode))
        spoilt = [
            replace(chunk, positions=points * np.nan),
            replace(chunk, positions=np.degrees(points)),
            replace(chunk, positions=points[:, :6]),
            replace(chunk, times_ns=times_ns[::-1]),
            replace(chunk, joint_names=a1.JOINT_NAMES[::-1]),
            chunk.shifted(-2000 * MS),
            chunk.shifted(1000 * MS),
        ]
        return spoilt[rng.integers(len(spoilt))] if rng.random() < 0.2 else chunk

    def step(self):
        stalls = self.rng.random() < 0.01
        self.counts["stalls"] += stalls
        # As many stalls are under 0.22 s as over it: the short ones are the harder to tell.
        ms = 50 * 20 ** self.rng.random() if stalls else self.rng.uniform(7, 14)
        self.now_ns += int(ms * MS)
        self.times_ns.append(self.now_ns)
        self.commands.append(self.controller.tick(self.now))

    def act(self):
        rng, controller = self.rng, self.controller
        action = rng.choice(
            ["chunks", "teleop", "home", "stop", "end"], p=[0.6, 0.22, 0.06, 0.06, 0.06]
        )
        source, steps, target = controller.source, rng.integers(1, 70), None
        busy = source == "home" or (source == "teleop" and rng.random() < 0.7)
        if busy or not controller.enabled:
            controller.stop("")
            self.attempt("enables", controller.enable)
        if action == "chunks":
            self.episode += source != "policy" or rng.random() < 0.1
            self.attempt("chunks", controller.submit, self.chunk())
        elif action == "teleop":
            self.attempt("targets", controller.teleoperate, 0, a1.JOINT_NAMES, self.arm.position)
            target = self.goal()
        elif action == "home":
            self.attempt("homings", controller.go_to, "home")
            steps *= 3
        elif action == "stop":
            controller.stop("stopped by request")
        else:
            controller.end_episode(str(self.episode))
        self.counts["source changes"] += controller.source not in (source, "")
        for step in range(steps):
            if target is not None and step % 3 == 0:
                self.attempt("targets", controller.teleoperate, 0, a1.JOINT_NAMES, target)
            self.step()

    def run(self, steps):
        self.step()
        while len(self.commands) < steps:
            self.act()
        return self.judge(np.array(self.times_ns) / 1e9, np.array(self.commands))

    def judge(self, times_s, commands):
        """From the commands alone, and with kinematics that the guard does not use."""
        limits, offset = self.limits, np.subtract(self.rig.tool_offset_m, (0, 0, 0.075))
        poses = map(self.kinematics.tool_pose, commands)
        tools = np.array([place + rotation @ offset for place, rotation in poses])
        margins = np.hstack([tools - self.lower, self.upper - tools])
        for face, count in zip(FACES, (margins < 0.001).sum(axis=0), strict=True):
            self.counts[f"steps at the {face} face"] += int(count)
        self.counts["steps"] += len(commands)
        dt_s, moves = np.diff(times_s)[:, None], np.diff(commands, axis=0)
        accelerations = np.diff(moves / dt_s, axis=0) / ((dt_s[1:] + dt_s[:-1]) / 2)
        # In a stall the arm gets no command, and stops as abruptly as its tracker makes it.
        unbroken = (np.maximum(dt_s[1:], dt_s[:-1]) < 0.05)[:, 0]
        return {
            "past a joint limit, rad": np.abs(commands - limits.clip(commands)).max(),
            "past a face, m": -margins.min(),
            "step, rad": np.abs(moves[:, :6]).max(),
            "share of the speed limit": np.abs(moves / dt_s / limits.velocity).max(),
            "share of the acceleration limit": np.abs(accelerations / limits.acceleration)[
                unbroken
            ].max(),
        }


ALLOWED = {
    "past a joint limit, rad": 0,
    "past a face, m": 0,
    "step, rad": LEAP_RAD,
    "share of the speed limit": 1 + 1e-6,
    "share of the acceleration limit": 1 + 1e-3,
}


def endure(steps, seed=0):
    """Returns what happened, the worst of each measure, and the seeds that broke a guard."""
    counts, worst, broken = Counter(), dict.fromkeys(ALLOWED, -np.inf), {}
    while counts["steps"] < steps:
        ordeal = Ordeal(seed)
        for measure, value in ordeal.run(STEPS_PER_RIG).items():
            worst[measure] = max(worst[measure], float(value))
            if not value <= ALLOWED[measure]:
                broken[f"seed {seed}: {measure}"] = float(value)
        counts.update(ordeal.counts)
        seed += 1
    return dict(sorted(counts.items())), worst, broken


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("steps", type=int)
    parser.add_argument("--seed", type=int, default=0)
    result = dict(
        zip(("counts", "worst", "broken"), endure(**vars(parser.parse_args())), strict=True)
    )
    print(json.dumps(result, indent=2))
    sys.exit(bool(result["broken"]))
