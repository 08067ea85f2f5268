import os
import signal
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import yaml
from mcap.reader import make_reader
from rosbags.highlevel import AnyReader

from sample_takes import CONFIG, STATES, STATIC, messages, ns, picture, write_take
from tfp_core.bags import Bag, BagWriter, TakeInfo, claim_take_dir, message_definition
from tfp_core.bags.annotations import read_annotations
from tfp_core.bags.definitions import JOINT_STATE
from tfp_core.bags.quality import assess_take
from tfp_core.errors import TfpError
from tfp_core.sensing.images import decode_image

TAKE = TakeInfo.for_task(CONFIG, origin="real", source="teleop")
PRELUDE = """
import os, resource, signal, sys
from sample_takes import *
from tfp_core.bags import WriteFailed
writer = BagWriter(sys.argv[1], TakeInfo.for_task(CONFIG, origin="real", source="teleop"), "none")
def write(rows):
    for topic, kind, time_ns, data in rows:
        writer.add_topic(topic, kind)
        writer.write(topic, time_ns, data)
rows = messages()
write(rows[:100])
writer.update(events={"marker": ns(0.5)})
writer.flush()
"""


def run_writer(path, ending):
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-c", PRELUDE + ending, str(path)]
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)


def test_other_readers_accept_a_take(tmp_path):
    path = write_take(tmp_path / "take")
    with AnyReader([path]) as reader:
        decoded = [(c.topic, reader.deserialize(d, c.msgtype)) for c, _, d in reader.messages()]
    assert len(decoded) == len(messages())
    assert [m for topic, m in decoded if topic == STATES][50].position.tolist() == [0.5, 0.02]
    assert (decode_image([m for topic, m in decoded if topic == STATIC][10]) == picture(1)).all()
    with (path / "take_0.mcap").open("rb") as file:
        mcap = make_reader(file, validate_crcs=True)
        assert mcap.get_header().profile == "ros2"
        assert len(list(mcap.iter_messages([STATIC]))) == 61


def test_metadata_is_what_humble_and_jazzy_both_read(tmp_path):
    with BagWriter(tmp_path / "take", TAKE) as writer:
        writer.add_topic("status", JOINT_STATE, latched=True)
    text = (tmp_path / "take/metadata.yaml").read_text()
    about = yaml.safe_load(text)["rosbag2_bagfile_information"]
    assert (about["version"], about["files"][0]["path"]) == (5, "take_0.mcap")
    qos = about["topics_with_message_count"][0]["topic_metadata"]["offered_qos_profiles"]
    assert yaml.safe_load(qos)[0]["durability"] == 1
    assert "&" not in text


def test_a_custom_type_decodes_from_the_schema_in_the_bag(tmp_path):
    sources = {"lab/msg/Cup": "std_msgs/Header header\nLevel level", "lab/Level": "uint8 percent"}
    with BagWriter(tmp_path / "take", TAKE) as writer:
        writer.add_topic("cup", "lab/msg/Cup", message_definition("lab/msg/Cup", sources))
        writer.write("cup", 1, b"\0\1\0\0" + bytes(8) + b"\1\0\0\0\0" + b"\x2a")
        with pytest.raises(TfpError, match="lab/msg/Pot: no usable message definition"):
            writer.add_topic("pot", "lab/msg/Pot")
    with Bag(tmp_path / "take") as bag:
        assert [bag.decode(message).level.percent for message in bag.messages()] == [42]


def test_a_killed_writer_leaves_all_that_was_flushed(tmp_path):
    ending = "write(rows[100:110]); os.kill(os.getpid(), signal.SIGKILL)"
    assert run_writer(tmp_path / "take", ending).returncode == -signal.SIGKILL
    with Bag(tmp_path / "take") as bag:
        assert not bag.complete
        assert (bag.take.task, bag.take.events[0].stamp_ns) == ("dip", ns(0.5))
        assert [message.data for message in bag.messages()] == [row[3] for row in messages()[:100]]


def test_a_disk_that_takes_no_more_stops_the_take_readably(tmp_path):
    ending = """
resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
try:
    write(rows[100:])
    writer.flush()
except WriteFailed as error:
    writer.close(outcome="success")
    print(error)
"""
    assert "can be read, as an incomplete take" in run_writer(tmp_path / "take", ending).stdout
    with Bag(tmp_path / "take") as bag:
        assert (bag.complete, bag.take.outcome) == (False, "unknown")
        assert sum(info.count for info in bag.topics.values()) == 100


