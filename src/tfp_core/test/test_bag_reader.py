import contextlib
import json
import os
import shutil
import sqlite3
from pathlib import Path

import lz4.frame
import numpy as np
import pytest
import zstandard

from sample_takes import CONFIG, STATES, STATIC, joints, messages, write_foreign, write_take
from tfp_core.bags import Bag, BagWriter, TakeInfo, find_bags, storage
from tfp_core.bags.quality import assess_take
from tfp_core.errors import TfpError
from tfp_core.sensing.images import decode_image
from tfp_core.sensing.stamps import stamp_ns


@pytest.fixture
def public():
    folder = os.environ.get("TFP_TEST_BAGS")
    if not folder:
        pytest.skip("TFP_TEST_BAGS does not name the folder of public test bags")
    return Path(folder)


def snapshot(folder):
    return {path: (path.stat().st_size, path.stat().st_mtime_ns) for path in folder.rglob("*")}


def decoded(path, topic):
    with Bag(path) as bag:
        return [bag.decode(message) for message in bag.messages([bag.resolve(topic)])]


def test_public_bags_give_their_true_counts_and_stay_unchanged(public):
    manifest, before = json.loads((public / "manifest.json").read_text()), snapshot(public)
    assert len(find_bags(public)) == len(manifest) == 16
    for entry in manifest:
        report = assess_take(public / entry["path"])
        found = {name: {"type": t.type, "count": t.count} for name, t in report.topics.items()}
        assert (found, report.complete) == (entry["topics"], True)
        with Bag(public / entry["path"]) as bag:
            assert len(list(bag.messages())) == sum(t["count"] for t in found.values())
    assert snapshot(public) == before


def test_the_widowx_waist_follows_its_commands(public):
    path = public / "interbotix-waist/waist_diagnostics.bag"
    states = decoded(path, "joint_states")
    commands = [message.cmd for message in decoded(path, "commands/joint_single")]
    waist = np.array([message.position[message.name.index("waist")] for message in states])
    assert np.median(np.diff([stamp_ns(m.header.stamp) for m in states])) == pytest.approx(
        1e7, 0.01
    )
    assert np.ptp(waist) > 1
    assert [waist.min(), waist.max()] == pytest.approx([min(commands), max(commands)], abs=0.05)


def test_spot_pictures_decode_and_compressed_depth_equals_raw(public):
    def picture(bag, topic):
        return decode_image(decoded(public / bag, topic)[0])

    colour = picture("ctu-image-raw/raw.bag", "hand_color/image")
    assert colour.shape == (480, 640, 3)
    assert colour.mean(axis=(0, 1)) == pytest.approx([122.8, 123.3, 119.2], abs=0.1)
    depth = picture("ctu-image-raw/raw.bag", "depth/frontleft/image")
    packed = picture("ctu-compressed-depth/compressedDepth.bag", "image/compressedDepth")
    assert depth.std() > 5
    assert (depth == packed).all()


def test_public_bags_decode_whatever_defines_their_types(public):
    assert (
        len(decoded(public / "pr2-joint-states/joint_states_indexed.bag", "joint_states")) == 1598
    )
    assert "Hello" in decoded(public / "rb2-humble-talker-db3/talker", "topic")[0].data
    assert len(decoded(public / "rb2-zstd-message/message_compression", "topic")[0].data) > 5
    assert hasattr(decoded(public / "rb2-jazzy-v7-db3/cdr_test", "test_topic")[0], "int32_value")
    with pytest.raises(TfpError, match="/fiducial_transforms: the bag holds no definition"):
        decoded(public / "fiducials-bare-db3/aruco_transforms.db3", "fiducial_transforms")


def flushed_take(path):
    with BagWriter(path, TakeInfo.for_task(CONFIG, origin="real", source="teleop")) as writer:
        for number, (topic, kind, time_ns, data) in enumerate(messages(2)):
            writer.add_topic(topic, kind)
            writer.write(topic, time_ns, data)
            if number % 20 == 0:
                writer.flush()
    return path


@pytest.mark.parametrize("kind", ["take", "sqlite", "ros1"])
def test_a_bag_cut_anywhere_gives_a_prefix_and_is_incomplete(tmp_path, kind):
    path = tmp_path / "bag"
    path = flushed_take(path) if kind == "take" else write_foreign(path, kind, messages(2))
    file = path if path.is_file() else next(p for p in path.iterdir() if p.suffix != ".yaml")
    content, whole, counts = file.read_bytes(), list(Bag(path).messages()), []
    for size in np.linspace(0.3 * len(content), len(content) - 1, 25, dtype=int):
        file.write_bytes(content[:size])
        with Bag(path) as bag:
            stated = sum(info.count for info in bag.topics.values())
            found = list(bag.messages())
            assert not bag.complete
        assert found == whole[:stated]
        counts.append(stated)
    assert counts == sorted(counts)
    assert counts[12] > len(whole) / 3


def test_zeros_after_a_power_cut_end_the_file(tmp_path):
    file = flushed_take(tmp_path / "take") / "take_0.mcap"
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2] + bytes(100_000))
    report = assess_take(tmp_path / "take")
    assert (report.complete, report.take.task) == (False, "dip")
    assert 20 < report.topics[STATES].count < 101


