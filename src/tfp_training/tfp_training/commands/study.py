"""Run a grid of tasks, methods and seeds, and write its tables and figures."""

import logging
import re
import sys
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.markdown import Markdown

from tfp_core.allocator import reuse_large_buffers
from tfp_core.errors import TfpError
from tfp_core.paths import expand_home
from tfp_training.locking import locked
from tfp_training.study.design import Run, Study, load_study, plan_runs
from tfp_training.study.records import TRIALS_FOLDER, pending, read_records
from tfp_training.study.report import TABLES_FILE, write_report
from tfp_training.study.summary import Summary
from tfp_training.study.tables import overview

_log = logging.getLogger(__name__)


def _share(runs: list[Run], shard: str) -> list[Run]:
    match = re.fullmatch(r"(\d{1,6})/(\d{1,6})", shard.strip())
    if match is None or not 1 <= int(match[1]) <= int(match[2]):
        raise TfpError(
            f"'{shard}' is not a shard. Give 1/3, 2/3 and 3/3 to split a study in three."
        )
    return runs[int(match[1]) - 1 :: int(match[2])]


def _work_through(study: Study, runs: list[Run], out: Path, work: Path, cpu: bool) -> None:
    from tfp_training.study.execution import Worker  # torch is slow to import

    reuse_large_buffers()
    worker = Worker(study, out, work, cpu)
    try:
        for run in runs:
            for record in worker.complete(run):
                won = sum(trial.success for trial in record.trials)
                name = f"{run.name} {record.intervention}".strip()
                print(f"{name}: {won}/{len(record.trials)}", file=sys.stderr, flush=True)
    except KeyboardInterrupt:
        print("Interrupted. Repeat the command to continue.", file=sys.stderr)
        raise typer.Exit(130) from None


def command(
    study: Annotated[str, typer.Argument(help="A shipped study's name, or a study file.")],
    out: Annotated[
        Path | None, typer.Option(help="Folder for results. Default: outputs/studies/NAME.")
    ] = None,
    work: Annotated[Path, typer.Option(help="Folder for demonstrations and checkpoints.")] = Path(
        "runs/studies"
    ),
    task: Annotated[list[str] | None, typer.Option(help="Only this task. Repeatable.")] = None,
    method: Annotated[list[str] | None, typer.Option(help="Only this method. Repeatable.")] = None,
    seed: Annotated[
        list[int] | None, typer.Option(min=0, help="This training seed instead. Repeatable.")
    ] = None,
    shard: Annotated[str, typer.Option(help="Do share I of N of the runs, as I/N.")] = "1/1",
    show: Annotated[bool, typer.Option("--list", help="Only list the runs.")] = False,
    report: Annotated[
        bool, typer.Option("--report", help="Only write tables and figures from the results.")
    ] = False,
    cpu: Annotated[bool, typer.Option("--cpu", help="Leave the GPUs alone.")] = False,
) -> None:
    """Run a grid of tasks, methods and seeds, and write its tables and figures.

    Repeat the command to continue after an interruption. Start it several times to use several
    cores: each process takes the next run that is free.
    """
    design = load_study(study)
    out, work = expand_home(out or Path("outputs/studies", design.name)), expand_home(work)
    for option, folder in (("--out", out), ("--work", work)):
        if folder.exists() and not folder.is_dir():
            raise TfpError(f"{folder}: is a file. Give {option} a folder.")
    runs = _share(plan_runs(design, task or (), method or (), seed or ()), shard)
    read_records(design, out)  # results of another experiment must not pass for finished runs
    if show:
        for run in runs:
            print(f"{'to do' if pending(out, run) else 'done':<6} {run.name}")
        return
    if not report and any(pending(out, run) for run in runs):
        out.mkdir(parents=True, exist_ok=True)
        _work_through(design, runs, out, work, cpu)
    elif not (out / TRIALS_FOLDER).is_dir():
        raise TfpError(f"{out}: holds no results of study '{design.name}'. Run it, or give --out.")
    with locked(out, wait=True):  # or a slower process could write older tables over these
        records = read_records(design, out)
        summary = Summary(records)
        write_report(design, summary, out)
    for name in design.tasks:
        if len({record.data for record in records if record.task == name}) > 1:
            _log.warning("The runs of %s did not all train on identical demonstrations.", name)
    Console().print(Markdown(overview(design, summary)))
    left = sum(bool(pending(out, run)) for run in runs)
    print(f"{len(runs) - left} of {len(runs)} runs are done. All tables: {out / TABLES_FILE}")
