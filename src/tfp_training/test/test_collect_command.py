"""`tfp collect`, from the command line to the episodes that training reads."""

import numpy as np
import pytest

from tfp_core.bags import Bag, find_bags
from tfp_core.bags.quality import assess_take
from tfp_core.config import load_config
from tfp_core.sensing.images import decode_image
from tfp_sim.collection import record_take, scene_for
from tfp_sim.script import Demonstrator
from tfp_training.cli import main
from tfp_training.data.loading import load_episode

CONFIG = load_config("tea_steeping")


def collect(out, *options, task="tea_steeping"):
    return main(["collect", str(task), "--out", str(out), "--episodes", "1", *options])


def take_of(path):
    with Bag(path) as bag:
        return bag.take


def test_a_take_is_a_lossless_stamped_and_verified_bag(tmp_path):
    assert collect(tmp_path, "--seed", "3") == 0
    (path,) = find_bags([tmp_path])
    take = take_of(path)
    assert (take.origin, take.source, take.outcome) == ("simulated", "scripted", "success")
    events = {event.name: event.stamp_ns for event in take.events}
    assert (events["left_tea"] - events["entered_tea"]) / 1e9 == pytest.approx(3.0, abs=0.01)

    episode = load_episode(path, CONFIG)
    assert not episode.warnings
    assert 0 < episode.stamps_ns[0] < events["entered_tea"] < episode.stamps_ns[-1]
    assert set(np.diff(episode.stamps_ns)) == {50_000_000}
    assert set(np.diff(episode.action_stamps_ns)) == {10_000_000}
    with Bag(path) as bag, scene_for(CONFIG) as scene:
        scene.reset(3)
        first = next(bag.messages(["/camera/wrist/image_raw"]))
        np.testing.assert_array_equal(decode_image(bag.decode(first)), scene.render("wrist"))


def test_adding_to_a_folder_repeats_no_seed_and_changes_no_take(tmp_path, caplog):
    assert collect(tmp_path, "--seed", "1", "--image-size", "32x24") == 0
    before = {file: file.read_bytes() for file in tmp_path.rglob("*.*")}
    assert collect(tmp_path, "--episodes", "2", "--sloppy", "--image-size", "32x24") == 0
    takes = [take_of(path) for path in find_bags([tmp_path])]
    assert [take.seed for take in takes] == [1, 0, 2]
    assert "lag_s=0.1" in takes[-1].notes[0]
    assert "already have a take" in caplog.text
    assert all(file.read_bytes() == content for file, content in before.items())


def test_a_take_that_the_scene_rejects_is_marked_as_failed(tmp_path):
    with scene_for(CONFIG, (32, 24)) as scene:
        path, outcome = record_take(
            scene, CONFIG, tmp_path, 0, Demonstrator(tracking_error_rad=0.3)
        )
    assert take_of(path).outcome == "failure"
    assert not outcome.success
    assert take_of(path).notes[-1] == "unfinished"


def test_a_take_holds_for_as_long_as_its_config_says(tmp_path):
    task = tmp_path / "task.yaml"
    task.write_text("extends: tea_steeping\nholds_s: [8.0]\n")
    assert collect(tmp_path / "out", "--image-size", "32x24", task=task) == 0
    take = take_of(*find_bags([tmp_path / "out"]))
    assert take.outcome == "success"
    assert take.quantities_s["immersion"] == pytest.approx(8.0, abs=0.02)


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ("scene: null", [], "has no simulator scene"),
        ("cameras: [{name: top, topic: top}]", [], "no camera 'top'. Choose from: static, wrist"),
        ("robot: {joints: [elbow]}", [], "no joint 'elbow'"),
        ("holds_s: [3, 3]", [], "the scene times 1 interval(s), by default [3.0]"),
        ("holds_s: [0.6]", [], "Give at least [1.1]"),
        ("holds_s: [12]", [], "max_duration_s is 15, but with holds_s [12.0]"),
        ("hold_tolerance_s: 0.01", [], "Give at least 0.05"),
        ("hold_tolerance_s: 3", [], "less than the shortest of holds_s"),
        ("scene_options: {cups: 2}", [], "scene_options: unknown key 'cups'"),
        ("scene: coffee", [], "The installed ones are: button_press, "),
        ("", ["--image-size", "big"], "'big' is not an image size"),
        ("", ["--image-size", "9000x9000"], "1 to 4096"),
        ("", ["--episodes", "0"], "--episodes"),
    ],
)
def test_bad_input_is_named_and_creates_nothing(tmp_path, capsys, changes, options, message):
    task = tmp_path / "task.yaml"
    task.write_text(f"extends: tea_steeping\n{changes}\n")
    assert collect(tmp_path / "out", *options, task=task) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_a_collected_camera_is_neither_frozen_nor_late_when_the_arm_leaves_its_view(tmp_path):
    assert collect(tmp_path, "--seed", "363", "--episodes", "2", task="interception") == 0
    assert [assess_take(path).problems for path in find_bags([tmp_path])] == [[], []]
