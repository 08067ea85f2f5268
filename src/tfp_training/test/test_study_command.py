import csv
import json
import shutil
from pathlib import Path
from typing import get_args

import pytest
import yaml

from tfp_core.config import MemoryConfig, load_config
from tfp_core.memory.temporal_flow.config import Ablation
from tfp_core.plugins import MEMORIES
from tfp_core.shipped import CONFIG_DIR
from tfp_training.cli import main
from tfp_training.locking import locked
from tfp_training.study import tables
from tfp_training.study.design import load_study, plan_runs, shipped_studies
from tfp_training.study.execution import takes_folder_name
from tfp_training.study.records import Trial, read_record, read_records, write_record
from tfp_training.study.summary import Summary
from tfp_training.training.trainer import Trainer
from tiny_policies import BACKBONE

SAMPLES = Path(__file__).parent / "formats"
RESULTS = CONFIG_DIR.parent / "results"
TINY = {
    "name": "tiny",
    "overrides": [
        *(f"model.backbone.{key}={value}" for key, value in BACKBONE.items()),
        "model.memory.channels=8",
        "training.steps=4",
        "training.save_every=2",
    ],
    "evaluation": {"schedules": ["dropout"]},
    "tasks": {"interception": {"demonstrations": 3, "trials": 1}},
    "methods": {
        "tfp": {"label": "TFP", "seeds": [0, 1]},
        "gru": {"overrides": ["model.memory.kind=gru_dt"]},
        "spare": {"seeds": [], "overrides": ["model.memory.ablation=scalar_tau"]},
    },
    "interventions": {"forget": {"method": "tfp", "schedules": ["5hz"], "forget_at": "vanished"}},
}


def study(folder, *options, design=TINY):
    folder.mkdir(exist_ok=True)
    (folder / "study.yaml").write_text(yaml.safe_dump(design, sort_keys=False))
    places = ["--out", str(folder / "out"), "--work", str(folder / "work")]
    return main(["study", str(folder / "study.yaml"), *places, "--cpu", *options])


def results(folder):
    return {path.stem: read_record(path) for path in (folder / "out" / "trials").glob("*.json")}


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    assert study(folder) == 0
    return folder


def test_a_study_runs_its_grid_on_paired_scenes_and_reports_it(whole):
    found = results(whole)
    assert sorted(found) == [
        f"interception.{n}" for n in ("gru.0", "tfp.0", "tfp.0.forget", "tfp.1")
    ]
    assert {trial.scene for record in found.values() for trial in record.trials} == {1_000_000}
    assert len({record.data for record in found.values()}) == 1
    assert len({record.checkpoint for record in found.values()}) == 3
    assert list(found["interception.tfp.1"].validation_loss) == [2, 4]
    assert found["interception.gru.0"].conditions.config.model.memory.kind == "gru_dt"
    page = (whole / "out" / "tables.md").read_text()
    assert "| TFP | 2 | 0.0 ± 0.0 | 0.0 ± 0.0 |" in page and "| forget | TFP | 5 Hz |" in page
    assert (whole / "out" / "success.png").read_bytes().startswith(b"\x89PNG")
    assert len(list(csv.DictReader((whole / "out" / "counts.csv").open()))) == 4


def test_an_interrupted_shard_resumes_to_the_same_result(whole, tmp_path, monkeypatch, capsys):
    learn, steps = Trainer.learn, []

    def interrupt_once(trainer, batch):
        steps.append(trainer.step)
        if len(steps) == 4:
            raise KeyboardInterrupt
        return learn(trainer, batch)

    monkeypatch.setattr(Trainer, "learn", interrupt_once)
    assert study(tmp_path, "--shard", "2/3") == 130
    assert study(tmp_path, "--shard", "2/3") == 0
    assert study(tmp_path, "--shard", "2/3") == 0
    assert steps == [0, 1, 2, 3, 2, 3]
    ((name, resumed),) = results(tmp_path).items()
    assert resumed.model_dump(exclude={"cpu_s"}) == results(whole)[name].model_dump(
        exclude={"cpu_s"}
    )
    capsys.readouterr()
    assert study(tmp_path, "--list") == 0
    assert capsys.readouterr().out.split()[:5] == ["to", "do", "interception.tfp.0", "done", name]


