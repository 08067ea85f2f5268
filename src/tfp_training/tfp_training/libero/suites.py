"""The tasks of whichever `libero` package is installed: LIBERO itself, or LIBERO-plus."""

from __future__ import annotations

import importlib
import io
import json
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from tfp_core.errors import TfpError, suggest

STEP_LIMITS = {"libero_spatial": 280, "libero_object": 280, "libero_goal": 300, "libero_10": 520}


def _libero(module: str) -> ModuleType:
    # At its first import ever, LIBERO asks whether to keep its data sets in a folder of our choice.
    keyboard, sys.stdin = sys.stdin, io.StringIO("n\n")
    try:
        return importlib.import_module(f"libero.libero.{module}")
    except ImportError as error:
        raise TfpError(
            f"Cannot import LIBERO ({error}). It needs an older MuJoCo, so give it an environment "
            "of its own, from the checkout: pip install . hf-libero"
        ) from error
    finally:
        sys.stdin = keyboard


@dataclass(frozen=True)
class Task:
    """One scene and goal."""

    suite: str
    index: int
    name: str
    instruction: str
    category: str  # LIBERO-plus's kind of perturbation, and "" in LIBERO
    benchmark: Any

    def initial_states(self) -> Any:
        return self.benchmark.get_task_init_states(self.index)

    def open(self, resolution: int) -> Any:
        """The simulator, which the caller closes."""
        return _libero("envs").OffScreenRenderEnv(
            bddl_file_name=str(self.benchmark.get_task_bddl_file_path(self.index)),
            camera_heights=resolution,
            camera_widths=resolution,
            ignore_done=True,  # the step limit is ours, not robosuite's
        )


def _suite_tasks(suite: str) -> list[Task]:
    module = _libero("benchmark")
    benchmark = module.get_benchmark_dict()[suite]()
    listing = Path(str(module.__file__)).with_name("task_classification.json")
    entries = json.loads(listing.read_bytes()).get(suite, []) if listing.is_file() else []
    categories = {entry["name"]: entry["category"] for entry in entries}
    tasks = map(benchmark.get_task, range(benchmark.n_tasks))
    return [
        Task(suite, index, task.name, task.language, categories.get(task.name, ""), benchmark)
        for index, task in enumerate(tasks)
    ]


def select_tasks(
    suites: Sequence[str] = (), indices: Sequence[int] = (), categories: Sequence[str] = ()
) -> list[Task]:
    """The tasks of `suites` with these indices and categories. Empty stands for all."""
    for suite in suites:
        if suite not in STEP_LIMITS:
            raise TfpError(f"There is no suite '{suite}'. {suggest(suite, STEP_LIMITS)}")
    tasks = []
    for suite in dict.fromkeys(suites or STEP_LIMITS):
        own = _suite_tasks(suite)
        if wrong := [index for index in indices if not 0 <= index < len(own)]:
            raise TfpError(f"{suite} has no task {wrong[0]}. Give 0 to {len(own) - 1}.")
        tasks += [own[index] for index in dict.fromkeys(indices)] if indices else own
    known = {task.category for task in tasks} - {""}
    for category in categories:
        if category not in known:
            hint = suggest(category, known) if known else "Only LIBERO-plus has categories."
            raise TfpError(f"These tasks have no category '{category}'. {hint}")
    return [task for task in tasks if not categories or task.category in categories]
