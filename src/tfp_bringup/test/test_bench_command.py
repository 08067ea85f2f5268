import json
import subprocess

from sample_takes import write_take
from tiny_policies import random_checkpoint


def test_bench_reports_every_figure(tmp_path):
    """How fast things are is for people to read, not for a test to judge."""
    checkpoint = random_checkpoint(tmp_path / "policy")
    take = write_take(tmp_path / "take")
    command = ["tfp", "bench", checkpoint.path, "--data", take, "--json"]
    figures = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)[
        "figures"
    ]
    for ratio in (
        "query_speedup",
        "graph_overhead",
        "training_peak_fraction",
        "cached_load_speedup",
        "batches_per_s",
        "batches_per_step",
    ):
        assert figures[ratio] > 0
    assert figures["query_speedup"] == figures["query_eager_ms"] / figures["query_ms"]
    assert figures["synchronisations_per_step"] == 0
    assert figures["query_max_difference"] < 1e-4
