"""The wrapper against transformers' own pi0.5, and the memory's place in it."""

import math
import string

import pytest
import torch
from safetensors.torch import load_file, save_file
from torch.nn.functional import pad

from tfp_core.backbones.base import Frames
from tfp_core.config import load_config
from tfp_core.errors import TfpError
from tfp_core.policy import Policy, make_backbone
from tiny_pi05 import UNIT, needs_pi05, pi05_config, pi05_policy, save_base

pytestmark = needs_pi05

INSTRUCTIONS = ["Dip it.", "Lift the_lid\nslowly."]  # of two lengths, so that one is padded


def frames(instructions=INSTRUCTIONS, size=(32, 32)):
    random, count = torch.Generator().manual_seed(1), len(instructions)
    images = {
        name: torch.randint(256, (count, *size, 3), dtype=torch.uint8, generator=random)
        for name in ("static", "wrist")
    }
    return Frames(images, torch.randn(count, 2, generator=random), instructions)


def noise(count=2, seed=2):
    return torch.randn(count, 16, 2, generator=torch.Generator().manual_seed(seed))


@torch.no_grad()
def query(policy, given=None, memory=0.0):
    given = given or frames()
    count = len(given.state)
    state = policy.memory.initial_state(count) + memory
    return policy(given, state, torch.full((count,), 0.1), noise(count))


@pytest.fixture(scope="module")
def tokenizer(tmp_path_factory):
    from tokenizers import Tokenizer, models
    from transformers import PreTrainedTokenizerFast

    special = {"pad_token": "<pad>", "unk_token": "<unk>", "bos_token": "<bos>"}
    vocabulary = {token: i for i, token in enumerate([*special.values(), *string.printable])}
    letters = Tokenizer(models.BPE(vocabulary, [], unk_token="<unk>"))
    folder = tmp_path_factory.mktemp("tokenizer")
    PreTrainedTokenizerFast(tokenizer_object=letters, **special).save_pretrained(folder)
    return str(folder)


def native_inputs(policy, given, state=None):
    """The model's inputs, as transformers' own processor makes them."""
    from transformers import AutoTokenizer, PI05Processor, SiglipImageProcessorPil

    from tfp_core.backbones.pi05.prompts import STATE_RANGE

    pictures = SiglipImageProcessorPil(size={"height": 32, "width": 32})
    pictures.image_seq_length = 4
    words = AutoTokenizer.from_pretrained(policy.backbone.config.tokenizer)
    bounds = {"state_q01": [-STATE_RANGE] * 2, "state_q99": [STATE_RANGE] * 2}
    processor = PI05Processor(pictures, words, **bounds)
    images = [[view[i].numpy() for view in given.images.values()] for i in range(len(given.state))]
    inputs = dict(processor(images, given.instructions, state=state))
    ids, native_id = inputs["input_ids"], policy.backbone.pi05.config.vlm_config.image_token_id
    inputs["input_ids"] = ids.masked_fill(ids == processor.image_token_id, native_id)
    return {key: value for key, value in inputs.items() if key != "token_type_ids"}


def plain_policy(tokenizer, action_width, **backbone):
    policy = pi05_policy(
        backbone={"tokenizer": tokenizer, "state_token": False, **backbone},
        sizes={"action_width": action_width},
    )
    for weight in policy.memory_projection.parameters():
        torch.nn.init.zeros_(weight)
    return policy


@pytest.mark.parametrize("state_in_prompt", [False, True])
def test_without_memory_or_state_token_actions_equal_transformers(tokenizer, state_in_prompt):
    policy, given = plain_policy(tokenizer, 2, state_in_prompt=state_in_prompt), frames()
    inputs = native_inputs(policy, given, given.state if state_in_prompt else None)
    theirs = policy.backbone.pi05.sample_actions(noise=noise(), **inputs)
    torch.testing.assert_close(query(policy, memory=0.5)[0], theirs)
    assert (theirs - noise()).abs().mean() > 0.1


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"prompt": "base"}, "Task: Lift the lid slowly., State: 7 255;\nAction: "),
        ({"state_in_prompt": True}, "Task: Lift the lid slowly., State: 7 255;\nAction: "),
        ({"prompt": "instruction"}, "Lift the lid slowly.\n"),
        ({}, "Task: Lift the lid slowly.;\nAction: "),  # checkpoints from before the setting
    ],
)
def test_each_prompt_is_spelt_as_its_source_spells_it(settings, expected):
    backbone, given, seen = pi05_policy(backbone=settings).backbone, frames(), []
    backbone.pi05.model.get_input_embeddings().register_forward_pre_hook(
        lambda _, ids: seen.append(ids[0])
    )
    state = torch.tensor([[0.0, 0.0], [-2.19, 9.0]])
    _, prefix = backbone.observe(Frames(given.images, state, INSTRUCTIONS), torch.tensor([1, 0]))
    start, *spelt = seen[-1][0][prefix.mask[0, 8:] == 1].tolist()
    assert (start, bytes(token - 3 for token in spelt).decode()) == (2, expected)