def test_a_run_that_another_process_has_is_left_to_it(whole, tmp_path, capsys):
    shutil.copytree(whole / "out", tmp_path / "out")
    (tmp_path / "out" / "trials" / "interception.tfp.1.json").unlink()
    with locked(tmp_path / "work" / "tiny" / "interception.tfp.1"):
        assert study(tmp_path) == 0
    assert "2 of 3 runs are done" in capsys.readouterr().out


def test_other_weights_and_other_settings_in_the_work_folder_are_refused(whole, tmp_path, capsys):
    shutil.copytree(whole, tmp_path, dirs_exist_ok=True)
    trials = tmp_path / "out" / "trials"
    (trials / "interception.tfp.0.forget.json").unlink()
    plain = trials / "interception.tfp.0.json"
    write_record(plain, read_record(plain).model_copy(update={"checkpoint": "another"}))
    assert study(tmp_path) == 2
    assert "is of other weights" in capsys.readouterr().err
    shutil.rmtree(trials)
    assert (
        study(tmp_path, design={**TINY, "overrides": [*TINY["overrides"], "training.steps=5"]}) == 2
    )
    assert "is now 5. Remove it, or give the study a new name" in capsys.readouterr().err


def test_only_configs_that_record_alike_share_demonstrations():
    changes = ["training.steps=1", "cameras.0.size=[32,24]", "cameras.0.name=wrist", "scene=x"]
    names = [takes_folder_name(load_config("interception", [change])) for change in changes]
    assert names[0] == names[1] and len(set(names)) == 3


def test_results_of_another_experiment_are_refused_and_kept(whole, tmp_path, capsys):
    trials = shutil.copytree(whole / "out", tmp_path / "out") / "trials"
    longer = {**TINY, "overrides": [*TINY["overrides"], "training.steps=5"]}
    assert study(tmp_path, design=longer) == 2
    assert "config.training.steps was 4, and is now 5" in capsys.readouterr().err
    assert results(tmp_path) == results(whole)
    shutil.copy(trials / "interception.tfp.1.json", trials / "copy.json")
    assert study(tmp_path, "--report") == 2
    assert "would count twice" in capsys.readouterr().err
    (trials / "copy.json").write_text(json.dumps({"format": 2}))
    assert study(tmp_path, "--report") == 2
    assert "needs a newer release" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({}, ["--shard", "0/2"], "is not a shard"),
        ({}, ["--method", "tpf"], "there is no method 'tpf'"),
        ({}, ["--report"], "holds no results"),
        ({"format": 2}, [], "needs a newer release"),
        ({"evaluation": {"schedules": ["jiter"]}}, [], "Did you mean 'jitter'?"),
        ({"evaluation": {"forget_at": "cue+1"}}, [], "no event 'cue'"),
        ({"overrides": ["training.step=1"]}, [], "Did you mean 'steps'?"),
        ({"tasks": {"pusht": {"demonstrations": 2}}}, [], "needs a simulator scene"),
        ({"interventions": {"x": {"method": "lstm"}}}, [], "there is no method 'lstm'"),
    ],
)
def test_bad_input_is_refused_before_any_work(tmp_path, capsys, changes, options, message):
    assert study(tmp_path, *options, design={**TINY, **changes}) == 2
    assert message in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["study.yaml"]


