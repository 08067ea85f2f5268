"""What one round of scripted corrections does for a policy that has seen too few takes.

    python benchmarks/corrections.py --out DIR [--seeds 0 1 2]

For each seed it trains a weak policy, and fine-tunes that three times for equally many steps: with
the corrections, with as many more ordinary takes of the same scenes, and with nothing new. Every
policy is judged on the same unseen scenes. Repeat the command to resume it.
"""

from __future__ import annotations

import argparse
import contextlib
import io
import json
import sys
from pathlib import Path

from tfp_sim.collection import takes_by_seed
from tfp_training.cli import main as tfp

TASK = "tea_steeping"
POLICIES = {
    "weak": "The weak policy",
    "corrections": "With corrections",
    "ordinary": "With more ordinary takes",
    "longer": "With nothing new",
}
FINE_TUNING = ["training.optimiser=soap", "training.state_noise=0.2", "training.action_lag_s=0.03"]
LEAST_SUCCESS, MOST_FAILURES_LEFT = 0.8, 0.5


def run(*arguments: object) -> str:
    print("tfp", *arguments, file=sys.stderr)
    with contextlib.redirect_stdout(io.StringIO()) as output:
        if tfp([str(argument) for argument in arguments]):
            sys.exit("That command failed.")
    return output.getvalue()


def collect(folder: Path, count: int, seed: int, *more: object) -> Path:
    if (lacking := count - len(takes_by_seed(folder, TASK))) > 0:
        said = run("collect", TASK, "--out", folder, "--episodes", lacking, "--seed", seed, *more)
        print(said, end="", file=sys.stderr)
    return folder


def successes(name: str, seed: int, options: argparse.Namespace) -> int:
    """Make one policy and judge it, unless that is done."""
    folder = options.out / f"seed_{seed}"
    policy = folder / name
    result = policy.with_suffix(".json")
    if not result.exists():
        data = [collect(folder / "first_takes", options.takes, 1000 * seed)]
        if name in ("corrections", "ordinary"):
            more = ["--correct", folder / "weak"] if name == "corrections" else []
            data.append(collect(folder / f"{name}_takes", options.added, 1000 * seed + 100, *more))
        recipe = [f"training.seed={seed}", "training.validation_fraction=0"]
        if name == "weak":
            recipe += ["--steps", options.weak_steps]
        else:
            recipe += ["--steps", options.steps, "--init", folder / "weak", *options.recipe]
        run("train", TASK, *(f"--data={d}" for d in data), "--out", policy, "--resume", *recipe)
        scenes = ["--trials", options.trials, "--seed", options.first_scene]
        result.write_text(run("evaluate", policy, "--schedule", "10hz", *scenes, "--json"))
    return int(json.loads(result.read_text())["results"][0]["successes"])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--out", type=Path, required=True, help="for takes, policies and results")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--takes", type=int, default=8, help="that the weak policy is trained on")
    parser.add_argument("--added", type=int, default=15, help="corrections, or ordinary takes")
    parser.add_argument("--steps", type=int, default=800, help="of each fine-tuning")
    parser.add_argument("--recipe", nargs="*", default=FINE_TUNING, help="of each fine-tuning")
    parser.add_argument("--weak-steps", type=int, default=600, help="of the weak policy")
    parser.add_argument("--trials", type=int, default=30, help="for each policy")
    parser.add_argument("--first-scene", type=int, default=0, help="as `tfp evaluate --seed`")
    options = parser.parse_args()
    settings = json.dumps({k: v for k, v in vars(options).items() if k not in ("out", "seeds")})
    options.out.mkdir(parents=True, exist_ok=True)
    if (saved := options.out / "settings.json").exists() and saved.read_text() != settings:
        sys.exit(f"{options.out} holds a run with {saved.read_text()}. Give another --out.")
    saved.write_text(settings)

    trials = options.trials * len(options.seeds)
    totals = {}
    print("| Policy |", *(f"Seed {seed} |" for seed in options.seeds), "All |")
    print("|---" * (len(options.seeds) + 2) + "|")
    for name, label in POLICIES.items():
        counts = [successes(name, seed, options) for seed in options.seeds]
        totals[name] = total = sum(counts)
        cells = [label, *counts, f"{total} of {trials}, {total / trials:.0%}"]
        print("|", " | ".join(map(str, cells)), "|", flush=True)
    left = trials - totals["corrections"]
    mended = left <= MOST_FAILURES_LEFT * (trials - totals["weak"])
    return int(not mended or totals["corrections"] < LEAST_SUCCESS * trials)


if __name__ == "__main__":
    sys.exit(main())
