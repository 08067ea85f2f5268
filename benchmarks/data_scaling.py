"""How preparation time and the trainer's memory grow from N to 10 N episodes. Linux only.

    python benchmarks/data_scaling.py --data DIR [--task tea_steeping] [--episodes 50]

The takes under DIR are linked as often as needed; each link is decoded and cached on its own.
Times are CPU seconds, so that other work on the machine does not count. Memory is the peak of
RssAnon, which leaves out mapped files: the cache, and libraries.
"""

from __future__ import annotations

import argparse
import contextlib
import itertools
import json
import logging
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tfp_core.bags import find_bags
from tfp_core.config import load_config
from tfp_training.data.loading import load_dataset, load_episode

MOST_TIME_RATIO, MOST_MEMORY_RATIO = 12.0, 1.5


def link_takes(takes: list[Path], count: int, folder: Path) -> Path:
    for number, take in zip(range(count), itertools.cycle(takes)):
        copy = folder / f"take_{number}"
        copy.mkdir(parents=True)
        for file in take.iterdir():
            (copy / file.name).symlink_to(file.resolve())
    return folder


def loading_s(data: Path, task: str) -> float:
    config, start_s = load_config(task), time.process_time()
    load_dataset(data, config)
    return time.process_time() - start_s


def watch_trainer(data: Path, task: str, steps: int, out: Path) -> dict[str, float]:
    arguments = ["train", task, "--data", str(data), "--out", str(out), "--steps", str(steps)]
    peak_kb = most_files = 0
    with tempfile.TemporaryFile("w+") as log:
        command = [sys.executable, "-m", "tfp_training", *arguments, "--cpu"]
        with subprocess.Popen(command, stdout=log, stderr=log) as trainer:
            about = Path(f"/proc/{trainer.pid}")
            while trainer.poll() is None:
                with contextlib.suppress(OSError):  # it may just have ended
                    if found := re.search(r"RssAnon:\s+(\d+)", (about / "status").read_text()):
                        peak_kb = max(peak_kb, int(found[1]))
                    most_files = max(most_files, len(list((about / "fd").iterdir())))
                time.sleep(0.02)
        if trainer.returncode:
            log.seek(0)
            sys.exit(f"The trainer failed:\n{log.read()[-2000:]}")
    return {"trainer_mib": peak_kb / 1024, "trainer_open_files": most_files}


def measure(takes: list[Path], count: int, task: str, steps: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        os.environ["TFP_CACHE_DIR"] = str(scratch / "warm-up")
        load_episode(takes[0], load_config(task))  # imports are not preparation
        os.environ["TFP_CACHE_DIR"] = str(scratch / "cache")
        data = link_takes(takes, count, scratch / "takes")
        return {
            "episodes": count,
            "prepare_cpu_s": loading_s(data, task),
            "cached_cpu_s": loading_s(data, task),
            "cache_mib": sum(f.stat().st_size for f in scratch.glob("cache/*/*")) / 2**20,
            **watch_trainer(data, task, steps, scratch / "run"),
        }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--data", type=Path, required=True, help="a folder from `tfp collect`")
    parser.add_argument("--task", default="tea_steeping")
    parser.add_argument("--episodes", type=int, default=50, help="N")
    parser.add_argument("--steps", type=int, default=30, help="training steps at each size")
    options = parser.parse_args()
    logging.disable(logging.WARNING)  # every link is reported as a copy
    takes = find_bags(options.data)[: options.episodes]
    small, large = (
        measure(takes, factor * options.episodes, options.task, options.steps) for factor in (1, 10)
    )
    ratios = {
        "time_ratio": large["prepare_cpu_s"] / small["prepare_cpu_s"],
        "memory_ratio": large["trainer_mib"] / small["trainer_mib"],
        "cached_speed_up": large["prepare_cpu_s"] / large["cached_cpu_s"],
    }
    print(json.dumps({"small": small, "large": large, **ratios}, indent=2))
    return int(ratios["time_ratio"] > MOST_TIME_RATIO or ratios["memory_ratio"] > MOST_MEMORY_RATIO)


if __name__ == "__main__":
    sys.exit(main())
