"""A test's handle on the bench process, the relay and the driver."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import yaml
from std_msgs.msg import String

import driver_graph
from a1_vendor_types import SYSTEM_PYTHON, ros1_environment, ros2_environment
from driver_graph import details
from tfp_ros import qos

SEED = 1_000_000
TFP = [sys.executable, "-m", "tfp_training"]


class Bench:
    """A loaded machine is no fault of the arm: thresholds are generous, and where the result is a
    time, a `clocked` bench slows the clock when the processes cannot keep up."""

    def __init__(self, graph, folder, link, clocked=False, patience_s=3.0, lag_s=0.0, **settings):
        self.graph, self.rig, self.clocked = graph, folder / "rig.yaml", clocked
        rig = {
            "link": link,
            "table_margin_m": 0.0,
            "guards": {
                "actuation_delay_s": 0.06,
                "feedback_timeout_s": patience_s,
                "status_timeout_s": 2 * patience_s,
                "tracking_grace_s": patience_s,
            },
            "tracker": {"timeout_s": patience_s, "max_gap_rad": 1.0, "max_jump_rad": 1.0},
            "cameras": {name: {"kind": "external"} for name in ("static", "wrist")},
        }
        self.environment, self.relay = dict(os.environ), None
        if link == "ros2":
            self.environment = ros2_environment()
        else:
            self.ros1 = settings["ros1_environment"] = self._start_master(folder)
            rig["ros1"] = {"socket": str(folder / "s")}
            # The lease runs on the real clock even where the bench's clock waits. The longest is
            # given here, and test_a1_relay.py runs it out in simulated time.
            self._relay_flags = ["--socket", folder / "s", "--lease", 20]
            self.start_relay()
        self.rig.write_text(yaml.safe_dump(rig))
        graph.listen(String, "bench/outcome", qos.LATCHED)
        self._orders = graph.node.create_publisher(String, "bench/orders", qos.LATCHED)
        arguments = json.dumps({"seed": SEED, "lag_s": lag_s, "clocked": clocked, **settings})
        script = Path(__file__).with_name("a1_bench.py")
        remap = ["--ros-args", "-r", f"__ns:={graph.namespace}"]
        graph.run(sys.executable, script, arguments, *remap, env=self._with_test_modules())

    def _start_master(self, folder):
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        environment = {**ros1_environment(folder), "ROS_MASTER_URI": f"http://127.0.0.1:{port}"}
        script = "import rosmaster; rosmaster.rosmaster_main()"
        self.graph.run(SYSTEM_PYTHON, "-c", script, "--core", "-p", port, env=environment)

        def listening():
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", port)) == 0

        self.graph.until(listening)
        return environment

    def start_relay(self):
        command = [SYSTEM_PYTHON, "-m", "a1_driver.relay", *self._relay_flags]
        self.relay = self.graph.run(*command, env=self.ros1)

    def assert_a_rival_is_named(self):
        """Such as a tracker that is wired straight to the arm."""
        graph, topic = self.graph, "/arm_joint_command_host"
        if self.relay is None:
            rival = graph.node.create_publisher(String, topic, 1)
        else:
            script = (
                "import rospy, signal_arm.msg as m; rospy.init_node('probe'); "
                f"p = rospy.Publisher('{topic}', m.arm_control, queue_size=1); rospy.spin()"
            )
            rival = graph.run(SYSTEM_PYTHON, "-c", script, env=self.ros1)
        graph.until(lambda: "probe also publishes" in details(graph.status).get("not_ready", ""))
        graph.node.destroy_publisher(rival) if self.relay is None else rival.terminate()

    def start_driver(self, module=None):
        parameters = {"robot": "a1", "rig": str(self.rig)}
        module = module or ("a1_clocked_driver" if self.clocked else "tfp_driver.driver_node")
        self.driver = self.graph.start(module, self._with_test_modules(), **parameters)

    def _with_test_modules(self):
        folders = (Path(__file__).parent, Path(driver_graph.__file__).parent)
        path = ":".join([*map(str, folders), self.environment.get("PYTHONPATH", "")])
        return {**self.environment, "PYTHONPATH": path}

    @property
    def news(self):
        heard = self.graph.heard["bench/outcome"]
        return json.loads(heard[-1].data) if heard else {}

    def order(self, **order):
        self._orders.publish(String(data=json.dumps(order)))
        self.graph.until(lambda: self.news.get("order") == order)

    def tfp(self, *words, typed=None):
        command = [*TFP, *words, "--namespace", self.graph.namespace]
        pipes = {"input": typed, "capture_output": True, "text": True}
        return subprocess.run(command, env=self.environment, check=False, **pipes)
