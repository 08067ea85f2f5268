"""Settings for every test: off the network, apart from other test runs, and repeatable."""

import os
import signal
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# These must be set before NumPy or torch is imported. Child processes inherit them.
for _library in ("OMP", "MKL", "OPENBLAS"):
    os.environ[f"{_library}_NUM_THREADS"] = "1"

# Humble always checks the types of message fields. Later releases do so only when asked.
os.environ["ROS_PYTHON_CHECK_FIELDS"] = "1"

# A shell starts its background jobs with Ctrl-C ignored, which the tests' servers would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)

pytest_plugins = ["browser_fixtures"]

settings.register_profile(
    "repeatable",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("repeatable")

# Domains whose UDP ports lie above Linux's ephemeral range, and that people seldom choose.
DOMAINS = range(215, 232)
WITHOUT_ROS = ("tfp_core", "tfp_sim", "tfp_training", "test")


def _claim_domain(resources):
    """A domain that no other test run holds. The kernel frees the claim when this one dies."""
    from tfp_ros.domains import claim

    for domain_id in DOMAINS:
        if claim(f"tfp-test-domain-{domain_id}", resources):
            return domain_id
    raise pytest.UsageError(f"{len(DOMAINS)} test runs are going already. Wait for one to end.")


def pytest_configure(config):
    resources = ExitStack()
    config.add_cleanup(resources.close)
    scratch = Path(resources.enter_context(tempfile.TemporaryDirectory(prefix="tfp-test-")))
    os.environ["TFP_CACHE_DIR"] = str(scratch / "cache")
    os.environ["ROS_LOG_DIR"] = str(scratch / "log")

    from tfp_ros.environment import isolated_environment, remove_stale_segments

    domain_id = _claim_domain(resources)
    os.environ.update(isolated_environment(domain_id), TFP_SIM_DOMAIN_ID=str(domain_id))
    resources.callback(remove_stale_segments)


def _package(item):
    return item.nodeid.removeprefix("src/").partition("/")[0]


def _group(item):
    """The tests that must share this one's worker."""
    if item.get_closest_marker("nodeless"):
        return "nodeless"
    return item.path.stem if _package(item) in WITHOUT_ROS else "graphs"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """One worker runs the graphs, one at a time. The other starts with the nodeless tests."""
    items.sort(key=lambda item: {"graphs": 0, "nodeless": 1}.get(_group(item), 2))
    for item in items:
        item.add_marker(pytest.mark.xdist_group(_group(item)))


def pytest_runtest_setup(item):
    """The nodes' guards run on the real clock, so the tests without ROS give way to them."""
    if hasattr(item.config, "workerinput") and _group(item) not in ("graphs", "nodeless"):
        os.nice(max(0, 10 - os.nice(0)))
