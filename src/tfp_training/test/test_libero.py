"""LIBERO's import and protocol, on made-up files and a stand-in for its simulator."""

import io
import json
import sys
from types import SimpleNamespace

import cv2
import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tfp_core.checkpoint import load_checkpoint
from tfp_core.config import load_config
from tfp_core.errors import TfpError
from tfp_core.runner import Runner
from tfp_training.cli import main
from tfp_training.data.loading import load_dataset
from tfp_training.libero.conventions import hand_state
from tfp_training.libero.rollout import choose_resolution, require_libero_policy
from tfp_training.libero.suites import select_tasks
from tfp_training.libero.trials import Settings, TrialLog
from tiny_pi05 import BACKBONE, SIZES, needs_pi05
from tiny_policies import BACKBONE as DIFFUSION

STEPS = 42
SMALL = ["cameras.0.size=[32, 32]", "cameras.1.size=[32, 32]"]
FILE = "KITCHEN_SCENE10_close_the_top_drawer_demo.hdf5"
ACTIONS = np.arange(STEPS * 7).reshape(STEPS, 7) / 512
STATES = np.arange(STEPS * 8).reshape(STEPS, 8) / 64


def rendered(step, green=0):
    """As the simulator gives it: red counts steps, and the first pixel is white."""
    picture = np.full((32, 32, 3), (step % 256, green, 0), np.uint8)
    picture[0, 0] = 255
    return picture


def write_hdf5(path, original=True, demos=2, actions=ACTIONS):
    with h5py.File(path, "w") as file:
        data = file.create_group("data")
        if original:
            data.attrs["problem_info"] = "{}"
        for number in range(demos):
            data[f"demo_{number}/actions"] = actions
            seen = data.create_group(f"demo_{number}/obs")
            seen["ee_states"], seen["gripper_states"] = STATES[:, :6] + number, STATES[:, 6:]
            seen["agentview_rgb"] = [rendered(step) for step in range(STEPS)]
            seen["eye_in_hand_rgb"] = [rendered(step, 200) for step in range(STEPS)]
    return path


def write_lerobot(root):
    def files(green):
        pictures = (rendered(step, green)[::-1, ::-1, ::-1] for step in range(STEPS))
        return [{"bytes": cv2.imencode(".png", p)[1].tobytes(), "path": ""} for p in pictures]

    columns = {"wrist_image": files(200), "image": files(0)}
    features = {key: {"dtype": "image"} for key in columns}
    columns |= {"state": STATES.tolist(), "actions": ACTIONS.tolist()}
    features |= {key: {"dtype": "float32"} for key in ("state", "actions")}
    columns |= {"frame_index": list(range(STEPS)), "timestamp": np.arange(STEPS) / 10}
    (root / "meta").mkdir(parents=True)
    pq.write_table(pa.table(columns), root / "0.parquet")
    info = {"codebase_version": "v2.0", "fps": 10, "chunks_size": 1000, "features": features}
    (root / "meta/info.json").write_text(json.dumps({**info, "data_path": "0.parquet"}))
    about = {"episode_index": 0, "length": STEPS, "tasks": ["close the top drawer"]}
    (root / "meta/episodes.jsonl").write_text(json.dumps(about))
    return root


