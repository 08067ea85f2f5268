"""A scripted operator, who watches a policy in a scene and takes the arm when it strays."""

from __future__ import annotations

from abc import ABC, abstractmethod

from tfp_sim.script import Script


class Corrector(ABC):
    """Goes by the scene's state alone, never by the policy's plan. One serves one episode."""

    @abstractmethod
    def strayed(self) -> str:
        """Why to take over now, or nothing. Asked at every control step that is the policy's."""

    @abstractmethod
    def correct(self, script: Script) -> None:
        """Add the moves that mend it. `script` starts where the arm is coming to rest.

        The policy gets the arm back when the script ends, unless the scene is done by then.
        """