def test_the_shipped_configs_use_openpis_prompts_and_fine_tuning_keeps_the_parents(caplog):
    tea, libero = (load_config(f"pi05_{n}").model.backbone for n in ("tea_steeping", "libero"))
    assert (tea.completed(None).prompt, libero.completed(None).prompt) == ("base", "instruction")
    assert not caplog.messages
    released = type(tea).model_validate(tea.model_dump(exclude={"prompt"}))
    assert tea.completed(released) == released and "stays 'task'" in caplog.text
    assert released.completed(None).prompt == "task" and "never trained" in caplog.text


@pytest.mark.parametrize("action_width", [2, 5])
def test_the_loss_equals_transformers_on_the_columns_that_are_not_padding(tokenizer, action_width):
    policy, given = plain_policy(tokenizer, action_width), frames()
    backbone, actions, level = policy.backbone, noise(seed=3), torch.tensor([0.1, 0.8])
    backbone.pi05.config.loss_reduction = "none"
    theirs = backbone.pi05(
        actions=pad(actions, (0, action_width - 2)),
        noise=pad(noise(), (0, action_width - 2)),
        timestep=backbone.flow_time(level),
        **native_inputs(policy, given),
    ).loss
    ours = backbone.errors(backbone.observe(given)[1], torch.zeros(2, 24), actions, noise(), level)
    torch.testing.assert_close(ours, theirs[..., :2])


def test_training_times_follow_the_models_own_law():
    times = pi05_policy().backbone.flow_time(torch.linspace(0, 1, 10_001))
    assert float(times.mean()) == pytest.approx(0.001 + 0.999 * 1.5 / 2.5, abs=1e-3)


