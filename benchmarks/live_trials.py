"""Steep tea through the live graph, many times, and watch its latency and memory.

    python benchmarks/live_trials.py episodes:=20 inference_delay_s:=0.15

The arguments are those of `tfp run tea_steeping`. Figures come from the rollouts' own bags.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from tfp_core.bags import Bag
from tfp_training.bench.timing import resident_mib

SAMPLE_PERIOD_S = 2.0
PARTS = 4


def node_memory_mib(supervisor: int) -> dict[str, float]:
    memory = {}
    for pid in Path(f"/proc/{supervisor}/task/{supervisor}/children").read_text().split():
        try:
            words = Path(f"/proc/{pid}/cmdline").read_text().split("\0")
            name = next(word for word in words if word.startswith("__node:="))
            memory[name.removeprefix("__node:=")] = resident_mib(pid)
        except (OSError, StopIteration, IndexError):
            continue  # starting or exiting
    return memory


def query_times_ms(path: str) -> list[tuple[float, float]]:
    """Each query's latency on the simulated clock, and its inference on the steady one."""
    with Bag(path) as bag:
        states = map(bag.decode, bag.messages([bag.resolve("memory_state")]))
        return [(1e3 * state.latency_s, 1e3 * state.inference_s) for state in states]


def by_part(values: list, statistic=np.median) -> str:
    return "  ".join(f"{statistic(part):7.2f}" for part in np.array_split(values, PARTS))


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        began_s = time.monotonic()
        samples = []
        command = ["tfp", "run", "tea_steeping", f"output:={folder}", *sys.argv[1:]]
        with subprocess.Popen(command) as run:
            results = Path(folder, "trials_001.json")
            while run.poll() is None:
                if results.exists():  # from the end of the first episode on
                    samples.append(node_memory_mib(run.pid))
                time.sleep(SAMPLE_PERIOD_S)
        minutes = (time.monotonic() - began_s) / 60
        trials = json.loads(results.read_text())["trials"]
        queries = [times for trial in trials for times in query_times_ms(trial["bag"])]
        latencies, inferences = map(list, zip(*queries, strict=True))

    verdicts = [trial["verdict"] for trial in trials]
    times = [t for verdict in verdicts if (t := verdict["quantities_s"]["immersion"]) is not None]
    print(f"\n{sum(v['success'] for v in verdicts)}/{len(trials)} successes in {minutes:.1f} min")
    if times:
        print(f"Immersion: {np.mean(times):.2f} ± {np.std(times):.2f} s")
    print(f"Lowest real-time factor: {min(v['real_time_factor'] for v in verdicts):.3f}")
    print(f"By quarter of the run\n  {'latency, mean ms':<24}{by_part(latencies, np.mean)}")
    print(f"  {'latency, p99 ms':<24}{by_part(latencies, lambda part: np.percentile(part, 99))}")
    print(f"  {'inference, median ms':<24}{by_part(inferences)}")
    for node in samples[0] if len(samples) >= 2 * PARTS else ():
        print(f"  {node + ', MiB':<24}{by_part([s[node] for s in samples if node in s])}")


if __name__ == "__main__":
    main()
