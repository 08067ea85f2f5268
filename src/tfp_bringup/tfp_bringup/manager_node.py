"""The episode manager: resets or homes, records, sends the goal and takes the verdict."""

from __future__ import annotations

from contextlib import closing
from pathlib import Path
from typing import Annotated

from pydantic import Field, FiniteFloat, TypeAdapter, ValidationError
from rclpy.action import ActionClient
from rclpy.node import Node

from tfp_bringup.caller import Interrupted, Refused, say
from tfp_bringup.trials.controls import Controls
from tfp_bringup.trials.referees import OperatorReferee, Referee, SimulatorReferee, require_terminal
from tfp_bringup.trials.results import Results, Trial, checkpoint_for
from tfp_core.config import Section
from tfp_core.config.goals import Goal, draw_goal, format_goal, parse_goal
from tfp_core.config.ranges import Within
from tfp_core.errors import TfpError
from tfp_msgs.action import RunEpisode
from tfp_msgs.msg import EpisodeEvent
from tfp_ros import qos
from tfp_ros.convert import to_key_values
from tfp_ros.keys import Keys
from tfp_ros.parameters import declare_parameters
from tfp_ros.process import Spinner, run_node
from tfp_ros.spec import MAX_SCENE_SEED
from tfp_ros.status import TELEOP_STATUS
from tfp_training.animation import animate

_RANGES = TypeAdapter(dict[str, tuple[FiniteFloat, FiniteFloat]])
_TAKING_OVER = {
    "keyboard": "any jog key (w s a d r f)",
    "gamepad": "LB",
    "leader": "the leader's clutch",
    "topic": "the leader's clutch",
}


class ManagerParameters(Section):
    simulated: bool = Field(True, description="The simulator sets up and judges, not the operator.")
    episodes: int = Field(1, ge=0, description="Trials per checkpoint. 0: only offer the stop key.")
    autostart: bool = Field(True, description="In simulation, start without waiting for a key.")
    seed: int = Field(1_000_000, ge=0, le=MAX_SCENE_SEED, description="The first simulated scene.")
    checkpoints: tuple[str, ...] = Field(("policy",), description="A label for each action.")
    actions: tuple[str, ...] = Field(("run_episode",), description="The policies to take turns.")
    instruction: str = Field("", description="Sent with each goal. Empty: the checkpoint's own.")
    goal: str = Field("", description="Values of the task's goals, such as hold_s=7.5.")
    goal_ranges: str = Field("", description="As JSON, the ranges to draw the other goals from.")
    output: str = Field("outputs", description="Folder for the results and the animation.")
    record: bool = Field(True, description="Have the recorder keep each trial.")
    teleop: str = Field("none", description="The device for take-overs, to which keys then go.")
    page: bool = Field(False, description="The console has a page, which outlasts the trials.")
    timeout_s: Annotated[float, Within(0.1, 900, "seconds")] = Field(
        120.0, description="How long to wait for a node or its answer."
    )


