import numpy as np

from tfp_training.data.npz import Pictures, read_npz, write_npz

PIXELS = np.arange(24, dtype=np.uint8).reshape(2, 2, 2, 3)
ARRAYS = {
    "stamps": np.array([3, 2**62]),
    "states": np.asfortranarray(np.arange(6, dtype=np.float32).reshape(2, 3)),
    "empty": np.zeros((0, 3)),
}


def written(path):
    pictures = Pictures(PIXELS.shape, (frame.tobytes() for frame in PIXELS))
    write_npz(path, {"outcome": "success"}, {**ARRAYS, "images/top": pictures})
    return path


def test_numpy_reads_an_entry_as_we_do(tmp_path):
    path = written(tmp_path / "entry")
    metadata, arrays = read_npz(path)
    assert metadata == {"outcome": "success"}
    with np.load(path) as theirs:
        for name, expected in {**ARRAYS, "images/top": PIXELS}.items():
            np.testing.assert_array_equal(arrays[name], expected, strict=True)
            np.testing.assert_array_equal(theirs[name], expected, strict=True)
            assert arrays[name].flags.aligned and not arrays[name].flags.writeable


def test_a_changed_byte_anywhere_is_noticed_or_changes_nothing(tmp_path):
    path = written(tmp_path / "entry")
    content = path.read_bytes()
    for place in range(len(content)):
        for mask in (0x01, 0xFF):
            damaged = bytearray(content)
            damaged[place] ^= mask
            path.unlink()
            path.write_bytes(damaged)
            found = read_npz(path)
            if found is not None:
                np.testing.assert_equal(
                    found, ({"outcome": "success"}, {**ARRAYS, "images/top": PIXELS})
                )