def test_rates_weigh_tasks_equally_and_spread_is_over_seeds():
    sample = read_record(SAMPLES / "study_record_1.json")

    def record(task, seed, won, of):
        trials = [Trial(schedule="5hz", scene=n, success=n < won) for n in range(of)]
        return sample.model_copy(update={"task": task, "seed": seed, "trials": tuple(trials)})

    counts = [("a", 0, 10, 10), ("b", 0, 0, 90), ("a", 1, 5, 10), ("b", 1, 9, 90), ("a", 2, 0, 10)]
    summary = Summary(record(*count) for count in counts)
    both = summary.rate(["a", "b"], sample.method)
    assert both.by_seed == pytest.approx((0.5, 0.3))
    assert (both.mean, both.spread) == pytest.approx((0.4, 0.1414), abs=1e-4)
    first = summary.rate(["a"], sample.method, "5hz")
    assert (first.successes, first.trials) == (15, 30)
    assert first.interval == pytest.approx((0.3315, 0.6685), abs=1e-4)
    assert summary.rate(["a"], sample.method, "10hz") is None


def test_format_1_still_opens():
    design = load_study(SAMPLES / "study_1.yaml")
    assert [run.name for run in plan_runs(design)] == [f"button_press.tfp.{n}" for n in (0, 1)]
    record = read_record(SAMPLES / "study_record_1.json")
    assert record.conditions.config.training.cadence_s is None
    assert [(t.scene, t.success) for t in record.trials] == [(1_000_000, True), (1_000_001, True)]


def test_every_memory_and_ablation_is_one_command_away():
    design = load_study("timing")
    runs = plan_runs(design, ["button_press"], list(design.methods), [0])
    memories = [run.config.model.memory for run in runs]
    built_in = {kind for kind in MEMORIES.names() if MemoryConfig(kind=kind).is_built_in}
    assert {memory.kind for memory in memories} == built_in
    assert {memory.ablation for memory in memories} == {None, *get_args(Ablation)}
    budgets = {run.config.training.model_copy(update={"compile": False}) for run in runs}
    assert [budget.cadence_s for budget in budgets] == [None]


@pytest.mark.parametrize("name", shipped_studies())
def test_the_published_tables_are_complete_and_follow_from_the_raw_results(name):
    design = load_study(name)
    records = read_records(design, RESULTS / name)
    done = {(record.task, record.method, record.seed) for record in records}
    assert {(run.task, run.method, run.seed) for run in plan_runs(design)} <= done
    assert len({(record.task, record.data) for record in records}) == len(design.tasks)
    assert (RESULTS / name / "counts.csv").read_text() == tables.as_csv(design, Summary(records))
    assert tables.overview(design, Summary(records)) in (RESULTS / name / "tables.md").read_text()


def planned(tmp_path, **changes):
    (tmp_path / "study.yaml").write_text(yaml.safe_dump(TINY | changes))
    return {run.seed: list(run.trials) for run in plan_runs(load_study(tmp_path / "study.yaml"))}


def test_an_intervention_is_never_dropped_in_silence(tmp_path, caplog):
    methods = {"tfp": {"seeds": [1, 2]}}
    assert planned(tmp_path, methods=methods) == {1: ["", "forget"], 2: [""]}
    assert caplog.messages == []
    planned(tmp_path, methods=methods, interventions={"late": {"method": "tfp", "seeds": [2, 3]}})
    assert "'late' asks for seed 3 of method 'tfp'" in caplog.text


def test_a_label_stays_text_in_tables_and_figures(whole, tmp_path):
    shutil.copytree(whole / "out", tmp_path / "out")
    label = "TFP ($\\textsc{ours}$) | <b>*x*</b>\n\x1b[2J gru_dt"
    methods = TINY["methods"] | {"tfp": {"label": label, "seeds": [0, 1]}}
    assert study(tmp_path, "--report", design=TINY | {"methods": methods}) == 0
    row = r"| TFP (\$\\textsc{ours}\$) \| \<b\>\*x\*\</b\> \\x1b\[2J gru_dt | 2 |"
    assert row in (tmp_path / "out" / "tables.md").read_text()
