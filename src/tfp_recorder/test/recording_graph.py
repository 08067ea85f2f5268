"""Real node processes, and one node in the test's process that plays their peers."""

import contextlib
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import rclpy
import yaml
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.executors import SingleThreadedExecutor
from sensor_msgs.msg import Image, JointState
from std_srvs.srv import Trigger

from patience import wait_for
from tfp_core.bags.encode import encode_image, encode_joint_state
from tfp_core.config import load_config
from tfp_ros import qos
from tfp_ros.status import RECORDER_STATUS, stream_reports, values_of

CONFIG = load_config("tea_steeping")
STATIC, WRIST = (camera.topic for camera in CONFIG.cameras)


class NodeGraph:
    """Everything runs in `namespace`, so that tests cannot hear each other's leftovers."""

    def __init__(self, folder, namespace):
        self.folder = folder
        self.namespace = namespace
        self._context = rclpy.Context()
        rclpy.init(context=self._context, signal_handler_options=rclpy.SignalHandlerOptions.NO)
        self.node = rclpy.create_node("graph", namespace=namespace, context=self._context)
        self._executor = SingleThreadedExecutor(context=self._context)
        self._executor.add_node(self.node)
        self._processes = []
        self._clients = {}
        self._threads = []
        self.closing = threading.Event()
        self.latest = {}
        self.watch(RECORDER_STATUS, DiagnosticArray, qos.LATCHED)
        self.in_background(lambda: self._executor.spin_once(timeout_sec=0.05))

    def in_background(self, step):
        def loop():
            while not self.closing.is_set():
                step()

        self._threads.append(threading.Thread(target=loop, daemon=True))
        self._threads[-1].start()

    def watch(self, topic, message_type, profile=qos.RELIABLE):
        def keep(message):
            self.latest[topic] = message

        self.node.create_subscription(message_type, topic, keep, profile)

    def command(self, program, parameters):
        path = self.folder / f"parameters_{len(self._processes)}.yaml"
        path.write_text(yaml.safe_dump({"/**": {"ros__parameters": dict(parameters)}}))
        return [*program, "--ros-args", "-r", f"__ns:=/{self.namespace}", "--params-file", path]

    def start(self, module, popen=None, **parameters):
        command = self.command([sys.executable, "-m", module], parameters)
        # Without a session of its own, a console would take over the terminal that pytest runs in.
        process = subprocess.Popen(command, **{"start_new_session": True, **(popen or {})})
        self._processes.append(process)
        return process

    def start_recorder(self, popen=None, **parameters):
        defaults = {"output": str(self.folder / "takes"), "min_free_gb": 0, "start_timeout_s": 50}
        return self.start("tfp_recorder.recorder_node", popen, **{**defaults, **parameters})

    def call(self, service, service_type=Trigger, **request):
        if service not in self._clients:
            self._clients[service] = self.node.create_client(service_type, service)
        client = self._clients[service]
        wait_for(client.service_is_ready, service)
        future = client.call_async(service_type.Request(**request))
        wait_for(future.done, f"an answer from {service}")
        return future.result()

    def succeed(self, service):
        """Call a recorder service and return the take's path."""
        response = self.call(f"recorder/{service}")
        assert response.success, response.message
        return self.folder / response.message.splitlines()[0]

    def recorder(self):
        message = self.latest.get(RECORDER_STATUS)
        return values_of(message.status[0]) if message else {}

    def streams(self):
        message = self.latest.get(RECORDER_STATUS)
        return {report.topic: report for report in stream_reports(message)} if message else {}

    def record_for(self, duration_s):
        def long_enough():
            status = self.recorder()
            return status.get("take") == str(path) and float(status["duration_s"]) >= duration_s

        path = self.succeed("start")
        wait_for(long_enough, "the take to grow")
        return path

    def close(self):
        for process in self._processes:
            process.send_signal(signal.SIGCONT)
            process.terminate()
        for process in self._processes:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(20)
            process.kill()
        self.closing.set()
        for thread in self._threads:
            thread.join()
        self.node.destroy_node()
        rclpy.shutdown(context=self._context)


class Sensors:
    """Two noisy cameras and the joints, all at one rate. `sent` has every stamp by topic."""

    def __init__(self, graph, wrist_qos=qos.RELIABLE):
        create = graph.node.create_publisher
        self._publishers = {
            STATIC: create(Image, STATIC, qos.RELIABLE),
            WRIST: create(Image, WRIST, wrist_qos),
            "joint_states": create(JointState, "joint_states", qos.RELIABLE),
            "joint_commands": create(JointState, "joint_commands", qos.RELIABLE),
        }
        self.sent = {topic: [] for topic in self._publishers}
        self.unplugged = set()
        self.period_s = 1 / 30
        self._rng = np.random.default_rng(0)
        graph.in_background(self._step)

    def _step(self):
        stamp_ns = time.time_ns()
        for topic, publisher in self._publishers.items():
            if topic in self.unplugged:
                continue
            if topic in (STATIC, WRIST):
                noise = self._rng.integers(0, 16, (48, 64, 3), np.uint8)
                publisher.publish(encode_image(stamp_ns, noise + np.uint8([200, 20, 20]), "lens"))
            else:
                publisher.publish(encode_joint_state(stamp_ns, CONFIG.robot.joints, [0.0] * 7))
            self.sent[topic].append(stamp_ns)
        time.sleep(self.period_s)