def test_a_full_disk_is_called_that(tmp_path, monkeypatch):
    def no_space(_):
        raise OSError(28, "No space left on device")

    writer = BagWriter(tmp_path / "take", TAKE)
    monkeypatch.setattr(os, "fsync", no_space)
    with pytest.raises(TfpError, match="take: the disk is full"):
        writer.close()
    assert not Bag(tmp_path / "take").complete


def test_an_exception_leaves_a_valid_bag_but_an_incomplete_take(tmp_path):
    with pytest.raises(KeyboardInterrupt), BagWriter(tmp_path / "take", TAKE):
        raise KeyboardInterrupt
    assert Bag(tmp_path / "take").problems == ["the take is incomplete: KeyboardInterrupt"]


def test_nothing_is_overwritten(tmp_path):
    with pytest.raises(TfpError, match="never overwritten"):
        BagWriter(write_take(tmp_path / "take"), TAKE)
    assert Bag(tmp_path / "take").complete


def test_numbers_resume_and_never_collide(tmp_path):
    (tmp_path / ".discarded/dip_0007").mkdir(parents=True)
    (tmp_path / "dip_20_0001").mkdir()  # of another task
    with ThreadPoolExecutor(8) as pool:
        claimed = list(pool.map(lambda _: claim_take_dir(tmp_path, "dip"), range(40)))
    assert sorted(path.name for path in claimed) == [f"dip_{n:04d}" for n in range(8, 48)]


@pytest.mark.parametrize("task", ["../dip", "/dip", "a/b", "", ".dip", "dip\n"])
def test_a_task_name_cannot_leave_the_folder(tmp_path, task):
    with pytest.raises(TfpError, match="may hold only"):
        claim_take_dir(tmp_path / "out", task)
    assert not list(tmp_path.iterdir())


def test_a_take_of_a_later_format_asks_for_a_newer_release(tmp_path):
    file = write_take(tmp_path / "take") / "take_0.mcap"
    file.write_bytes(file.read_bytes().replace(b'{"format":1', b'{"format":2'))
    with pytest.raises(TfpError, match="format 2, which needs a newer release"):
        Bag(tmp_path / "take")


def test_a_stored_take_of_format_1_still_reads():
    path = Path(__file__).parent / "take_format_1"
    report = assess_take(path)
    take = report.take
    assert (take.task, take.origin, take.source, take.seed) == ("dip", "real", "teleop", 7)
    assert take.roles.cameras == {name: f"camera/{name}/image_raw" for name in ("static", "wrist")}
    assert (take.holds_s, take.lost, take.events[0].name) == ((3.0,), {STATES: 1}, "marker")
    assert (take.outcome, report.outcome, report.holds_s) == ("success", "failure", (0.3,))
    assert read_annotations(path).outcome_by == "timing"
    with Bag(path) as bag:
        frames = [decode_image(bag.decode(message)) for message in bag.messages([STATIC])]
    assert np.array(frames)[:, 0, 0, 0].tolist() == [0, 3, 6, 9, 12, 15]


@pytest.mark.parametrize("ending", ["", "write(frames('/late', [1]));"])
def test_a_killed_take_has_the_metadata_that_rosbag2_needs(tmp_path, ending):
    run_writer(tmp_path / "take", ending + "os.kill(os.getpid(), signal.SIGKILL)")
    text = (tmp_path / "take/metadata.yaml").read_text()
    about, rows = yaml.safe_load(text)["rosbag2_bagfile_information"], messages()[:100]
    listed = {
        topic["topic_metadata"]["name"]: topic["message_count"]
        for topic in about["topics_with_message_count"]
    }
    assert listed == Counter([row[0] for row in rows] + ["/late"] * bool(ending))
    assert (about["storage_identifier"], about["relative_file_paths"]) == ("mcap", ["take_0.mcap"])
    assert about["starting_time"] == {"nanoseconds_since_epoch": ns(0)}
    with Bag(tmp_path / "take") as bag:
        assert bag.problems == bag.damage != []
