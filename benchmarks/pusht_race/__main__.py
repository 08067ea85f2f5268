"""PushT's score against minutes of one core, for our recipe and for LeRobot's policies. Linux only.

    python benchmarks/pusht_race --takes BAGS --dataset EXPORT --lerobot PYTHON [ENTRANT ...]

EXPORT is what `tfp export BAGS --lossless` wrote, and PYTHON has LeRobot. Minutes are the CPU time
of the whole training command, on one thread. Finished runs and scores are kept, so the race can be
continued, and different entrants can run side by side.
"""

import argparse
import json
import os
import re
import resource
import shutil
import statistics
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from pathlib import Path
from typing import Any

from entrants import ENTRANTS, Ours, Theirs
from lerobot_runner import lerobot_runner
from plot import plot_race

from tfp_core.checkpoint import load_checkpoint
from tfp_core.confidence import mean_interval
from tfp_core.runner import Runner
from tfp_training.environments import open_environment, run_episodes

# The minutes that a checkpoint cost, its steps, and the means to run it.
Trained = tuple[float, int, AbstractContextManager[Any]]

# Pilots can overstate a step's cost. A run that took less of its time than this is resumed.
_LEAST_SHARE = 0.9

ONE_THREAD = {**os.environ, "OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
# This workspace's packages must not replace those of LeRobot's environment.
THEIRS = {k: v for k, v in ONE_THREAD.items() if k not in ("PYTHONPATH", "LD_LIBRARY_PATH")}


def cpu_minutes(command: Sequence[object], folder: Path, environ: dict[str, str]) -> float:
    """What the command that fills `folder` costs. It runs unless it has finished before."""
    words = list(map(str, command))
    receipt, log = (folder.with_name(f"{folder.name}.{suffix}") for suffix in ("json", "log"))
    if receipt.exists() and (before := json.loads(receipt.read_text()))["command"] == words:
        return before["minutes"]
    receipt.unlink(missing_ok=True)
    shutil.rmtree(folder, ignore_errors=True)
    print(f"Training {folder}...", flush=True)
    began_s = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    with log.open("w") as file:
        if subprocess.run(words, env=environ, stdout=file, stderr=file, check=False).returncode:
            sys.exit(f"Training failed. See {log}.")
    minutes = (sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - began_s) / 60
    receipt.write_text(json.dumps({"command": words, "minutes": minutes}))
    return minutes


def train_ours(name: str, entrant: Ours, options: argparse.Namespace) -> Iterator[Trained]:
    for steps in entrant.steps:
        folder = options.runs / f"{name}_{steps}"
        command = [sys.executable, "-m", "tfp_training", "train", entrant.task, "--cpu"]
        command += ["--data", options.takes, "--out", folder, "--steps", steps]
        cache = options.runs / f"{name}_cache"  # empty, so that each run pays for reading the bags
        shutil.rmtree(cache, ignore_errors=True)
        minutes = cpu_minutes(command, folder, {**ONE_THREAD, "TFP_CACHE_DIR": str(cache)})
        yield minutes, steps, nullcontext(Runner(load_checkpoint(folder)))


def train_theirs(name: str, entrant: Theirs, options: argparse.Namespace) -> Iterator[Trained]:
    trainer = [options.lerobot, "-m", "lerobot.scripts.lerobot_train"]

    def run(folder: Path, steps: int, *flags: str) -> float:
        command = [*trainer, *entrant.flags, *flags]
        command += ["--dataset.repo_id=local/pusht", f"--dataset.root={options.dataset}"]
        command += ["--policy.device=cpu", "--policy.push_to_hub=false", "--num_workers=0"]
        return cpu_minutes([*command, f"--steps={steps}", f"--output_dir={folder}"], folder, THEIRS)

    def checkpoint(steps: int) -> Path:
        return options.runs / name / "checkpoints" / f"{steps:06d}" / "pretrained_model"

    # The learning rate's schedule needs the number of steps beforehand. The first pilot only fills
    # LeRobot's caches.
    few = entrant.pilot_steps
    _, short, long = (
        run(options.runs / f"{name}_pilot_{steps}", steps, "--save_checkpoint=false")
        for steps in (1, few, 4 * few)
    )
    step_minutes = (long - short) / (3 * few)
    quarter = max(1, round(options.minutes / step_minutes / 4))
    steps = 4 * quarter
    minutes = run(options.runs / name, steps, f"--save_freq={quarter}")
    points = [(minutes / 4, quarter)] if entrant.scored_early else []

    if minutes < _LEAST_SHARE * options.minutes:
        resume = [*trainer, "--resume=true", f"--config_path={checkpoint(steps)}/train_config.json"]
        steps = round(steps * options.minutes / minutes)
        minutes += cpu_minutes([*resume, f"--steps={steps}"], options.runs / f"{name}_rest", THEIRS)
    for cost, step in [*points, (minutes, steps)]:
        yield cost, step, lerobot_runner(options.lerobot, checkpoint(step), THEIRS)


def score(runner: Any, trials: int) -> dict[str, Any]:
    settings = runner.config.environment
    with closing(open_environment(settings, runner.config)) as environment:
        rollouts = list(run_episodes(environment, settings, runner, trials))
    scores = [rollout.score for rollout in rollouts]
    return {
        "score": statistics.fmean(scores),
        "interval_95": mean_interval(scores),
        "successes": sum(bool(rollout.success) for rollout in rollouts),
        "scores": [round(each, 4) for each in scores],
    }


def race(name: str, options: argparse.Namespace) -> None:
    entrant, path = ENTRANTS[name], options.out / f"{name}.json"
    processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    earlier = json.loads(path.read_text())["points"] if path.exists() else []
    record = {"label": entrant.label, "processor": (processor or ["unknown"])[0], "points": []}
    train = train_ours if isinstance(entrant, Ours) else train_theirs
    for minutes, steps, opening in train(name, entrant, options):
        point = next((each for each in earlier if each["minutes"] == minutes), None)
        if point is None:
            with opening as runner:
                scored = score(runner, options.trials or entrant.trials)
            point = {"minutes": minutes, "steps": steps, **scored}
        record["points"].append(point)
        path.write_text(json.dumps(record) + "\n")
        print(f"{entrant.label}: {point['score']:.3f} after {minutes:.1f} minutes", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser("pusht_race", description=__doc__.partition("\n")[0])
    parser.add_argument("entrants", nargs="*", help=f"of {', '.join(ENTRANTS)}; default: all")
    parser.add_argument("--takes", type=Path, required=True, help="PushT as bags")
    parser.add_argument("--dataset", type=Path, help="the same takes as a LeRobot data set")
    parser.add_argument("--lerobot", type=Path, help="a Python that has LeRobot")
    parser.add_argument("--minutes", type=float, default=60, help="for each of LeRobot's")
    parser.add_argument("--trials", type=int, help="scenes, in place of each entrant's own number")
    parser.add_argument("--runs", type=Path, default=Path("runs/pusht_race"))
    parser.add_argument("--out", type=Path, default=Path("results/pusht_race"))
    options = parser.parse_args()
    names = options.entrants or list(ENTRANTS)
    for name in names:
        if name not in ENTRANTS:
            parser.error(f"there is no entrant '{name}'; choose from {', '.join(ENTRANTS)}")
        if isinstance(ENTRANTS[name], Theirs) and not (options.dataset and options.lerobot):
            parser.error(f"'{name}' needs --dataset and --lerobot")
    if options.trials is not None and options.trials < 2:
        parser.error("--trials must be 2 or more, for an interval")
    for folder in (options.runs, options.out):
        folder.mkdir(parents=True, exist_ok=True)
    for name in names:
        race(name, options)
    paths = [path for name in ENTRANTS if (path := options.out / f"{name}.json").exists()]
    plot_race([json.loads(path.read_text()) for path in paths], options.out / "race.png")


if __name__ == "__main__":
    main()
