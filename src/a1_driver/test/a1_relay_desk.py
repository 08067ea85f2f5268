"""A desk whose link is the relay's server, over a real Unix socket."""

import socket

import pytest

from a1_driver.links.ros1 import Ros1Link
from a1_driver.relay.bridge import Bridge
from a1_driver.relay.gate import GateSettings
from a1_driver.relay.server import Server
from a1_fake_arm import Desk
from tfp_core.motion import ChunkRefused


class RelayDesk(Desk):
    def __init__(self, path, plant=None):
        self.path, self.relay_runs = path, True
        super().__init__(plant=plant, link="ros1", ros1={"socket": str(path)})

    def connect(self):
        self.start_relay()
        return Ros1Link(self.rig)

    def start_relay(self):
        self.bridge = Bridge(GateSettings(), 0.5, self.arm.receive)
        self.server, self.relay_runs = Server(self.path, self.bridge), True

    def step(self):
        super().step()
        if self.relay_runs:
            self.server.tick(self.ms / 1000)

    def client(self, *lines):
        client = socket.socket(socket.AF_UNIX)
        client.connect(str(self.path))
        client.sendall(b"".join(lines))
        return client

    def assert_resumes_only_after_an_enable(self):
        self.run(1)
        with pytest.raises(ChunkRefused, match="not enabled"):
            self.send(episode_id="two")
        before = self.enabled().plant.position[0]
        self.send(change=-0.1, episode_id="two")
        self.run(2)
        assert self.plant.position[0] == pytest.approx(before - 0.1, abs=0.002)
