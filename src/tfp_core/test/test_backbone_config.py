import pytest

from tfp_core.config import TaskConfig, load_config
from tfp_core.errors import TfpError


def test_a_backbone_without_a_kind_is_the_diffusion_policy():
    assert load_config("tea_steeping", ["model.backbone={width: 64}"]).model.backbone.width == 64


def test_a_pi05_config_survives_json():
    config = load_config("pi05_tiny")
    assert TaskConfig.model_validate_json(config.model_dump_json()) == config
    assert (config.model.backbone.kind, config.model.memory.channels) == ("pi05", 256)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("model.backbone.kind=pi5", "model.backbone: there is no kind 'pi5'. Did you mean 'pi05'"),
        ("model.backbone.state_tokn=true", r"overrides: model.backbone: [^;]*'state_token'\?$"),
        ("model.backbone.sizes.patch=7", "model.backbone.sizes: image_size 48 must be a multiple"),
        ("model.horizon=10", "a chunk must span"),
    ],
)
def test_a_mistake_is_named_once(override, message):
    with pytest.raises(TfpError, match=message):
        load_config("pi05_tiny", [override])


def test_another_kind_replaces_the_inherited_backbone(tmp_path):
    (path := tmp_path / "c.yaml").write_text(
        "extends: pi05_libero\nmodel: {backbone: {kind: diffusion, blocks: 2}}"
    )
    model = load_config(path).model
    assert (model.backbone.kind, model.backbone.blocks, model.horizon) == ("diffusion", 2, 10)


def test_a_base_folder_is_kept_absolute_and_a_hub_name_as_it_is(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "models/pi05").mkdir(parents=True)
    backbone = load_config("pi05_libero", ["model.backbone.base=models/pi05"]).model.backbone
    assert backbone.base == str(tmp_path / "models/pi05")
    assert backbone.tokenizer == "google/paligemma-3b-pt-224"
