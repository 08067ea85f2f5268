import numpy as np
import pytest

from tfp_training.training.augmentation import augment_into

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


def test_crops_come_from_every_place_inside_the_frame_and_from_no_other():
    out = np.zeros((300, 4, 5, 3), np.uint8)
    augment_into(out, SOURCE, np.zeros(300, np.intp), 0, 0, np.random.default_rng(0))
    inside = {SOURCE[0, y : y + 4, x : x + 5].tobytes() for y in range(3) for x in range(4)}
    assert {crop.tobytes() for crop in out} == inside
