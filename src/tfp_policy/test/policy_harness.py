"""The policy node in this process, fed by a publisher whose simulated time the test advances."""

import itertools
import time

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.action import ActionClient
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.parameter import Parameter
from rosgraph_msgs.msg import Clock

from sample_takes import CONFIG, JOINTS, ns, picture, pose
from tfp_core.bags.encode import encode_image, encode_joint_state
from tfp_msgs.action import RunEpisode
from tfp_msgs.msg import ActionChunk, ArmStatus, EpisodeEvent, MemoryState
from tfp_policy.policy_node import PolicyNode
from tfp_ros import qos
from tfp_ros.convert import to_header, to_time
from tfp_ros.streams import message_types

STATIC, WRIST, STATES = CONFIG.observation_topics
_numbers = itertools.count()


class Harness:
    def __init__(
        self, context, checkpoint, profile=qos.RELIABLE, topics=None, follower=True, **parameters
    ):
        self.where = where = {"context": context, "namespace": f"policy_test_{next(_numbers)}"}
        where["cli_args"] = ["--ros-args", "-r", "/clock:=clock", "-r", "/diagnostics:=diagnostics"]
        limits = {"silence_limit_s": 60.0, "startup_limit_s": 60.0}
        given = {"checkpoint": str(checkpoint), "use_sim_time": True, **limits, **parameters}
        overrides = [Parameter(name, value=value) for name, value in given.items()]
        self.policy = PolicyNode(parameter_overrides=overrides, **where)
        self.node = node = Node("harness", **where)
        self.executor = SingleThreadedExecutor(context=context)
        for each in (self.policy, node):
            self.executor.add_node(each)
        self.clock = node.create_publisher(Clock, "clock", qos.RELIABLE)
        self.arm = node.create_publisher(ArmStatus, "arm_status", qos.LATCHED)
        self.out = {
            topic: node.create_publisher(kind, topic, profile)
            for topic, kind in (topics or message_types(CONFIG)).items()
        }
        self.chunks = []
        self.memory = []
        self.events = []
        self.diagnostics = []
        self.feedback = []
        for kind, topic, heard in [
            (MemoryState, "memory_state", self.memory),
            (EpisodeEvent, "episode_events", self.events),
            (DiagnosticArray, "diagnostics", self.diagnostics),
        ]:
            node.create_subscription(kind, topic, heard.append, qos.RELIABLE)
        self.client = ActionClient(node, RunEpisode, "run_episode")
        if follower:
            self.follow()

    def follow(self):
        """Subscribe to the chunks, as a robot would."""
        self.node.create_subscription(ActionChunk, "action_chunk", self.chunks.append, qos.RELIABLE)
        self.until(lambda: self.policy._outputs.has_follower)

    def until(self, condition, meanwhile=lambda: None):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline, "the condition never held"
            meanwhile()
            for _ in range(10):
                self.executor.spin_once(timeout_sec=0.002)

    def set_clock(self, t):
        self.until(
            lambda: self.policy.get_clock().now().nanoseconds == ns(t),
            lambda: self.clock.publish(Clock(clock=to_time(ns(t)))),
        )

    def publish(self, t, **stamps):
        """One message on every topic. Keywords static, wrist and states change their stamps."""
        for name, topic in (("states", STATES), ("wrist", WRIST), ("static", STATIC)):
            stamp = stamps.get(name, ns(t))
            if topic == STATES:
                self.out[topic].publish(encode_joint_state(stamp, JOINTS, pose(t)))
            elif topic in self.out:
                self.out[topic].publish(encode_image(stamp, picture(t)))

    def observe(self, t):
        """Show the scene at time t, and return the memory that the query of it leaves."""
        self.set_clock(t)
        self.publish(t)
        self.until(lambda: self.memory and self.memory[-1].header.stamp == to_time(ns(t)))
        return self.memory[-1]

    def send(self, **goal):
        self.until(self.client.server_is_ready)
        sent = self.client.send_goal_async(RunEpisode.Goal(**goal), self.feedback.append)
        self.until(sent.done)
        return sent.result()

    def start(self, t=0.0, connected=True, **goal):
        if t is not None:
            self.set_clock(t)
        if connected:
            self.until(lambda: all(p.get_subscription_count() for p in self.out.values()))
        before = len(self.events)
        self.handle = self.send(**goal)
        self.ended = self.handle.get_result_async()
        self.until(lambda: any(event.kind == "started" for event in self.events[before:]))

    def result(self, meanwhile=lambda: None):
        self.until(self.ended.done, meanwhile)
        return self.ended.result().result

    def cancel(self):
        self.handle.cancel_goal_async()
        return self.result()

    def report_arm(self, t, **status):
        status = {"state": "following", "enabled": True, "simulated": True, **status}
        message = ArmStatus(header=to_header(ns(t)), **status)
        self.arm.publish(message)
        self.until(lambda: self.policy._arm == message)

    def warnings(self):
        return " ".join(event.detail for event in self.events if event.kind == "warning")

    def close(self):
        self.policy.stop("The test is over.")
        for _ in range(20):  # lets the last result be delivered
            self.executor.spin_once(timeout_sec=0)
        self.executor.shutdown()
        self.client.destroy()
        self.policy.destroy_node()
        self.node.destroy_node()
