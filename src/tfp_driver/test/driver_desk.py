"""The controller with a made-up arm, on a clock that the test turns."""

import re
from collections import deque

import numpy as np

from control_arms import FIVE, FIVE_URDF, LEFT, PAIR_URDF, RIGHT, SEVEN, SEVEN_URDF, chain, robot
from tfp_core.arm import Urdf
from tfp_core.motion import Chunk
from tfp_driver.control.controller import Controller
from tfp_driver.links.base import Condition, Feedback, Hold, Link, Now
from tfp_driver.rig import Rig

STEP_S = 0.01
MS = 1_000_000
WALL_NS = 1_790_000_000_000_000_000

# An arm on a rail, with motors that the URDF says are fast, and a hinged jaw that opens toward 0.
RAIL_URDF = (
    robot("rail", chain(("slide", "lift", "elbow", "wrist", "jaw")))
    .replace('name="slide" type="revolute"', 'name="slide" type="prismatic"')
    .replace('velocity="2"', 'velocity="50"')
)
# Each of the two arms can raise and lower its tool.
_PAIR_URDF = re.sub(r'(?s)(<joint name="\w+_lift".*?<axis xyz=)"0 0 1"', r'\1"0 1 0"', PAIR_URDF)
URDFS = {"five": FIVE_URDF, "seven": SEVEN_URDF, "pair": _PAIR_URDF, "rail": RAIL_URDF}
ARMS = {
    "five": {"joints": FIVE},
    "seven": {"joints": SEVEN, "grippers": ["finger"]},
    "pair": {"joints": (*LEFT, *RIGHT), "grippers": ["left_finger", "right_finger"]},
    "rail": {"grippers": [{"joint": "jaw", "closed": 0.8, "open": 0.0}]},
}
STARTS = {
    "five": [0.0, 0.4, 0.7, 0.5, 0.0],
    "seven": [0.0, 0.3, 0.3, 0.4, 0.3, 0.3, 0.0, 0.02],
    "pair": [0.0, 0.4, 1.0, 0.4, 0.02, 0.02],
    "rail": [0.0, 0.4, 0.7, 0.5, 0.4],
}


class PerfectServos:
    """Stands in for a scene, where physics does not matter. Obstacles narrow its range."""

    def __init__(self, position):
        self.position = np.array(position)
        self.lowest = np.full(len(position), -np.inf)
        self.highest = np.full(len(position), np.inf)
        self.sag = np.zeros(len(position))

    def step(self, targets, dt_s):
        self.position = np.clip(targets + self.sag, self.lowest, self.highest)

    def joint_positions(self):
        return self.position

    def joint_velocities(self):
        return np.zeros(len(self.position))


class ServoLink(Link):
    """Servos that obey after a lag. Like many real ones, continuous joints read -pi to pi."""

    name = "servos"

    def __init__(self, arm, plant, lag_s):
        self.sent = []
        self._arm = arm
        self._plant = plant
        self._on_the_way = deque(maxlen=round(lag_s / STEP_S) + 1)

    def poll(self, now):
        position = self._plant.position
        wrapped = np.remainder(position + np.pi, 2 * np.pi) - np.pi
        read = np.where(np.array(self._arm.kinds) == "continuous", wrapped, position)
        held = tuple(self.sent[-1].position) if self.sent else ()
        hold = Hold(held[: self._arm.dof], held[self._arm.dof :])
        return Condition(Feedback(now.ros_ns, read), hold=hold)

    def send(self, command, now):
        self.sent.append(command)
        self._on_the_way.append(command.position)

    def move(self):
        if self._on_the_way:
            self._plant.step(self._on_the_way[0], STEP_S)

    def close(self):
        pass


def rig_and_arm(name, **keys):
    """`name` is one of ARMS, or of an installed arm."""
    rig = Rig(**{"arm": ARMS.get(name, name), "link": "sim", **keys})
    return rig, rig.fit(rig.arm.build(None, Urdf(URDFS[name]) if name in URDFS else None))


class Desk:
    def __init__(self, name, start=None, lag_s=0.0, **keys):
        self.rig, arm = rig_and_arm(name, **keys)
        self.ms = 5000
        self.wall_ns = WALL_NS
        self.plant = PerfectServos(STARTS.get(name, arm.home) if start is None else start)
        self.link = ServoLink(arm, self.plant, lag_s)
        self.controller = Controller(self.rig, arm, self.link)
        self.driver_alive = True
        self.commands = []
        self.poses = []

    @property
    def now(self):
        return Now(self.wall_ns + self.ms * MS, self.ms * MS, self.ms * MS)

    @property
    def names(self):
        return self.controller.arm.joint_names

    def step(self):
        self.ms += 10
        self.link.move()
        self.poses.append(self.plant.position)
        if self.driver_alive:
            self.commands.append(self.controller.tick(self.now))

    def run(self, seconds, each=lambda: None):
        for _ in range(round(seconds / STEP_S)):
            each()
            self.step()

    def until(self, condition, most_s=60):
        """Returns the seconds that it took."""
        began = self.ms
        while not condition():
            assert self.ms - began < most_s * 1000, self.controller.reason
            self.step()
        return (self.ms - began) / 1000

    def enabled(self):
        self.run(0.5)
        self.controller.enable(self.now)
        self.run(0.1)
        return self

    def chunk(self, change, seconds=1.5, episode_id="one"):
        """From the last command, `change` further at a constant speed."""
        times_s = np.linspace(0, seconds, round(seconds * 10) + 1)
        positions = self.commands[-1] + np.outer(times_s / seconds, change)
        times_ns = self.now.ros_ns + (times_s * 1e9).astype(np.int64)
        return Chunk(self.now.ros_ns, times_ns, self.names, positions, episode_id)

    def send(self, joint=0, change=0.5, **options):
        self.controller.submit(
            self.chunk(np.eye(len(self.names))[joint] * change, **options), self.now
        )

    def in_motion(self):
        self.enabled().send()
        self.run(0.5)
        assert self.controller.moving
        return self

    def teleoperate(self, target):
        self.controller.teleoperate(self.now.ros_ns, self.names, target, self.now)

    def assert_holds(self):
        """The arm comes to rest and stays there, and its hold keeps coming."""
        self.run(0.8)
        pose = self.plant.position
        count = len(self.link.sent)
        self.run(1)
        assert np.abs(np.array(self.poses[-100:]) - pose).max() < 1e-9
        assert len(self.link.sent) - count == 100

    def assert_smooth(self, since=60):
        limits = self.controller.arm.limits
        commands = np.array(self.commands[since:])
        assert (np.abs(np.diff(commands, axis=0)) / STEP_S <= limits.velocity + 1e-6).all()
        assert (
            np.abs(np.diff(commands, 2, axis=0)) / STEP_S**2 <= limits.acceleration + 1e-4
        ).all()


def problems(findings):
    found = [finding for finding in findings if finding.level != "ok"]
    assert all(finding.remedy for finding in found)
    return [f"{finding.level}: {finding.subject}: {finding.detail}" for finding in found]
