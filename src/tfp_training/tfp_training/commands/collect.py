"""Write scripted demonstrations or corrections from the simulator as bags."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from tfp_core.config import TaskConfig, load_config
from tfp_core.config.goals import Goal, check_goal, draw_goal, parse_goal
from tfp_core.errors import TfpError
from tfp_sim.collection import (
    FIRST_EVALUATION_SEED,
    check_task,
    record_take,
    scene_for,
    unused_seeds,
)
from tfp_sim.rendering import parse_image_size
from tfp_sim.script import CAREFUL, SLOPPY
from tfp_training.options import GoalTexts
from tfp_training.progress import progress

_TRIES_PER_CORRECTION = 10

_log = logging.getLogger(__name__)


def _warn_of_seed(seed: int) -> None:
    if seed >= FIRST_EVALUATION_SEED:
        _log.warning(
            "`tfp evaluate` takes its unseen scenes from seed %d up. Do not train on these.",
            FIRST_EVALUATION_SEED,
        )


def _correct(
    config: TaskConfig,
    checkpoint: str,
    out: Path,
    episodes: int,
    seed: int,
    size: tuple[int, int],
    goal: Goal,
) -> None:
    # Plain collection runs no policy, and need not wait for these.
    from tfp_core.checkpoint import load_checkpoint
    from tfp_core.runner import Runner
    from tfp_training.correcting import ScriptedOperator
    from tfp_training.evaluation import open_scene, record_correction

    loaded = load_checkpoint(checkpoint)
    trained = loaded.info.config
    # The task sets the scene, and the policy must be able to see it and to command all of it.
    played = config.model_copy(update={"cameras": trained.cameras, "robot": trained.robot})
    check_task(config)
    ranges = loaded.info.shared_goals(config, goal)
    kept: list[bool] = []  # whether each ended well
    alone: list[bool] = []
    with open_scene(played, size) as scene, progress("Correction", episodes) as update:
        ScriptedOperator(scene)  # refuses a scene without a corrector, before the policy loads
        runner = Runner(loaded)
        for scene_seed in unused_seeds(out, config.name, seed, _TRIES_PER_CORRECTION * episodes):
            drawn = draw_goal(ranges, scene_seed, goal)
            path, outcome = record_correction(
                scene, runner, config, out, scene_seed, str(loaded.path), drawn
            )
            (alone if path is None else kept).append(outcome.success)
            update(len(kept), f"{len(alone)} attempts needed none")
            if path is not None and not outcome.success:
                _log.warning("%s is marked as failed: %s.", path, outcome.reason)
            if len(kept) == episodes:
                break
    _warn_of_seed(scene_seed)
    print(
        f"Corrections added to {out}: {len(kept)} ({sum(kept)} successful), seeds {seed} to "
        f"{scene_seed}. Attempts with no take-over, which are not kept: {len(alone)} "
        f"({sum(alone)} successful)."
    )
    if len(kept) < episodes:
        _log.warning("The policy seldom strays. Go on with --seed %d.", scene_seed + 1)


def command(
    task: Annotated[str, typer.Argument(help="A shipped task's name, or a config file.")],
    out: Annotated[Path, typer.Option(help="Folder to add the takes to.")],
    episodes: Annotated[int, typer.Option(min=1, help="How many takes to add.")] = 50,
    seed: Annotated[
        int,
        typer.Option(
            min=0, max=2**62, help="First scene seed. Seeds already in --out are skipped."
        ),
    ] = 0,
    sloppy: Annotated[
        bool, typer.Option("--sloppy", help="Hesitate, tremble and mistime, on an arm that lags.")
    ] = False,
    image_size: Annotated[str, typer.Option(help="Width and height of the frames.")] = "160x120",
    correct: Annotated[
        str | None,
        typer.Option(help="Run this checkpoint, and keep the attempts that a script takes over."),
    ] = None,
    goals: GoalTexts = None,
) -> None:
    """Write scripted demonstrations from the simulator as bags, faster than real time."""
    config = load_config(task)
    goal = parse_goal(*goals or ())
    check_goal(goal, config.goals, f"the task '{config.name}'")
    out = out.expanduser()
    if out.exists() and not out.is_dir():
        raise TfpError(f"{out}: is a file. Give --out a folder.")
    if correct is not None:
        if sloppy:
            raise TfpError("--sloppy is for demonstrations. Leave it out with --correct.")
        _correct(config, correct, out, episodes, seed, parse_image_size(image_size), goal)
        return
    with (
        scene_for(config, parse_image_size(image_size)) as scene,
        progress("Take", episodes) as update,
    ):
        seeds = unused_seeds(out, config.name, seed, episodes)
        if skipped := seeds[-1] + 1 - seed - episodes:
            _log.warning("Skipping %d seeds that already have a take in %s.", skipped, out)
        _warn_of_seed(seeds[-1])
        successes = 0
        for done, scene_seed in enumerate(seeds, start=1):
            path, outcome = record_take(
                scene, config, out, scene_seed, SLOPPY if sloppy else CAREFUL, goal
            )
            successes += outcome.success
            update(done, "")
            if not outcome.success:
                _log.warning("%s is marked as failed: %s.", path, outcome.reason or "unfinished")
    print(
        f"Takes added to {out}: {episodes} ({successes} successful), "
        f"seeds {seeds[0]} to {seeds[-1]}."
    )
