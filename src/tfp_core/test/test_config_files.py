from pathlib import Path

import pytest

from tfp_core.config import load_config, shipped_tasks
from tfp_core.errors import TfpError

SAMPLE = Path(__file__).parent / "formats" / "config_1.yaml"
TEXT = SAMPLE.read_text()


def load(tmp_path, content, *overrides):
    path = tmp_path / "task.yaml"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_config(path, overrides)


def test_format_1_still_loads():
    config = load_config(SAMPLE)
    assert config.observation_topics == ("camera/static/image_raw", "joint_states")
    assert (config.training.learning_rate, config.cameras[0].crop) == (1e-4, (0.1, 0, 0.9, 1))


@pytest.mark.parametrize("name", shipped_tasks())
def test_shipped_configs_load(name):
    assert load_config(name).robot.joints


@pytest.mark.parametrize(
    "content",
    [
        TEXT.encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        TEXT.replace("\n", "\r\n"),
        TEXT.replace("0.0001", "1e-4"),
        TEXT.replace("topic: camera", "topic: /camera"),
    ],
    ids=["bom", "utf-16", "crlf", "exponent", "slash"],
)
def test_the_way_it_is_typed_makes_no_difference(tmp_path, content):
    assert load(tmp_path, content) == load_config(SAMPLE)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (TEXT.replace("learning_rate", "learning_rat"), "training: .*Did you mean 'learning_rate'"),
        (TEXT.replace("0.0001", "fast"), "training.learning_rate: .*'fast'"),
        (TEXT.replace("0.0001", ".nan"), "training.learning_rate"),
        (TEXT.replace("name: dip", "name: ../dip"), "name: .*only letters"),
        (TEXT.replace("format: 1", "format: 2"), "needs a newer release"),
        (TEXT + "name: again\n", "line .*'name' is given twice"),
        (TEXT + "model: {horizon: 8}\n", "must span 1.5 s"),
        (TEXT + "\tscene: tea\n", "line .*not valid YAML"),
        (TEXT + "extends: task.yaml\n", "leads back"),
        (TEXT + "#" * 2**20, "at most 1 MiB"),
        ("a: &a [*a, *a]", "expands to over"),
        ("", "expected lines"),
        (b"name: \xff\xfe\x00", "Save it as UTF-8"),
    ],
    ids=lambda value: value if len(value) < 45 and isinstance(value, str) else "",
)
def test_a_fault_is_named(tmp_path, content, message):
    with pytest.raises(TfpError, match=f"task.yaml.*{message}"):
        load(tmp_path, content)


def test_overrides_and_parents(tmp_path):
    config = load(tmp_path, "extends: tea_steeping\nname: mine", "cameras.1.size=[64,48]")
    assert (config.name, config.holds_s, config.cameras[1].size) == ("mine", (3.0,), (64, 48))
    with pytest.raises(TfpError, match=r"no place 'cameras.5.size'"):
        load_config("tea_steeping", ["cameras.5.size=[64,48]"])
    with pytest.raises(TfpError, match="Did you mean 'tea_steeping'"):
        load_config("tea_steping")
