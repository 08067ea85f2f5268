"""Real node processes under a namespace of their own, and a node that plays the rest."""

import contextlib
import itertools
import os
import pty
import signal
import subprocess
import sys
import time
from collections import defaultdict

import numpy as np
import rclpy
import yaml
from rclpy.executors import SingleThreadedExecutor
from sensor_msgs.msg import JointState
from std_srvs.srv import SetBool, Trigger
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from tfp_core.sensing.stamps import stamp_ns, to_ns
from tfp_msgs.msg import ActionChunk, ArmStatus
from tfp_ros import qos
from tfp_ros.convert import to_duration, to_header

PATIENCE_S = 90
_numbers = itertools.count()


def details(message):
    return {item.key: item.value for item in message.values}


def _kill_group(leader):
    with contextlib.suppress(ProcessLookupError):
        os.killpg(leader.pid, signal.SIGKILL)


class Graph(contextlib.ExitStack):
    def __init__(self):
        super().__init__()
        # Entered first, so that processes are killed only once the probe has gone. One that dies
        # while it writes to the probe's shared-memory port leaves that locked, and Fast DDS 2.14
        # can then crash the process that closes it.
        self.peers = self.enter_context(contextlib.ExitStack())
        self.namespace = f"/driver_test_{os.getpid()}_{next(_numbers)}"
        context = rclpy.Context()
        rclpy.init(context=context)
        self.callback(context.try_shutdown)
        self.node = rclpy.create_node("probe", namespace=self.namespace, context=context)
        self.callback(self.node.destroy_node)
        self.executor = SingleThreadedExecutor(context=context)
        self.executor.add_node(self.node)
        self.heard = defaultdict(list)
        self._clients, self._processes = {}, []
        self.listen(ArmStatus, "arm_status", qos.LATCHED)
        self.listen(JointState, "joint_states")
        self.listen(JointState, "joint_commands")
        self.chunks = self.node.create_publisher(ActionChunk, "action_chunk", qos.RELIABLE)

    def listen(self, kind, topic, profile=100):
        return self.node.create_subscription(kind, topic, self.heard[topic].append, profile)

    def run(self, *command, **options):
        # Even a test run that is killed leaves no process behind.
        words = ["setpriv", "--pdeathsig", "KILL", *map(str, command)]
        process = subprocess.Popen(words, **options)
        self._processes.append(process)
        self.peers.callback(process.wait)
        self.peers.callback(process.kill)
        return process

    def run_in_terminal(self, *command, env):
        """Returns the process, and the operator's end of its terminal."""
        terminal, device = pty.openpty()
        self.peers.callback(os.close, terminal)
        self.peers.callback(os.close, device)
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), device)
        process = self.run("setsid", "--ctty", *command, env=env, **streams)
        # A real arm's driver outlives its launcher to keep the hold, and would be a rival later.
        self.peers.callback(_kill_group, process)
        return process, terminal

    def node_command(self, module, **parameters):
        script = f"import sys, {module}; sys.exit({module}.main())"
        command = [sys.executable, "-c", script, "--ros-args", "-r", f"__ns:={self.namespace}"]
        for name, value in parameters.items():
            text = yaml.safe_dump([value], default_flow_style=True, width=9999).strip()[1:-1]
            command += ["-p", f"{name}:={text}"]
        return command

    def start(self, module, env=None, **parameters):
        # In a session of its own, the node cannot take keys from the terminal that runs the tests.
        return self.run(*self.node_command(module, **parameters), env=env, start_new_session=True)

    def until(self, condition):
        deadline = time.monotonic() + PATIENCE_S
        while not (result := condition()):
            assert time.monotonic() < deadline, f"timed out; the last status is {self.status}"
            assert not [process.args for process in self._processes if (process.poll() or 0) > 0]
            self.executor.spin_once(timeout_sec=0.02)
        return result

    @property
    def status(self):
        return self.heard["arm_status"][-1] if self.heard["arm_status"] else ArmStatus()

    def next_status(self):
        """One that a driver on the wall clock sends after this call. `status` may be older."""
        asked_ns = time.time_ns()
        self.until(lambda: stamp_ns(self.status.header.stamp) > asked_ns)
        return self.status

    def call(self, kind, name, **fields):
        if name not in self._clients:
            self._clients[name] = self.node.create_client(kind, name)
        self.until(self._clients[name].service_is_ready)
        future = self._clients[name].call_async(kind.Request(**fields))
        self.until(future.done)
        return future.result()

    def trigger(self, name):
        return self.call(Trigger, f"driver/{name}")

    def ready(self):
        return details(self.status).get("not_ready") == ""

    def enable(self):
        self.until(self.ready)
        self.until(lambda: self.call(SetBool, "driver/enable", data=True).success)
        self.until(lambda: self.status.enabled and self.heard["joint_commands"])
        self.until(self.chunks.get_subscription_count)

    def last(self, topic):
        return np.array(self.heard[topic][-1].position)

    @property
    def now_ns(self):
        return stamp_ns(self.heard["joint_commands"][-1].header.stamp)

    def pass_time(self, seconds):
        """Wait on the driver's own clock, from the last status, whose topic has no backlog."""
        end_ns = max(self.now_ns, stamp_ns(self.status.header.stamp)) + to_ns(seconds)
        self.until(lambda: self.now_ns >= end_ns)

    def swing(self, radians, seconds, episode_id=""):
        """Have the driver turn joint 1 smoothly. Returns the goal."""
        self.pass_time(0)
        names = self.heard["joint_commands"][-1].name
        start = self.last("joint_commands")
        header = to_header(self.now_ns)
        first = np.eye(len(start))[0]
        points = []
        for time_s in np.linspace(0, seconds, round(seconds * 10) + 1):
            pose = start + first * radians * (1 - np.cos(np.pi * time_s / seconds)) / 2
            due = to_duration(to_ns(time_s))
            points.append(JointTrajectoryPoint(positions=pose.tolist(), time_from_start=due))
        trajectory = JointTrajectory(header=header, joint_names=names, points=points)
        before = self.status.chunks_accepted + self.status.chunks_refused
        self.chunks.publish(
            ActionChunk(header=header, episode_id=episode_id, trajectory=trajectory)
        )
        self.until(lambda: self.status.chunks_accepted + self.status.chunks_refused > before)
        return pose

    def interrupt(self, process):
        process.send_signal(signal.SIGINT)
        self.until(lambda: process.poll() is not None)
        return process.returncode
