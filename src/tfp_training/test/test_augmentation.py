import numpy as np
import pytest

from tfp_core.config import TrainingConfig
from tfp_core.config.augmentation import AugmentationConfig
from tfp_training.training import windows
from tfp_training.training.augmentation import augment_into, augment_views

SOURCE = np.random.default_rng(0).integers(256, size=(5, 6, 8, 3), dtype=np.uint8)
FRAMES = np.tile([4, 0, 2], 30)


def augmented(shift, jitter):
    out = np.zeros((len(FRAMES), *SOURCE.shape[1:]), np.uint8)
    augment_into(out, SOURCE, FRAMES, shift, jitter, np.random.default_rng(1))
    return out


@pytest.mark.parametrize("shift", [0, 2, 11])
def test_a_shift_is_a_crop_of_the_frame_with_its_edges_repeated(shift):
    corners = np.random.default_rng(1).integers(2 * shift + 1, size=(len(FRAMES), 2))
    padded = np.pad(SOURCE, [(0, 0), (shift, shift), (shift, shift), (0, 0)], mode="edge")
    crops = [padded[f, y : y + 6, x : x + 8] for f, (y, x) in zip(FRAMES, corners, strict=True)]
    assert np.array_equal(augmented(shift, 0), crops)


def test_one_gain_for_each_colour_serves_the_whole_history():
    gains = np.random.default_rng(1).uniform(0.5, 1.5, size=3)
    assert augmented(0, 0.5) == pytest.approx((SOURCE[FRAMES] * gains).clip(0, 255), abs=0.6)


def test_the_kernel_gives_opencvs_bytes_and_reads_no_frame_that_is_not_there(monkeypatch):
    rng = np.random.default_rng(3)
    assert windows._kernel() is not None
    for case in range(60):
        source = rng.integers(256, size=(3, *rng.integers(2, 40, 2), 3), dtype=np.uint8)
        ours, theirs = np.zeros((2, 5, *rng.integers(2, 40, 2), 3), np.uint8)
        gains = rng.uniform(0.01, 2, 3) if case % 3 else None
        given = source, rng.integers(3, size=5), rng.integers(-45, 45, (5, 2)), gains
        windows.copy_windows(ours, *given)
        with monkeypatch.context() as without_compiler:
            without_compiler.setattr(windows, "_kernel", lambda: None)
            windows.copy_windows(theirs, *given)
        assert np.array_equal(ours, theirs)
    with pytest.raises(IndexError):
        windows.copy_windows(ours, source, np.arange(5), given[2])


def test_crops_come_from_every_place_inside_the_frame_and_from_no_other():
    out = np.zeros((300, 4, 5, 3), np.uint8)
    augment_into(out, SOURCE, np.zeros(300, np.intp), 0, 0, np.random.default_rng(0))
    inside = {SOURCE[0, y : y + 4, x : x + 5].tobytes() for y in range(3) for x in range(4)}
    assert {crop.tobytes() for crop in out} == inside


OFF = dict.fromkeys(AugmentationConfig.model_fields, 0)
STILL = np.zeros(40, np.intp)  # one frame, again and again
SCENE = np.random.default_rng(2).integers(60, 120, size=(1, 36, 48, 3), dtype=np.uint8)


def views(seed, source=SCENE, cameras=("static", "wrist"), frames=STILL, **settings):
    training = TrainingConfig(image_shift=0, colour_jitter=0, augmentation=OFF | settings)
    out = {name: np.zeros((len(frames), *source.shape[1:]), np.uint8) for name in cameras}
    sources = dict.fromkeys(cameras, source)
    augment_views(out, sources, frames, training, np.random.default_rng(seed))
    return list(out.values())


def test_without_the_section_the_draws_are_those_of_the_first_release():
    out = np.zeros_like(SOURCE[FRAMES])
    augment_views({"a": out}, {"a": SOURCE}, FRAMES, TrainingConfig(), np.random.default_rng(1))
    assert np.array_equal(out, augmented(2, 0.2))
    augment_views({"a": out}, {"a": SOURCE}, FRAMES, None, np.random.default_rng(1))
    assert np.array_equal(out, SOURCE[FRAMES])


def test_zero_turns_each_change_off():
    assert all(np.array_equal(view, SCENE[STILL]) for view in views(0))


def test_a_camera_keeps_its_shift_for_the_whole_history():
    dot = np.zeros_like(SCENE)
    dot[0, 18, 24] = 255
    shifts = set()
    for seed in range(60):
        for view in views(seed, dot, camera_shift=1 / 24):
            assert (view == view[0]).all()
            shifts.add(tuple(np.argwhere(view[0, ..., 0])[0] - (18, 24)))
    assert shifts == {(y, x) for y in range(-2, 3) for x in range(-2, 3)}


def test_recolouring_reaches_every_hue_and_leaves_grey_alone():
    source = np.full((1, 1, 2, 3), 128, np.uint8)
    source[0, 0, 1] = (150, 110, 90)
    pixels = np.concatenate([views(seed, source, recolour=1)[0][:, 0] for seed in range(30)])
    assert np.abs(pixels[:, 0] - 128.0).max() <= 1
    assert len({tuple(order) for order in pixels[:, 1].argsort()}) == 6


def test_exposure_covers_its_range_both_ways():
    grey = np.full((1, 2, 2, 3), 100, np.uint8)
    levels = np.array([views(seed, grey, exposure_stops=1) for seed in range(30)])
    assert 30 <= levels.min() < 55 and 180 < levels.max() <= 220


def test_patches_come_and_go_and_leave_most_of_the_picture():
    changed = np.array([views(seed, patches=3)[0] != SCENE for seed in range(30)]).any(-1)
    shares = changed.mean((2, 3))
    assert shares.max() < 0.4 and (shares[:, 0] != shares[:, -1]).any()
    for moment in (0, 20, -1):
        assert 0.02 < shares[:, moment].mean() < 0.1


def test_a_cover_takes_one_camera_for_a_while_and_never_the_only_one():
    changed = np.array([views(seed, camera_dropout=1) for seed in range(20)]) != SCENE
    shares = changed.any(-1).mean((3, 4))  # by history, camera and frame
    covered = shares > 0
    assert covered.any((0, 2)).all() and not covered.any(2).all(1).any()
    assert covered.sum(2).max() <= 17 and np.median(shares[covered]) > 0.6
    assert np.array_equal(views(0, cameras=["only"], camera_dropout=1)[0], SCENE[STILL])


@pytest.mark.parametrize("size", [(1, 1), (2, 9), (36, 48)])
@pytest.mark.parametrize("count", [1, 2, 40])
def test_any_size_and_length_repeats_with_its_seed(size, count):
    source = SCENE[:, : size[0], : size[1]].copy()
    settings = AugmentationConfig(camera_shift=0.5, patches=8).model_dump()
    for seed in range(10):
        first, again = (views(seed, source, frames=STILL[:count], **settings) for _ in range(2))
        assert np.array_equal(first, again)
