"""Train a policy on bags of demonstrations."""

import logging
import os
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from tfp_core.allocator import reuse_large_buffers
from tfp_core.bags import find_bags
from tfp_core.checkpoint import load_checkpoint, read_info
from tfp_core.config import load_config
from tfp_core.errors import TfpError, printable
from tfp_training.data.episode import Episode
from tfp_training.data.loading import load_dataset
from tfp_training.data.weights import by_fingerprint, describe_takes, parse_weights
from tfp_training.progress import progress
from tfp_training.training.validation import BEST_FOLDER


def _fingerprints(episodes: Sequence[Episode], bags: Sequence[Path]) -> set[str]:
    wanted = {bag.resolve() for bag in bags}
    found = {episode.fingerprint for episode in episodes if episode.path.resolve() in wanted}
    if wanted and not found:
        raise TfpError("None of the takes that --hold-out names is usable. Name others.")
    return found


def command(
    task: Annotated[str, typer.Argument(help="A shipped task's name, or a config file.")],
    data: Annotated[list[Path], typer.Option(help="A bag, or a folder of bags. Repeatable.")],
    out: Annotated[Path, typer.Option(help="A new folder for the checkpoint.")],
    overrides: Annotated[
        list[str] | None, typer.Argument(help="Config changes, like model.memory.kind=none.")
    ] = None,
    steps: Annotated[int | None, typer.Option(help="Short for training.steps=N.")] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Continue the run in --out.")] = False,
    init: Annotated[str | None, typer.Option(help="Fine-tune from this checkpoint.")] = None,
    include: Annotated[
        list[str] | None,
        typer.Option(
            help="Also use these takes: failed, incomplete, rollouts, other_tasks, or redo (as "
            "`tfp inspect` judges). Repeatable."
        ),
    ] = None,
    cpu: Annotated[bool, typer.Option("--cpu", help="Leave the GPUs alone.")] = False,
    hold_out: Annotated[
        list[Path] | None,
        typer.Option(
            help="A bag, or a folder of bags, to validate on and never train on. Repeatable."
        ),
    ] = None,
    weight: Annotated[
        list[str] | None,
        typer.Option(help="PATH=N: draw the takes under PATH N times as often. Repeatable."),
    ] = None,
) -> None:
    """Train a policy on bags of demonstrations.

    For several GPUs or hosts: torchrun --nproc-per-node N -m tfp_training train ...
    """
    changes = [*(overrides or []), *([] if steps is None else [f"training.steps={steps}"])]
    config = load_config(task, changes)
    parent = None if init is None else load_checkpoint(init)

    # These import torch, which is slow.
    from tfp_training.training.processes import decode_own_share, make_accelerator
    from tfp_training.training.run import check_output, train

    check_output(out, resume)
    reuse_large_buffers()
    main = os.environ.get("RANK", "0") == "0"

    def say(text: str) -> None:
        if main:
            print(printable(text), file=sys.stderr)

    if not main:
        logging.disable(logging.WARNING)  # one list of skipped takes is enough
    named = find_bags(hold_out) if hold_out else []
    bags = find_bags([*data, *named])
    weights_by_bag = parse_weights(weight or (), bags)
    decode_own_share(bags, config, include or (), make_accelerator(config, cpu))
    with progress("Reading take", len(bags), show=main) as update:
        dataset = load_dataset(
            bags, config, include or (), lambda done, _: update(done, ""), vet=True
        )
    held_out = _fingerprints(dataset.episodes, named)
    weights = by_fingerprint(dataset.episodes, weights_by_bag)
    say(f"Training {config.name} on {describe_takes(dataset.episodes, weights)}.")

    latest: dict[str, float] = {}

    def losses() -> str:
        return ", ".join(f"{k[5:]} loss {v:.4f}" for k, v in latest.items() if k[:5] == "loss/")

    with progress("Step", config.training.steps, show=main) as update:

        def report(step: int, figures: dict[str, float]) -> None:
            latest.update(figures)
            update(step, losses())

        try:
            info = train(
                config,
                dataset.episodes,
                out,
                resume=resume,
                parent=parent,
                cpu=cpu,
                command=shlex.join(["tfp", *sys.argv[1:]]),
                report=report,
                hold_out=held_out,
                weights=weights,
                say=say,
            )
        except KeyboardInterrupt:
            say("Interrupted. Repeat the command with --resume to continue from the last save.")
            raise typer.Exit(130) from None
    say(f"Saved {out} ({losses() or 'already finished'}; {len(info.held_out)} takes held out).")
    if main and (folder := out / BEST_FOLDER).is_dir():
        best = read_info(folder)
        if best.step != info.step:
            say(f"{folder} has step {best.step}, with validation loss {best.validation_loss:.4f}.")
