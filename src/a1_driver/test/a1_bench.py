"""A bench: the fake arm on a simulated scene, with cameras, on the vendor's topics."""

import json
import queue
import subprocess
import sys
import threading
import time
from functools import partial
from pathlib import Path

import numpy as np
from rclpy.node import Node
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import Image, JointState
from std_msgs.msg import String

from a1_driver.links.ros2 import vendor_messages
from a1_driver.relay.names import TOPICS
from a1_fake_arm import STEP_S, TRACKER_HZ, FakeArm
from a1_heavy_arm import HeavyArm, cube_on_the_table
from a1_vendor_types import SYSTEM_PYTHON
from tfp_core.bags.encode import encode_image
from tfp_core.sensing.stamps import stamp_ns, to_ns
from tfp_ros import qos
from tfp_ros.convert import to_header, to_time
from tfp_ros.process import run_node
from tfp_sim.scenes import make_scene


class Ros2Face:
    def __init__(self, node, inbox):
        self.vendor = vendor = vendor_messages()
        self.types = {
            "joint_states": JointState,
            "gripper_stroke": JointState,
            "arm_status": vendor.StatusStamped,
            "tracker_output": vendor.ArmControl,
        }
        self.publishers = {
            key: node.create_publisher(kind, TOPICS[key], 10) for key, kind in self.types.items()
        }

        def pass_on(key, fields, message):
            inbox.put((key, {field: getattr(message, field) for field in fields}))

        for key, kind, *fields in (
            ("tracker_target", JointState, "position"),
            ("arm_command", vendor.ArmControl, "p_des", "v_des", "kp", "kd", "t_ff"),
            ("gripper_command", vendor.GripperPositionControl, "gripper_stroke"),
        ):
            node.create_subscription(kind, TOPICS[key], partial(pass_on, key, fields), 1)

    def emit(self, key, fields):
        header = to_header(fields.pop("stamp_ns"))
        if key == "arm_status":
            motors = [self.vendor.MotorError(error_code=code) for code in fields["codes"]]
            fields = {"data": self.vendor.Status(motor_errors=motors)}
        self.publishers[key].publish(self.types[key](header=header, **fields))


class Ros1Face:
    def __init__(self, environment, inbox):
        command = [SYSTEM_PYTHON, Path(__file__).with_name("a1_ros1_face.py")]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
        self.process = subprocess.Popen(command, env=environment, **pipes)

        def read():
            for line in self.process.stdout:
                inbox.put(json.loads(line))

        threading.Thread(target=read, daemon=True).start()

    def emit(self, key, fields):
        print(json.dumps([key, fields]), file=self.process.stdin)


def pause_until(due_s):
    """Space the tracker's outputs as the real ones are, unless the bench is behind."""
    if due_s - time.monotonic() > 2 / TRACKER_HZ:
        time.sleep(0.8 / TRACKER_HZ)


class Bench(Node):
    """Its first argument is JSON. So are `bench/orders`, and the answers on `bench/outcome`."""

    def __init__(self):
        super().__init__("bench")
        settings = json.loads(sys.argv[1])
        self.inbox, self.cube = queue.SimpleQueue(), settings.get("cube", False)
        if self.cube:
            self.scene = cube_on_the_table()
        else:
            self.scene = make_scene("tea_steeping")
            self.scene.reset(settings.get("seed", 0))
            self.scene.render("static")
        plant = HeavyArm(self.scene) if self.cube else self.scene
        ros1 = settings.get("ros1_environment")
        self.face = Ros1Face(ros1, self.inbox) if ros1 else Ros2Face(self, self.inbox)
        self.arm = FakeArm(plant, self.face.emit, settings.get("lag_s", 0.0))
        self.late_s = settings.get("late_s", {})
        self.cameras = {
            name: self.create_publisher(Image, f"camera/{name}/image_raw", qos.RELIABLE)
            for name in self.scene.cameras
        }
        self.outcomes = self.create_publisher(String, "bench/outcome", qos.LATCHED)
        self.create_subscription(String, "bench/orders", self.obey, qos.LATCHED)
        self.order, self.clock, self.driver_ns = None, None, 0
        if settings["clocked"]:
            self.clock = self.create_publisher(Clock, "/clock", qos.RELIABLE)
            self.create_subscription(JointState, "joint_commands", self.on_command, 1)

    def obey(self, message):
        self.order = json.loads(message.data)
        self.arm.muted = set(self.order.get("mute", ()))
        if "seed" in self.order:  # New objects and a new timer, around the arm as it stands.
            self.scene.reset(self.order["seed"])
        if "hand" in self.order:
            self.arm.place(np.array(self.order["hand"]))
            self.scene._place_arm(np.array(self.order["hand"]))

    def on_command(self, message):
        self.driver_ns = stamp_ns(message.header.stamp)

    def await_step(self, spinner, now_ns, due_s):
        """Returns how many steps to take. On its own clock, the bench waits for the driver."""
        give_up_s = time.monotonic() + 1
        for _ in range(12):
            spinner.executor.spin_once(timeout_sec=0)
        if self.clock is None:  # A real arm does not wait.
            time.sleep(max((now_ns - time.time_ns()) / 1e9 + STEP_S, 0))
            return (time.time_ns() - now_ns) // to_ns(STEP_S)
        time.sleep(max(due_s - time.monotonic(), 0))
        while self.driver_ns and now_ns - self.driver_ns > to_ns(2 * STEP_S):
            spinner.executor.spin_once(timeout_sec=0.01)
            if time.monotonic() > give_up_s:
                self.driver_ns = 0
        return 1

    def run(self, spinner):
        now_ns, frame_ns, told, due_s = time.time_ns(), 0, None, 0
        while not spinner.interrupts:
            steps = self.await_step(spinner, now_ns, due_s)
            due_s = max(due_s + STEP_S, time.monotonic() - STEP_S)
            while not self.inbox.empty():
                self.arm.receive(*self.inbox.get())
            for _ in range(steps):
                now_ns += to_ns(STEP_S)
                self.arm.move()
            if self.clock is not None:
                self.clock.publish(Clock(clock=to_time(now_ns)))
            self.arm.publish(now_ns, partial(pause_until, due_s))
            if now_ns >= frame_ns:
                frame_ns = now_ns + to_ns(0.05)
                self.shoot(now_ns)
            outcome = self.scene.outcome()
            news = {**vars(outcome), "order": self.order, "commanded": bool(self.arm.commands)}
            if self.cube:
                news["cube_m"] = self.scene.data.body("cube").xpos.round(3).tolist()
            if news != told:
                told = news
                self.outcomes.publish(String(data=json.dumps(news, default=float)))
        return 0

    def shoot(self, now_ns):
        for name, publisher in self.cameras.items():
            if name not in self.arm.muted and publisher.get_subscription_count():
                stamped_ns = now_ns + to_ns(self.late_s.get(name, 0))
                rgb = np.zeros((48, 64, 3), np.uint8) if self.cube else self.scene.render(name)
                publisher.publish(encode_image(stamped_ns, rgb))


if __name__ == "__main__":
    sys.exit(run_node(Bench, Bench.run, events=True))