class ManagerNode(Node):
    def __init__(self) -> None:
        super().__init__("episode_manager")
        self.settings = settings = declare_parameters(self, ManagerParameters)
        if len(settings.checkpoints) != len(settings.actions):
            raise TfpError("The parameters checkpoints and actions must be equally long.")
        self._given = parse_goal(settings.goal)
        try:
            self._ranges = _RANGES.validate_json(settings.goal_ranges or "{}")
        except ValidationError as error:
            example = '{"hold_s": [2, 30]}'
            raise TfpError(f"The parameter goal_ranges must look like {example}.") from error
        self.results = Results(Path(settings.output))
        if settings.episodes:
            self.results.check_folder()
        self._events = self.create_publisher(EpisodeEvent, "episode_events", qos.RELIABLE)
        self._policies = [ActionClient(self, RunEpisode, name) for name in settings.actions]

    @property
    def _attended(self) -> bool:
        return self.settings.page and not self.settings.autostart

    def _show_scores(self, controls: Controls) -> None:
        settings = self.settings
        controls.show(
            done=len(self.results.trials),
            total=settings.episodes * len(settings.checkpoints),
            scores=self.results.scores(settings.checkpoints),
        )

    def _trial(
        self, controls: Controls, referee: Referee, policy: int, values: Goal
    ) -> Trial | None:
        settings = self.settings
        if settings.record:
            controls.call("recorder/start")
        goal = RunEpisode.Goal(instruction=settings.instruction, options=to_key_values(values))
        if device := _TAKING_OVER.get(settings.teleop):
            say(f"To correct the policy, take over with {device}, or with g.")
            controls.jogging = True
        can_end = not settings.simulated or self._attended
        controls.show(phase="running", choices={"enter": "End the trial"} if can_end else {})
        try:
            result = controls.run_episode(self._policies[policy], goal, referee.finished)
        except Refused:
            if settings.record:
                controls.call("recorder/discard")
            raise
        finally:
            controls.jogging = False
            controls.show(phase="preparing", choices={})
        verdict = referee.judge(result)
        if verdict is None:
            if settings.record:
                controls.call("recorder/discard")
            return None
        event = EpisodeEvent(
            episode_id=result.episode_id,
            kind=EpisodeEvent.VERDICT,
            source=self.get_name(),
            detail="success" if verdict.success else "failure",
        )
        if controls.status is not None:  # the graph's time, without the cost of following /clock
            event.header.stamp = controls.status.header.stamp
        self._events.publish(event)
        bag = None
        if settings.record:
            try:
                saved = controls.call(
                    "recorder/save" if verdict.success else "recorder/save_failure"
                )
                bag = saved.message.splitlines()[0]
            except Refused as refusal:  # the verdict stands without its recording
                controls.tell(str(refusal), "bad")
        verdict = verdict.with_takeovers(controls.takeovers.get(result.episode_id, 0))
        checkpoint = settings.checkpoints[policy]
        return Trial(checkpoint, result.episode_id, result.reason, verdict, bag, dict(values))

    def run_trials(self, controls: Controls) -> None:
        settings = self.settings
        policies = len(self._policies)
        referee: Referee = (
            SimulatorReferee(controls, settings.seed, settings.autostart, self._attended)
            if settings.simulated
            else OperatorReferee(controls)
        )
        self._show_scores(controls)
        controls.show(title="Loading the policy", prompt="A large model takes minutes.")
        for client in self._policies:
            controls.wait(client.server_is_ready)  # a large model takes minutes to load
        if settings.teleop != "none":
            controls.wait(
                lambda: self.count_publishers(self.resolve_topic_name(TELEOP_STATUS)),
                "teleoperation",
            )
        total = settings.episodes * policies
        while (done := len(self.results.trials)) < total:
            policy, round_ = checkpoint_for(done, policies)
            title = f"Trial {done + 1} of {total}"
            if policies > 1:
                title += f", {settings.checkpoints[policy]}"
            goal = draw_goal(self._ranges, settings.seed + round_, self._given)
            controls.show(title=title, prompt="Getting the arm and the scene ready.", goal=goal)
            if goal:
                say(f"{title} asks for {format_goal(goal)}.")
            referee.prepare(round_, title, goal)
            try:
                trial = self._trial(controls, referee, policy, goal)
            except Refused as refusal:
                if settings.simulated:
                    raise
                controls.tell(str(refusal), "bad")  # the operator can mend a camera and go on
                continue
            if trial is not None:
                try:
                    self.results.add(trial)
                except OSError as error:  # the verdict is kept, and written with the next
                    text = f"Cannot write the results to {settings.output}: {error.strerror}."
                    controls.tell(text, "bad")
                self._show_scores(controls)
                if total > 1 or settings.page:
                    level = "good" if trial.verdict.success else "warning"
                    controls.tell(f"{title}. {trial.verdict}", level)
        if settings.page:
            controls.ask(
                "The trials are done. The page stays open until you press Enter.",
                {"enter": "Quit"},
                f"The results are in {self.results.path}. Review the trials before you quit.",
                "finished",
            )

    def report(self, with_animation: bool) -> None:
        trials = self.results.trials
        if not trials:
            return
        if (bag := trials[-1].bag) is not None:
            say(f"Bag: {bag}")
            if with_animation:
                say(f"Animation: {animate(Path(bag), Path(f'{bag}.gif'))}")
        say(f"Results: {self.results.path}")
        say("\n".join(self.results.summary()) if len(trials) > 1 else str(trials[0].verdict))


def _manage(node: ManagerNode, spinner: Spinner) -> int:
    settings = node.settings
    completed = False
    try:
        with closing(Keys()) as keys:
            controls = Controls(node, spinner, settings.timeout_s, keys)
            if settings.episodes == 0:
                if not settings.simulated:
                    require_terminal(controls)
                controls.wait(lambda: False)
            node.run_trials(controls)
            completed = True
    except Interrupted:
        return 0
    finally:
        node.report(with_animation=completed and settings.simulated)
    # On a real arm a failed trial is a result. In simulation it is a failed check.
    failed = not all(t.verdict.success or t.verdict.completed for t in node.results.trials)
    return int(settings.simulated and failed)


def main() -> int:
    return run_node(ManagerNode, _manage)
