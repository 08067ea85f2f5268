"""An action server whose goals run without an execute callback that waits for them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from rclpy.action import ActionServer
from rclpy.action.server import ServerGoalHandle

Conclude = Callable[[], None]  # the handle's `succeed`, `abort` or `canceled`
Finish = Callable[[Conclude, Any], None]


class DeferredActionServer(ActionServer):
    """Calls `begin(handle, finish)` for each goal, which goes on until `finish` is called.

    A blocking callback would need a multi-threaded executor, and the events executor polls a
    waiting coroutine without pause. Either costs a whole core.
    """

    def __init__(
        self,
        node: Any,
        action_type: Any,
        name: str,
        begin: Callable[[ServerGoalHandle, Finish], None],
        **callbacks: Any,
    ) -> None:
        super().__init__(node, action_type, name, lambda _: action_type.Result(), **callbacks)
        self._begin = begin

    def notify_execute(self, goal_handle: ServerGoalHandle, execute_callback: Any) -> None:
        deliver = super().notify_execute

        def finish(conclude: Conclude, result: Any) -> None:
            # In one callback, because in rclpy 7.1.8 and 7.1.9 concluding sets an empty result,
            # which is sent unless the true one replaces it before the executor's next turn.
            def execute(_: ServerGoalHandle) -> Any:
                conclude()
                return result

            deliver(goal_handle, execute)

        self._begin(goal_handle, finish)