def test_the_prefix_and_memory_run_once_and_the_condition_is_constant_across_solver_steps():
    policy, calls, native, seen = pi05_policy(), [], [], []
    model = policy.backbone.pi05
    once = [model.model.vlm.vision_tower, policy.memory, model.model.vlm.language_model]
    for module in once:
        module.register_forward_hook(lambda module, *_: calls.append(module))
    model.embed_action_time.register_forward_hook(lambda *hooked: native.append(hooked[2][1]))
    for norm in (model.model.dit.layers[0].input_layernorm, model.model.dit.norm):
        norm.register_forward_pre_hook(lambda _, given: seen.append(given[1]))
    _, step = query(policy)
    assert [calls.count(module) for module in once] == [1, 1, 1]
    assert (len(native), len(seen)) == (3, 6)
    for index, condition in enumerate(seen):
        torch.testing.assert_close(condition - native[index // 2], policy.condition(step.state))


def test_the_projection_starts_at_a_fiftieth_of_the_default_with_no_bias():
    projection = Policy(pi05_config(), UNIT).memory_projection
    assert 0.018 < float(projection.weight.detach().abs().max()) * math.sqrt(16) <= 0.02
    assert not projection.bias.any()


def test_memory_state_token_and_instruction_each_change_the_actions():
    policy, given = pi05_policy(memory={"kind": "none"}), frames()
    chunk = query(policy)[0]
    for changed in (
        Frames(given.images, given.state + 1, given.instructions),
        Frames(given.images, given.state, INSTRUCTIONS[::-1]),
    ):
        assert (query(policy, changed)[0] - chunk).abs().max() > 1e-3
    policy = pi05_policy()
    assert (query(policy, memory=0.5)[0] - query(policy)[0]).abs().max() > 1e-3


@pytest.mark.parametrize("language", [False, True])
def test_the_memory_reads_the_instruction_only_if_configured(language):
    policy = pi05_policy(backbone={"language_in_memory": language})
    first, second = (query(policy, frames([text]))[1].state for text in INSTRUCTIONS)
    assert torch.equal(first, second) != language


def test_a_query_does_not_depend_on_the_rest_of_its_batch():
    policy, given = pi05_policy(), frames()
    alone = Frames({k: v[:1] for k, v in given.images.items()}, given.state[:1], INSTRUCTIONS[:1])
    torch.testing.assert_close(query(policy, alone)[0], query(policy)[0][:1], atol=1e-5, rtol=0)


def test_a_bfloat16_prefix_stays_close_and_the_memory_stays_float32():
    policy = pi05_policy(backbone={"frozen_dtype": "bfloat16"})
    policy.load_state_dict((exact := pi05_policy()).state_dict())
    chunk, step = query(policy)
    assert policy.backbone.pi05.model.vlm.dtype == torch.bfloat16
    assert chunk.dtype == step.state.dtype == torch.float32
    assert (chunk - query(exact)[0]).abs().max() < 0.05


def test_pictures_keep_their_shape_on_a_black_square():
    from tfp_core.backbones.pi05.inputs import square_pixels

    red = torch.tensor([255, 0, 0], dtype=torch.uint8).expand(1, 48, 96, 3)
    expected = torch.full((1, 3, 32, 32), -1.0)
    expected[:, 0, 8:24] = 1
    torch.testing.assert_close(square_pixels(red, 32), expected)


@pytest.mark.parametrize("name", ["pi05_tea_steeping", "pi05_libero"])
def test_the_full_size_has_the_published_shapes(name):
    from transformers import PI05Config, PI05ForConditionalGeneration

    config = load_config(name, ["model.backbone.base=null", "model.backbone.tokenizer=bytes"])
    with torch.device("meta"):
        backbone, published = make_backbone(config), PI05ForConditionalGeneration(PI05Config())
        projection = backbone.make_projection(config.model.memory.channels)
    shapes = {key: tuple(value.shape) for key, value in backbone.pi05.state_dict().items()}
    assert shapes == {key: tuple(value.shape) for key, value in published.state_dict().items()}
    assert shapes["model.vlm.language_model.embed_tokens.weight"] == (257152, 2048)
    assert shapes["model.dit.layers.17.input_layernorm.dense.weight"] == (3072, 1024)
    assert shapes["action_out_proj.weight"] == (32, 1024)
    assert projection.weight.shape == (1024, 256)


def test_a_base_loads_whole_under_its_published_names(tmp_path):
    saved = save_base(tmp_path).state_dict()
    loaded = make_backbone(pi05_config({"base": str(tmp_path)})).pi05.state_dict()
    torch.testing.assert_close(loaded, saved, atol=0, rtol=0)


def rename_a_tensor(path):
    tensors = load_file(path)
    tensors["action_out.bias"] = tensors.pop("action_out_proj.bias")
    save_file(tensors, path)


@pytest.mark.parametrize(
    ("damage", "sizes", "message"),
    [
        (rename_a_tensor, {}, "1 missing, such as action_out_proj.bias; 1 unexpected"),
        (lambda path: None, {"expert_feedforward": 48}, "6 of the wrong shape"),
        (lambda path: None, {"layers": 1}, "unexpected"),
        (lambda path: path.write_bytes(path.read_bytes()[:9999]), {}, "Download it again"),
        (lambda path: path.rename(path.with_name("pytorch_model.bin")), {}, "cannot be loaded"),
        (lambda path: path.parent.rename(path.parent.with_name("moved")), {}, "no such folder"),
    ],
)
def test_a_damaged_or_mismatched_base_is_an_error(tmp_path, damage, sizes, message):
    save_base(base := tmp_path / "base")
    damage(base / "model.safetensors")
    with pytest.raises(TfpError, match=f"{base}.*{message}"):
        make_backbone(pi05_config({"base": str(base)}, sizes))


def test_a_gated_model_says_how_to_get_in(monkeypatch):
    from huggingface_hub.errors import GatedRepoError
    from transformers import AutoTokenizer

    def refuse(*_, **__):
        raise OSError("You are trying to access a gated repo.") from GatedRepoError.__new__(
            GatedRepoError
        )

    monkeypatch.setattr(AutoTokenizer, "from_pretrained", refuse)
    with pytest.raises(TfpError, match=r"'some/model': is gated.*hf auth login"):
        make_backbone(pi05_config({"tokenizer": "some/model"}))


def test_a_tokenizer_without_its_vocabulary_is_an_error(tmp_path):
    (tmp_path / "tokenizer_config.json").write_text('{"tokenizer_class": "GemmaTokenizer"}')
    with pytest.raises(TfpError, match=f"tokenizer '{tmp_path}'"):
        make_backbone(pi05_config({"tokenizer": str(tmp_path)}))


def test_what_does_not_fit_the_model_is_refused_not_cut():
    with pytest.raises(TfpError, match="Shorten the instruction"):
        query(pi05_policy(), frames(["stir " * 50]))
    with pytest.raises(TfpError, match=r"sizes\.vocabulary is 64"):
        query(pi05_policy(sizes={"vocabulary": 64}))
    with pytest.raises(TfpError, match="commands at most 1"):
        pi05_policy(sizes={"action_width": 1})
