"""The scene's cameras, rendered large enough for a person to drive by."""

from __future__ import annotations

from collections.abc import Sequence

import mujoco
from rclpy.node import Node
from sensor_msgs.msg import Image

from tfp_core.bags.encode import encode_image
from tfp_ros import qos
from tfp_ros.status import sim_view_topic
from tfp_sim.rendering import Renderer
from tfp_sim.scenes import Scene

_SIZE = (480, 360)
_PERIOD_S = 1 / 20


class Views:
    """They are apart from the cameras' topics, so that watching changes no take and no trial."""

    def __init__(self, node: Node, scene: Scene, cameras: Sequence[str]) -> None:
        self._scene = scene
        self._renderer: Renderer | None = None
        self._due_s = dict.fromkeys(cameras, 0.0)
        self._publishers = {
            name: node.create_publisher(Image, sim_view_topic(name), qos.RELIABLE)
            for name in cameras
        }

    def publish(self, stamp_ns: int, now_s: float) -> None:
        """At most one picture, so that a step is not held up for long. `now_s` is steady."""
        name = min(self._due_s, key=self._due_s.__getitem__, default=None)
        if name is None or now_s < self._due_s[name]:
            return
        self._due_s[name] = max(self._due_s[name] + _PERIOD_S, now_s + _PERIOD_S / 2)
        if self._publishers[name].get_subscription_count():
            self._renderer = self._renderer or Renderer(self._scene.model, _SIZE)
            mujoco.mj_camlight(self._scene.model, self._scene.data)
            rgb = self._renderer.render(self._scene.data, name)
            self._publishers[name].publish(encode_image(stamp_ns, rgb, name))

    def close(self) -> None:
        if self._renderer is not None:
            self._renderer.close()
