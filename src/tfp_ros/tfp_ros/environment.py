"""Environment variables that set up DDS. They take effect only before `rclpy.init`."""

from __future__ import annotations

import contextlib
import fcntl
import logging
import os
import re
import shutil
import time
from collections.abc import Mapping
from pathlib import Path

from tfp_core.errors import TfpError

PROFILE = Path(__file__).resolve().with_name("fastdds.xml")
LOOPBACK_PROFILE = PROFILE.with_name("fastdds_loopback.xml")
PROFILE_VARIABLE = "FASTRTPS_DEFAULT_PROFILES_FILE"
SHARED_MEMORY = Path("/dev/shm")
MAX_DOMAIN_ID = 232  # Higher ones need UDP ports above 65535.

_OWN_TRANSPORT = (PROFILE_VARIABLE, "FASTDDS_DEFAULT_PROFILES_FILE", "FASTDDS_BUILTIN_TRANSPORTS")
# Each of these can name another host, which localhost-only discovery would then contact.
_PEER_SETTINGS = (
    "CYCLONEDDS_URI",
    "FASTDDS_ENVIRONMENT_FILE",
    "ROS_DISCOVERY_SERVER",
    "ROS_STATIC_PEERS",
)
_ISOLATING_MIDDLEWARE = ("", "rmw_cyclonedds_cpp", "rmw_fastrtps_cpp", "rmw_fastrtps_dynamic_cpp")
_GRAPH_BYTES = 10 * 32 * 2**20  # Every process takes one of the profile's segments.
_SEGMENT_LOCK = re.compile(r"fastrtps_[0-9a-f]{8,}_el")

logger = logging.getLogger(__name__)


def transport_environment(environ: Mapping[str, str] = os.environ) -> dict[str, str]:
    """Variables that send images through shared memory; none if the user has their own profile."""
    if any(environ.get(name) for name in _OWN_TRANSPORT) or not _segments_fit():
        return {}
    stays_local = environ.get("ROS_LOCALHOST_ONLY") == "1"
    return {PROFILE_VARIABLE: str(LOOPBACK_PROFILE if stays_local else PROFILE)}


def isolated_environment(domain_id: int, environ: Mapping[str, str] = os.environ) -> dict[str, str]:
    """Variables that keep a graph on this host and in `domain_id`, whatever `environ` says.

    They include the transport, and replace the user's own profile, which may list other hosts.
    """
    if not 0 <= domain_id <= MAX_DOMAIN_ID:
        raise TfpError(f"ROS domain {domain_id} does not exist. Choose 0 to {MAX_DOMAIN_ID}.")
    variables = {"ROS_DOMAIN_ID": str(domain_id), "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST"}
    # Later releases warn about Humble's variable in every process, but obey it when it is set.
    if environ.get("ROS_DISTRO") == "humble" or environ.get("ROS_LOCALHOST_ONLY"):
        variables["ROS_LOCALHOST_ONLY"] = "1"
    variables.update({name: "" for name in _PEER_SETTINGS if environ.get(name)})
    if environ.get("RMW_IMPLEMENTATION", "") not in _ISOLATING_MIDDLEWARE:
        variables["RMW_IMPLEMENTATION"] = "rmw_fastrtps_cpp"
    if environ.get(PROFILE_VARIABLE) or _segments_fit():
        variables[PROFILE_VARIABLE] = str(LOOPBACK_PROFILE)
    variables["SKIP_DEFAULT_XML_FILE"] = "1"  # a profile in the working directory
    return variables


def _segments_fit() -> bool:
    remove_stale_segments()
    free = shutil.disk_usage(SHARED_MEMORY).free if SHARED_MEMORY.is_dir() else 0
    if free < _GRAPH_BYTES:
        logger.warning(
            "%s has only %d MiB free, so images use the slower default transport and may be lost. "
            "In Docker, pass --shm-size=1g.",
            SHARED_MEMORY,
            free // 2**20,
        )
    return free >= _GRAPH_BYTES


def remove_stale_segments(folder: Path = SHARED_MEMORY, min_age_s: float = 2.0) -> None:
    """Free the shared memory of Fast DDS processes that were killed; nothing else ever does.

    A living owner holds a lock on the segment's `_el` file, from just after it creates that file.
    """
    for lock in folder.glob("fastrtps_*_el"):
        if not _SEGMENT_LOCK.fullmatch(lock.name):
            continue  # Ports are small, and Fast DDS takes a dead one over by itself.
        # In use, another user's, or just removed by someone else.
        with contextlib.suppress(OSError), lock.open("rb") as file:
            if time.time() - os.fstat(file.fileno()).st_mtime >= min_age_s:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                lock.with_name(lock.name.removesuffix("_el")).unlink(missing_ok=True)
                lock.unlink()
