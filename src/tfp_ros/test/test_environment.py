import os
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from ament_index_python import get_resources

from tfp_core.errors import TfpError
from tfp_ros import environment
from tfp_ros.environment import (
    LOOPBACK_PROFILE,
    PROFILE,
    PROFILE_VARIABLE,
    isolated_environment,
    remove_stale_segments,
    transport_environment,
)


@pytest.fixture
def shared_memory(monkeypatch):
    usage = SimpleNamespace(free=2**30)
    monkeypatch.setattr(environment.shutil, "disk_usage", lambda _: usage)
    return usage


def test_the_profile_is_used_unless_the_user_has_their_own(shared_memory):
    assert transport_environment({}) == {PROFILE_VARIABLE: str(PROFILE)}
    assert transport_environment({PROFILE_VARIABLE: "mine.xml"}) == {}


def test_the_profile_never_undoes_localhost_only(shared_memory):
    variables = transport_environment({"ROS_LOCALHOST_ONLY": "1"})
    assert variables == {PROFILE_VARIABLE: str(LOOPBACK_PROFILE)}


def test_dockers_default_shared_memory_is_too_small_and_says_so(shared_memory, caplog):
    shared_memory.free = 64 * 2**20
    assert transport_environment({}) == {}
    assert "--shm-size" in caplog.text
    assert PROFILE_VARIABLE not in isolated_environment(7, {})


def test_isolation_overrides_every_route_to_another_host():
    lab = {
        "ROS_DISTRO": "humble",
        "ROS_DOMAIN_ID": "0",
        "ROS_STATIC_PEERS": "arm.invalid",
        "ROS_DISCOVERY_SERVER": "arm.invalid:11811",
        "CYCLONEDDS_URI": "lab.xml",
        "RMW_IMPLEMENTATION": "rmw_zenoh_cpp",
        PROFILE_VARIABLE: "lab.xml",
    }
    result = lab | isolated_environment(7, lab)
    assert not re.search(r"invalid|lab\.xml|zenoh", str(result))
    assert result["ROS_DOMAIN_ID"] == "7"
    assert result["ROS_LOCALHOST_ONLY"] == "1"
    assert result["ROS_AUTOMATIC_DISCOVERY_RANGE"] == "LOCALHOST"


def test_an_impossible_domain_is_refused():
    with pytest.raises(TfpError, match="0 to 232"):
        isolated_environment(233)


@pytest.mark.skipif(
    "rmw_fastrtps_cpp" not in get_resources("rmw_typesupport"), reason="needs Fast DDS"
)
def test_an_isolated_node_listens_on_loopback_and_its_memory_is_freed_once_it_is_killed():
    psutil = pytest.importorskip("psutil")
    code = "import rclpy; rclpy.init(); n = rclpy.create_node('n'); print(flush=True); input()"
    domain_id = int(os.environ["ROS_DOMAIN_ID"])
    environ = {**os.environ, PROFILE_VARIABLE: "lab.xml", "RMW_IMPLEMENTATION": "rmw_fastrtps_cpp"}
    with subprocess.Popen(
        [sys.executable, "-c", code],
        env=environ | isolated_environment(domain_id, environ),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as node:
        assert node.stdout.readline() == b"\n"
        first_port = 7400 + 250 * domain_id
        listening = {
            connection.laddr.ip
            for connection in psutil.Process(node.pid).net_connections("udp")
            if first_port + 10 <= connection.laddr.port < first_port + 250
        }
        locks = [Path(file.path) for file in psutil.Process(node.pid).open_files()]
        segments = [
            lock.with_name(lock.name[:-3])
            for lock in locks
            if re.fullmatch(r"fastrtps_[0-9a-f]+_el", lock.name)
        ]
        remove_stale_segments(min_age_s=0)
        largest = max(segment.stat().st_size for segment in segments)
        node.kill()
    assert listening == {"127.0.0.1"}
    assert largest >= 32 * 2**20
    remove_stale_segments(min_age_s=0)
    assert not any(segment.exists() for segment in segments)


def test_only_old_unlocked_segments_are_removed(tmp_path):
    kept = ["fastrtps_0123456789abcdef_el", "fastrtps_port7411", "fastrtps_port7411_el", "other_el"]
    for name in [*kept, "fastrtps_aaaaaaaaaaaaaaaa", "fastrtps_aaaaaaaaaaaaaaaa_el"]:
        (tmp_path / name).touch()
        if name != kept[0]:
            os.utime(tmp_path / name, (0, 0))
    remove_stale_segments(tmp_path, min_age_s=3600)
    assert sorted(path.name for path in tmp_path.iterdir()) == kept
