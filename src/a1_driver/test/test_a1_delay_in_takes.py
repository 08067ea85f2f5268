"""A calibrated delay goes from the rig, through the driver's status and a take, into training."""

import numpy as np
from rclpy.serialization import serialize_message

from a1_fake_arm import Desk
from tfp_core.bags import BagWriter, TakeInfo
from tfp_core.bags.encode import encode_image, encode_joint_state
from tfp_core.config import load_config
from tfp_driver.reporting import Reporter
from tfp_recorder.recorded_topics import recorded_topics
from tfp_sim.a1 import JOINT_NAMES
from tfp_training.data.loading import load_episode
from tfp_training.training.preparation import describe


def test_training_takes_the_rigs_delay_with_nobody_naming_it(tmp_path):
    config, path = load_config("tea_steeping"), tmp_path / "take"
    desk = Desk(lag_s=0.1, guards={"actuation_delay_s": 0.12}).in_motion()
    reporter, picture = Reporter(desk.controller), np.zeros((120, 160, 3), np.uint8)
    with BagWriter(path, TakeInfo.for_task(config, origin="real", source="teleop")) as take:
        for topic in recorded_topics(config, "raw", 95).values():
            stored = topic.stored
            take.add_topic(stored.name, stored.type, stored.definition, latched=stored.latched)
        for step in range(300):
            desk.step()
            now_ns = desk.now.ros_ns
            for topic, poses in (("joint_states", desk.poses), ("joint_commands", desk.commands)):
                take.write(topic, now_ns, encode_joint_state(now_ns, JOINT_NAMES, poses[-1]))
            if step % 10 == 0:
                take.write("arm_status", now_ns, serialize_message(reporter.status(now_ns)))
                for camera in config.cameras:
                    take.write(camera.topic, now_ns, encode_image(now_ns, picture + step // 10))
    for _ in ("decoded", "cached"):
        assert (
            describe(config, [load_episode(path, config)], []).config.training.action_lag_s == 0.12
        )
