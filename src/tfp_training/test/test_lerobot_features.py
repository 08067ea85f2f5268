"""`tfp import` on joints, instructions, labels and depth as other people store them."""

import io
from functools import partial

import numpy as np
import pytest
from PIL import Image

pytest.importorskip("pyarrow", reason="needs the lerobot extra")

from sample_datasets import EPISODES, JOINTS, ROWS, TOP, DataSet, Import, states, vector

DEPTH = "observation.images.far"
DEPTH_MM = np.tile(np.repeat(np.uint16([1000, 3000]), 48), (72, 1))  # grey 51 and 153


@pytest.fixture
def data():
    return DataSet()


@pytest.fixture
def run(data, tmp_path, capsys):
    return lambda *flags, **more: Import(
        data.write(tmp_path / "set"), tmp_path / "takes", capsys, *flags, **more
    )


@pytest.mark.parametrize(
    "names",
    [
        [JOINTS],
        {"motors": JOINTS},
        {"arm": JOINTS[:2], "hand": JOINTS[2:]},
        {"grip": 2, "pan": 0, "lift": 1},
    ],
)
def test_joints_keep_their_names_however_they_are_nested(data, run, names):
    for key in ("observation.state", "action"):
        data.features[key]["names"] = names
    run().assert_true()


def test_actions_in_another_order_are_matched_by_name(data, run):
    data.set_column("action", vector(JOINTS[::-1]), lambda e: states(e, 1)[:, ::-1].tolist())
    episode = (done := run()).episode(1)
    assert done.config.robot.joints == ("grip", "lift", "pan")
    np.testing.assert_array_equal(episode.states, states(1)[:, ::-1])
    np.testing.assert_array_equal(episode.actions, states(1, ahead=1)[:, ::-1])


def split(data, key, arm, gripper, ahead=0):
    data.drop(key)
    data.set_column(arm, vector(JOINTS[:2]), lambda e: states(e, ahead)[:, :2].tolist())
    data.set_column(gripper, vector(JOINTS[2:]), lambda e: states(e, ahead)[:, 2])


@pytest.mark.parametrize("arm", ["observation.state.joints", "observation.state"])
def test_a_state_in_several_features_is_joined(data, run, arm):
    split(data, "observation.state", arm, "observation.state.gripper")
    data.set_column("observation.state.velocity", vector(JOINTS), lambda e: states(9).tolist())
    done = run()
    done.assert_true()
    assert "left out: observation.state.velocity" in done.printed


def test_actions_in_several_features_are_joined(data, run):
    split(data, "action", "action.arm", "action.gripper", ahead=1)
    run().assert_true()


def test_a_feature_that_the_state_key_leaves_out_is_named(data, run):
    split(data, "observation.state", "observation.state.joints", "observation.state.gripper")
    done = run("--state-key", "observation.state.joints")
    assert (done.config.robot.joints, done.config.robot.action_source) == (
        ("pan", "lift"),
        "commands",
    )
    assert "left out: observation.state.gripper" in done.printed


def test_the_instruction_is_the_one_that_task_index_points_to(data, run):
    del data.index[0]["tasks"]
    data.index[1]["tasks"].append("valid")
    data.index[2]["tasks"] = ["Something older."]
    done = run()
    done.assert_true()
    assert done.config.instruction == "Push it." and "have 2 instructions" in done.printed


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (np.degrees, "robot.commands.scale to 0.01745"),
        (lambda commands: commands * [1, -1, 1], "lift have the opposite sign"),
    ],
)
def test_labels_that_the_joints_did_not_follow_draw_one_warning(data, run, change, words):
    data.set_column("action", None, lambda e: change(states(e, ahead=1)).tolist())
    printed = run().printed
    assert printed.count(words) == 1 and "Likewise episode 1, 2." in printed


def test_steps_of_a_pose_are_not_taken_for_joint_commands(data, run):
    data.set_column("action", vector(["dx", "dy", "dz"]), lambda e: [[0.01, 0, 0]] * ROWS)
    assert run().config.robot.action_source == "future_states"


def test_steps_without_names_are_found_out_by_where_the_joints_went(data, run):
    feature = {**vector(JOINTS), "names": ["actions"]}
    data.set_column("action", feature, lambda e: (states(e, ahead=1) - states(e)).tolist())
    done = run()
    assert done.config.robot.action_source == "future_states" and "may hold steps" in done.printed
    np.testing.assert_array_equal(done.episode(1).actions, states(1))


def test_names_and_instructions_stay_text(data, run):
    data.features["observation.\x1b[2J"] = vector(["a"])
    done = run()
    assert "observation.\\x1b[2J" in done.printed and "\x1b" not in done.printed


def assert_depth(done):
    done.assert_true()
    assert [camera.name for camera in done.config.cameras] == ["top", "far"]
    grey = done.episode(0).images["far"][0, 0, [0, -1], 0]
    assert grey.tolist() == [51, 153] and "read as depth" in done.printed


@pytest.mark.parametrize("use_log", [True, False])
def test_a_depth_video_has_the_scale_of_depth_from_a_bag(data, run, use_log):
    warp = (lambda metres: np.log(metres + 2.0)) if use_log else (lambda metres: metres)
    share = (warp(DEPTH_MM / 1000) - warp(0.1)) / (warp(8.0) - warp(0.1))
    limits = {"depth_min": 0.1, "depth_max": 8.0, "shift": 2.0, "use_log": use_log}
    info = {"is_depth_map": True, **{f"video.{key}": value for key, value in limits.items()}}
    data.features = {DEPTH: {"dtype": "video", "info": info}, **data.features}
    data.videos[DEPTH] = [[np.rint(4095 * share).astype(np.uint16)] * ROWS for _ in EPISODES]
    assert_depth(run())


def test_a_depth_video_without_its_range_is_left_out_by_name(data, run):
    data.features[DEPTH] = {"dtype": "video", "info": {"video.is_depth_map": True}}
    data.videos[DEPTH] = data.videos[TOP]
    done = run()
    assert len(done.config.cameras) == 1 and f"{DEPTH} is left out: it is a depth" in done.printed


@pytest.mark.parametrize(
    ("pixels", "kind"),
    [(DEPTH_MM, "TIFF"), (DEPTH_MM, "PNG"), (np.float32(DEPTH_MM / 1e3), "TIFF")],
)
def test_depth_pictures_are_read_as_depth(data, run, pixels, kind):
    Image.fromarray(pixels).save(file := io.BytesIO(), kind)
    cells = [{"bytes": file.getvalue(), "path": "frame"}] * ROWS
    data.set_column(DEPTH, {"dtype": "image", "info": {"is_depth_map": True}}, lambda _: cells)
    assert_depth(run())


def test_a_camera_can_be_chosen(data, tmp_path, capsys):
    data.features["observation.images.side"] = data.features[TOP]
    data.videos["observation.images.side"] = data.videos[TOP]
    run = partial(Import, data.write(tmp_path / "set"), tmp_path / "takes", capsys, "--camera")
    assert "Did you mean 'side'" in run("sid", status=2).printed
    assert [camera.name for camera in run("side").config.cameras] == ["side"]