@pytest.mark.parametrize(
    ("write", "lag"),
    [(write_hdf5, 1), (lambda path: write_hdf5(path, original=False), 0), (write_lerobot, 0)],
)
def test_imported_takes_are_upright_causal_and_on_simulator_time(tmp_path, caplog, write, lag):
    assert main(["import-libero", str(write(tmp_path / FILE)), "--out", str(tmp_path / "out")]) == 0
    assert ("labelled 10 fps" in caplog.text and "factor of 2" in caplog.text) == (
        write is write_lerobot
    )
    episode = load_dataset(tmp_path / "out", load_config("pi05_libero", SMALL)).episodes[0]
    assert (episode.instruction, episode.warnings) == ("close the top drawer", ())
    assert np.diff(episode.stamps_ns).tolist() == [50_000_000] * (STEPS - 1 - lag)
    assert np.array_equal(episode.states, STATES[: STEPS - lag])
    actions, _ = episode.actions_at(episode.stamps_ns)
    assert np.array_equal(actions[:, :7], ACTIONS[lag:]) and not actions[:, 7].any()
    assert np.array_equal(episode.images["agentview"][5], rendered(5)[::-1, ::-1])
    assert np.array_equal(episode.images["wrist"][5], rendered(5, 200)[::-1, ::-1])


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda path: path.write_bytes(write_hdf5(path).read_bytes()[:9999]), "not a whole LIBERO"),
        (lambda path: write_hdf5(path, actions=ACTIONS[:, :4]), "demo_0: has states"),
        (lambda path: write_hdf5(path, actions=ACTIONS * np.nan), "not finite"),
        (lambda path: write_hdf5(path, demos=0), "no demonstrations"),
        (lambda path: None, "neither .hdf5 files nor"),
    ],
)
def test_a_bad_source_is_named_and_nothing_is_written(tmp_path, capsys, write, message):
    write(tmp_path / FILE)
    assert main(["import-libero", str(tmp_path), "--out", str(tmp_path / "out")]) == 2
    assert message in capsys.readouterr().err and not (tmp_path / "out").exists()


def test_the_hands_rotation_is_continuous_through_half_a_turn():
    for angle in (0, np.pi - 0.1, np.pi + 0.1):
        quaternion = [np.sin(angle / 2), 0, 0, np.cos(angle / 2)]
        observed = {"robot0_eef_pos": [1, 2, 3], "robot0_gripper_qpos": [4, 5]}
        state = hand_state({**observed, "robot0_eef_quat": quaternion})
        assert state == pytest.approx([1, 2, 3, angle, 0, 0, 4, 5])


class Simulator:
    """Succeeds at step 22 after settling from initial state 0, and never from another."""

    def __init__(self, trials, bddl_file_name, **_):
        self.trials, self.task = trials, bddl_file_name
        self.seed = self.reset = self.close = lambda *_: None

    def set_init_state(self, state):
        self.state, self.actions = state, []
        self.trials.append(self.actions)

    def step(self, action):
        self.actions.append(action)
        step = len(self.actions) - 10
        observed = {
            "agentview_image": rendered(step),
            "robot0_eye_in_hand_image": rendered(step, 200),
            "robot0_eef_pos": [step, 0, 0],
            "robot0_eef_quat": [0, 0, 0, 1],
            "robot0_gripper_qpos": [0, 0],
        }
        return observed, 0, (self.state, step) == (0, 22), {}


@pytest.fixture
def libero(monkeypatch, tmp_path):
    """Installs a `libero` of three tasks a suite. Gives each trial's actions, as they are taken."""
    trials = []

    def suite():
        print("LIBERO prints on standard output.")
        return SimpleNamespace(
            n_tasks=3,
            get_task=lambda i: SimpleNamespace(name=f"task_{i}", language=f"do {i}"),
            get_task_init_states=lambda i: [i, 1],
            get_task_bddl_file_path=str,
        )

    names = ("libero_spatial", "libero_object", "libero_goal", "libero_10")
    benchmark = SimpleNamespace(
        __file__=tmp_path / "__init__.py", get_benchmark_dict=lambda: dict.fromkeys(names, suite)
    )
    envs = SimpleNamespace(OffScreenRenderEnv=lambda **given: Simulator(trials, **given))
    monkeypatch.setitem(sys.modules, "libero.libero.benchmark", benchmark)
    monkeypatch.setitem(sys.modules, "libero.libero.envs", envs)
    return trials


