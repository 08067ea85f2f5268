"""The policy node's parameters."""

from __future__ import annotations

from pydantic import Field

from tfp_ros.inference import InferenceSettings, TimeLimit


class PolicyParameters(InferenceSettings):
    """Read when the node is configured, and settable only before that."""

    checkpoint: str = Field("tea_steeping", description="A folder, or a shipped checkpoint's name.")
    task: str = Field("", description="A task whose topics replace those in the checkpoint.")
    seed: int = Field(0, ge=0, description="Seeds the solver's noise.")
    startup_limit_s: TimeLimit = Field(
        5.0, description="How long an episode waits for its first observation."
    )
    action_name: str = Field("run_episode", description="The name of the RunEpisode action.")
    activate_on_start: bool = Field(True, description="Configure and activate without a manager.")