@pytest.mark.parametrize("kind", ["take", "sqlite", "ros1", "zstd-file"])
def test_flipped_bytes_never_raise_anything_but_a_clear_error(tmp_path, kind):
    path = tmp_path / "bag"
    path = flushed_take(path) if kind == "take" else write_foreign(path, kind, messages(0.5))
    file = path if path.is_file() else next(p for p in path.iterdir() if p.suffix != ".yaml")
    content, rng, read = file.read_bytes(), np.random.default_rng(0), 0
    for _ in range(20):
        damaged = np.frombuffer(content, np.uint8).copy()
        damaged[rng.integers(len(content), size=8)] = rng.integers(256, size=8)
        file.write_bytes(damaged.tobytes())
        with contextlib.suppress(TfpError):
            read += bool(assess_take(path).topics)
    assert read or kind == "zstd-file"


def test_a_damaged_chunk_costs_only_its_own_messages(tmp_path):
    file = flushed_take(tmp_path / "take") / "take_0.mcap"
    content = bytearray(file.read_bytes())
    content[content.index(storage.ZSTD_MAGIC, len(content) // 2) + 40] ^= 0xFF
    file.write_bytes(content)
    report = assess_take(tmp_path / "take")
    assert not report.complete
    assert sum(info.count for info in report.topics.values()) == len(messages(2)) - 20


def test_messages_in_a_journal_are_read_from_a_copy(tmp_path):
    source = next(write_foreign(tmp_path / "live", "sqlite", messages(1)).glob("*.db3"))
    with contextlib.closing(sqlite3.connect(source)) as database:
        database.execute("PRAGMA journal_mode=WAL")
        database.execute(
            "INSERT INTO messages SELECT NULL, topic_id, timestamp, data FROM messages"
        )
        database.commit()
        shutil.copytree(source.parent, tmp_path / "crashed")
    before = snapshot(tmp_path / "crashed")
    with Bag(tmp_path / "crashed") as bag:
        assert (len(list(bag.messages())), bag.complete) == (2 * len(messages(1)), False)
    assert snapshot(tmp_path / "crashed") == before


def test_a_missing_split_makes_the_bag_incomplete(tmp_path):
    path = write_foreign(tmp_path / "bag", "split", messages(1))
    (path / "bag_1.mcap").unlink()
    assert Bag(path).damage == ["bag_1.mcap is listed in metadata.yaml but missing"]


@pytest.mark.parametrize(
    ("codec", "compress"),
    [
        ("zstd", zstandard.compress),
        ("zstd", zstandard.ZstdCompressor(write_content_size=False).compress),
        ("lz4", lz4.frame.compress),
    ],
)
def test_decompression_stops_at_the_limit(monkeypatch, codec, compress):
    data = bytes(9 << 20)
    assert storage.decompress(codec, compress(data), Path("bag")) == data
    monkeypatch.setattr(storage, "MAX_RECORD_BYTES", 1 << 20)
    with pytest.raises(TfpError, match="bag: holds a chunk or message of over 1 MiB"):
        storage.decompress(codec, compress(data), Path("bag"))


def test_a_file_that_decompresses_beyond_reason_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(storage, "MAX_RECORD_BYTES", 1 << 20)
    (tmp_path / "bag.db3.zstd").write_bytes(zstandard.compress(bytes(30 << 20)))
    with pytest.raises(TfpError, match="decompresses to over"):
        Bag(tmp_path / "bag.db3.zstd")


def test_bags_are_found_in_order_once_and_not_in_hidden_folders(tmp_path):
    for name in ("b_10", "b_9", "day/c", ".discarded/d"):
        write_take(tmp_path / name, [])
    (tmp_path / "b_9/metadata.yaml").unlink()
    (tmp_path / "loose").mkdir()
    for name in ("episode_0.mcap", "episode_1.mcap"):
        shutil.copy(tmp_path / "b_9/b_9_0.mcap", tmp_path / "loose" / name)
    (tmp_path / "day/loop").symlink_to(tmp_path)
    found = [str(p.relative_to(tmp_path)) for p in find_bags([tmp_path, tmp_path / "b_9"])]
    assert found == ["b_9", "b_10", "day/c", "loose/episode_0.mcap", "loose/episode_1.mcap"]


def test_what_is_not_a_bag_is_named(tmp_path):
    with pytest.raises(TfpError, match="holds no bags"):
        find_bags(tmp_path)
    with pytest.raises(TfpError, match="gone: does not exist"):
        find_bags(tmp_path / "gone")
    (tmp_path / "notes.mcap").write_text("notes")
    with pytest.raises(TfpError, match="is not an MCAP, SQLite or ROS 1 bag"):
        Bag(tmp_path / "notes.mcap")


def test_a_topic_is_found_by_twin_role_and_namespace(tmp_path):
    names = [STATIC + "/compressed", "/r/joint_states", "/r/hand/joint_states", "/a/x", "/b/x"]
    bag = Bag(write_take(tmp_path / "take", [row for name in names for row in joints(name, [0])]))
    assert bag.resolve("camera/static/image_raw") == names[0]
    assert bag.resolve("renamed", recorded_as=STATIC) == names[0]
    assert bag.resolve("joint_states", others=["hand/joint_states"]) == names[1]
    with pytest.raises(TfpError, match="'x' could be any of /a/x, /b/x"):
        bag.resolve("x")
    with pytest.raises(TfpError, match="has no topic 'states'"):
        bag.resolve("states")