def trained(folder, backbone):
    source, takes, run = write_hdf5(folder / FILE), str(folder / "takes"), str(folder / "run")
    assert main(["import-libero", str(source), "--out", takes]) == 0
    small = [*SMALL, f"model.backbone={json.dumps(backbone)}", "training.episodes_per_step=2"]
    options = ["--data", takes, "--out", run, "--steps", "3", "--cpu", "training.precision=fp32"]
    assert main(["train", "pi05_libero", *options, *small]) == 0
    return run


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    return trained(tmp_path_factory.mktemp("libero"), DIFFUSION)


def evaluate(capsys, *arguments):
    capsys.readouterr()
    assert main(["evaluate-libero", *map(str, arguments), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


@needs_pi05
def test_pi05_trains_in_segments_and_is_evaluated(tmp_path, libero, capsys):
    sizes = {**SIZES, "action_width": 8}
    run = trained(tmp_path, {**BACKBONE, "sizes": sizes, "freeze_vision_language": False})
    assert load_checkpoint(run).info.config.model.memory.tau_min_s == 0.25
    result = evaluate(capsys, run, "--suite", "libero_10", "--task", 0, "--trials", 1)
    assert result["mean_success"] == 1 and np.shape(libero) == (1, 32, 7)


def test_a_trial_settles_then_runs_five_actions_a_query(checkpoint, libero, capsys, monkeypatch):
    asked, query = [], Runner.query

    def spy(runner, observation):
        asked.append((runner.snapshot(), observation, query(runner, observation)))
        return asked[-1][2]

    monkeypatch.setattr(Runner, "query", spy)
    evaluate(capsys, checkpoint, "--suite", "libero_goal", "--task", 0, "--trials", 2)
    assert libero[0][:10] == [[0, 0, 0, 0, 0, 0, -1]] * 10
    planned = np.concatenate([answer.chunk.positions[:5, :7] for *_, answer in asked[:5]])
    assert libero[0][10:] == planned[:22].tolist()
    assert [answer.dt_s for *_, answer in asked[:7]] == [0.1, 0.25, 0.25, 0.25, 0.25, 0.1, 0.25]
    assert [before.memory.any() for before, *_ in asked[4:7]] == [True, False, True]
    before, seen, _ = asked[1]
    assert (before.instruction, seen.state[0]) == ("do 0", 5)
    assert np.array_equal(seen.images["wrist"], rendered(5, 200)[::-1, ::-1])


def test_evaluation_renders_what_the_takes_had(checkpoint, libero, capsys, caplog):
    arguments = [checkpoint, "--suite", "libero_goal", "--task", 0, "--trials", 1]
    assert load_checkpoint(checkpoint).info.recorded_size == (32, 32)
    assert evaluate(capsys, *arguments)["settings"]["resolution"] == 32 and not caplog.messages
    assert evaluate(capsys, *arguments, "--resolution", 64)["settings"]["resolution"] == 64
    assert "Rendering 64 pixels, but the policy learnt from 32" in caplog.text


def test_a_checkpoint_without_a_recorded_size_is_rendered_as_before(checkpoint, caplog):
    info = load_checkpoint(checkpoint).info.model_copy(update={"recorded_size": None})
    assert choose_resolution(info, 128) == 128 and not caplog.messages
    assert choose_resolution(info, None) == 256 and "give --resolution 128" in caplog.text


def test_the_question_at_liberos_first_import_is_answered(tmp_path, monkeypatch):
    package = tmp_path / "libero" / "libero"
    package.mkdir(parents=True)
    (package / "__init__.py").write_text("assert input('A custom path? (Y/N): ').lower() == 'n'")
    (package / "benchmark.py").write_text(
        "class Suite: n_tasks, get_task = 0, None\n"
        "def get_benchmark_dict(): return {'libero_10': Suite}"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "stdin", closed := io.StringIO())
    try:
        assert select_tasks(["libero_10"]) == [] and sys.stdin is closed
    finally:
        for name in ("libero", "libero.libero", "libero.libero.benchmark"):
            sys.modules.pop(name, None)


def test_each_suite_has_its_step_limit_and_an_equal_weight(checkpoint, libero, capsys):
    result = evaluate(capsys, checkpoint, "--task", 0, "--trials", 2)
    assert [len(actions) - 10 for actions in libero] == [22, 280, 22, 280, 22, 300, 22, 520]
    assert [(row["successes"], row["trials"]) for row in result["results"]] == [(1, 2)] * 4
    assert result["mean_success"] == 0.5


def test_libero_plus_runs_once_a_task_and_reports_categories(checkpoint, libero, capsys, tmp_path):
    kinds = ["Sensor Noise", "Light Conditions", "Light Conditions"]
    listing = [{"name": f"task_{i}", "category": kind} for i, kind in enumerate(kinds)]
    (tmp_path / "task_classification.json").write_text(json.dumps({"libero_goal": listing}))
    arguments = [checkpoint, "--suite", "libero_goal", "--max-steps", 25]
    result = evaluate(capsys, *arguments)
    assert [(row["category"], row["successes"], row["trials"]) for row in result["categories"]] == [
        ("Sensor Noise", 1, 1),
        ("Light Conditions", 0, 2),
    ]
    assert result["mean_success"] == 0.5
    assert len(evaluate(capsys, *arguments, "--category", "Light Conditions")["tasks"]) == 2


def test_a_killed_evaluation_resumes_from_its_log(checkpoint, libero, capsys, tmp_path):
    log = tmp_path / "trials.jsonl"
    arguments = [checkpoint, "--suite", "libero_goal", "--trials", 2, "--max-steps", 25]
    whole = evaluate(capsys, *arguments, "--log", log)
    assert log.read_text().splitlines()[1] == (
        '{"suite":"libero_goal","task":"task_0","category":"","trial":0,"success":true,"steps":22}'
    )
    log.write_bytes(log.read_bytes()[:-20])
    for _ in range(2):
        assert evaluate(capsys, *arguments, "--log", log) == whole
        assert len(libero) == 7
    kept = log.read_bytes()
    assert main(["evaluate-libero", checkpoint, "--seed", "1", "--log", str(log)]) == 2
    assert "with another seed" in capsys.readouterr().err and log.read_bytes() == kept


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--suite", "libero_gaol"], "Did you mean 'libero_goal'"),
        (["--task", "3"], "Give 0 to 2"),
        (["--category", "Sensor Noise"], "Only LIBERO-plus"),
        ([], "only 2 initial states"),
    ],
)
def test_bad_choices_are_named(checkpoint, libero, capsys, arguments, message):
    assert main(["evaluate-libero", checkpoint, *arguments]) == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "overrides", "message"),
    [
        ("pi05_libero", ["model.action_period_s=0.1"], "20 Hz: a factor of 2"),
        ("pi05_libero", ["model.horizon=4"], "5 steps pass"),
        ("tea_steeping", [], "not LIBERO's"),
    ],
)
def test_a_checkpoint_with_other_time_or_inputs_is_refused(name, overrides, message):
    with pytest.raises(TfpError, match=message):
        require_libero_policy(load_config(name, overrides))


def test_a_log_of_format_1_still_counts(tmp_path):
    path = tmp_path / "trials.jsonl"
    path.write_text(
        '{"format":1,"checkpoint":"c0","seed":7,"resolution":256,"max_steps":null,'
        '"clock_scale":1.0,"clear_memory":false}\n'
        '{"suite":"libero_10","task":"stove","category":"","trial":2,"success":true,"steps":90}\n'
    )
    log = TrialLog(Settings(checkpoint="c0", seed=7, resolution=256), path)
    trial = log.find(SimpleNamespace(suite="libero_10", name="stove"), 2)
    assert (trial.success, trial.steps) == (True, 90)
