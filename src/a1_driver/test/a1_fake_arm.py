"""A stand-in for Galaxea's driver and joint tracker, with their known quirks. It needs no ROS."""

from collections import deque
from types import SimpleNamespace

import numpy as np

import driver_desk
from a1_driver.links.in_process import InProcessLink
from a1_driver.rig import A1Rig
from a1_heavy_arm import HeavyArm
from driver_desk import MS, STEP_S, WALL_NS, PerfectServos
from tfp_driver.control.controller import Controller
from tfp_sim import a1

TRACKER_START_POSE = np.array([0.105, 0.889, -0.623, 1.919, 0.312, 1.245])
IDLE = 64
TRACKER_HZ = 550  # `mrtDesiredFrequency` in the SDK's task.info
TRACKER_SPEED_RAD_S = 20.0
GAINS = {"kp": [80.0] * 3 + [30.0] * 3, "kd": [2.0] * 3 + [1.0] * 3}


class FakeArm:
    """`emit(key, fields)` publishes on the topic with that key; `receive` is its opposite.

    With a `HeavyArm` as its plant, the whole command counts, and the arm can sag and fall.
    """

    def __init__(self, plant, emit, lag_s=0.0):
        self.plant, self._emit = plant, emit
        self.codes = [0] * 7
        self.muted = set()
        self.serial_fails = False
        self.limp_when_idle = False  # Galaxea does not say what the motors do without commands.
        self.commands = []
        self._heavy = isinstance(plant, HeavyArm)
        self._setpoint = plant.joint_positions().copy()
        self._in_transit = deque([self._setpoint] * round(lag_s / STEP_S))
        self._steps = self._retry_step = self._status_step = 0
        self._commanded_step = -1000
        self._rng = np.random.default_rng(0)
        self.restart_tracker()

    def restart_tracker(self):
        """It heads for a pose of its own until it gets a target."""
        self._target, self._output = TRACKER_START_POSE, TRACKER_START_POSE
        self._outputs = []

    def place(self, pose):
        """A person carries the arm there."""
        assert not self.commands, "an arm under command cannot be moved by hand"
        self._setpoint = pose

    @property
    def _idle(self):
        return self._steps - self._commanded_step > 20

    def receive(self, key, fields):
        if key == "tracker_target":
            self._target = np.array(fields["position"])
        elif key == "arm_command":
            self.commands.append(fields)
            self._commanded_step = self._steps
            self._setpoint = np.append(np.round(fields["p_des"], 3), self._setpoint[6])
        else:
            self._setpoint = np.append(self._setpoint[:6], fields["gripper_stroke"] / 1000)

    def move(self):
        self._steps += 1
        self._in_transit.append(self._setpoint)
        if self._heavy and self.commands:
            self.plant.drive(None if self._idle and self.limp_when_idle else self.commands[-1])
        self.plant.step(self._in_transit.popleft(), STEP_S)
        count = int(self._steps * STEP_S * TRACKER_HZ + 1e-6) - int(
            (self._steps - 1) * STEP_S * TRACKER_HZ + 1e-6
        )
        reach = np.arange(1, count + 1)[:, None] * TRACKER_SPEED_RAD_S / TRACKER_HZ
        self._outputs = self._output + np.clip(self._target - self._output, -reach, reach)
        self._output = self._outputs[-1]

    def publish(self, stamp_ns, pause=lambda: None):
        """One step's messages. `pause` is called between the tracker's outputs."""

        def emit(key, stamp_ns=stamp_ns, **fields):
            if key not in self.muted:
                self._emit(key, {"stamp_ns": stamp_ns, **fields})

        self._report(emit)
        zeros = [0.0] * 6
        torques = self.plant.holding_torques(self._output) if self._heavy else zeros
        for index, output in enumerate(self._outputs):
            if index:
                pause()
            emit(
                "tracker_output", p_des=output.tolist(), v_des=zeros, t_ff=torques, mode=0, **GAINS
            )

    def _report(self, emit):
        if self._steps < self._retry_step:
            return
        names, position = list(a1.JOINT_NAMES), self.plant.joint_positions()
        if self.serial_fails or (self._rng.random() < 0.01 and self._steps > self._retry_step + 20):
            self._retry_step = self._steps + 5
            emit("joint_states", stamp_ns=0, name=names, position=[], velocity=[])
            return
        motor_angle = -2.602 + 25 * position[6]
        emit(
            "joint_states",
            name=names,
            position=[*position[:6].round(3).tolist(), float(motor_angle)],
            velocity=self.plant.joint_velocities().tolist(),
        )
        emit("gripper_stroke", name=["gripper"], position=[float(position[6] * 1000)], velocity=[])
        if self._steps >= self._status_step:
            self._status_step = self._steps + 5
            idle = IDLE if self._idle else 0
            emit("arm_status", codes=[code | idle for code in self.codes])


def deliver(bridge, key, fields, now_s):
    message = SimpleNamespace(**fields)
    if key == "joint_states":
        bridge.on_joint_states(message, message.stamp_ns, now_s)
    elif key == "arm_status":
        motors = [SimpleNamespace(error_code=code) for code in message.codes]
        bridge.on_arm_status(SimpleNamespace(data=SimpleNamespace(motor_errors=motors)), now_s)
    else:
        getattr(bridge, f"on_{key}")(message, now_s)


class Desk(driver_desk.Desk):
    """The controller, a vendor link and a fake arm, on a clock that the test turns."""

    def __init__(self, start=a1.HOME, lag_s=0.0, plant=None, **rig):
        self.rig = A1Rig(**{"link": "ros2", **rig})
        self.ms, self.wall_ns, self.delay_ms = 5000, WALL_NS, 0
        self._early_s = 0
        self.plant = plant or PerfectServos(start)
        self.arm = FakeArm(self.plant, self._deliver, lag_s)
        self.link = self.connect()
        self.controller = Controller(self.rig, self.rig.fit(a1.A1), self.link)
        self.driver_alive = True
        self.commands, self.poses = [], []

    def connect(self):
        link = InProcessLink(self.rig, self.arm.receive)
        self.bridge = link.bridge
        return link

    def _deliver(self, key, fields):
        deliver(self.bridge, key, fields, self.ms / 1000 - self._early_s)

    def _pause(self):
        self._early_s = max(self._early_s - 1 / TRACKER_HZ, 0)

    def step(self):
        self.ms += 10
        self.arm.move()
        self._early_s = 4 / TRACKER_HZ  # The step's messages are spread over it.
        self.arm.publish(self.now.ros_ns - self.delay_ms * MS, self._pause)
        self.poses.append(self.plant.joint_positions())
        if self.driver_alive and (command := self.controller.tick(self.now)) is not None:
            self.commands.append(command)

    def assert_holds(self):
        """The arm comes to rest and stays there, and its hold keeps coming."""
        self.run(0.5)
        pose, count = self.plant.position, len(self.arm.commands)
        self.run(1)
        assert np.abs(np.array(self.poses[-100:]) - pose).max() < 1e-9
        assert len(self.arm.commands) - count >= 95
