import pytest

from tfp_core.checkpoint import load_checkpoint, read_info
from tfp_core.config import load_config
from tfp_sim.collection import record_take, scene_for
from tfp_training.data.loading import load_episode
from tfp_training.training.run import train


@pytest.fixture(scope="module")
def episodes(tmp_path_factory):
    config, folder = load_config("tea_steeping"), tmp_path_factory.mktemp("takes")
    with scene_for(config) as scene:
        record_take(scene, config, folder, 0)
    return [load_episode(next(folder.glob("tea_*")), config)]


@pytest.mark.parametrize(
    ("task", "origin"),
    [("tea_steeping", "tea_steeping_plain"), ("tea_steeping_robust", "tea_steeping")],
)
def test_both_tea_configs_can_be_fine_tuned_from_tea_steeping(tmp_path, episodes, task, origin):
    config = load_config(task, ["training.steps=1", "training.episodes_per_step=1"])
    parent = load_checkpoint("tea_steeping")
    info = train(config, episodes, tmp_path / "run", parent=parent, cpu=True)
    assert info.statistics == read_info(origin).statistics
    assert set(info.trained_on) >= set(read_info(origin).trained_on)
