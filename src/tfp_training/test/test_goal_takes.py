"""Each take's own goal, from collection through annotation to training and evaluation."""

import json
from dataclasses import replace

import pytest

from goal_tasks import goal_config, write_goal_take
from sample_takes import write_take
from tfp_core.bags import Bag, find_bags
from tfp_core.bags.quality import assess_take
from tfp_core.bags.survey import survey_bags
from tfp_core.checkpoint import read_info
from tfp_core.config import load_config
from tfp_training.cli import main
from tfp_training.data.loading import load_dataset, load_episode
from tfp_training.inspection.draft import draft_config
from tfp_training.training.run import CannotResume, train

CONFIG = goal_config(steps=2, warmup_steps=1, queries_per_episode=4, validation_fraction=0)
ASKED_S = [2.0, 2.5, 3.0, 3.5, 4.0]


def tfp(*arguments):
    return main([str(argument) for argument in arguments])


@pytest.fixture(scope="module")
def takes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("goal_takes")
    for index, asked_s in enumerate(ASKED_S):
        write_goal_take(folder / f"dip_{index}", asked_s)
    return folder


@pytest.mark.parametrize("config", [None, CONFIG])
def test_a_hold_is_judged_against_its_own_takes_goal(takes, tmp_path, config):
    late = write_goal_take(tmp_path / "late", 2.0, 3.0, quantities_s={"dip": 3.0})
    *good, bad = survey_bags([*find_bags(takes), late], config).reports
    assert [(report.goal["hold_s"], report.problems) for report in good] == [
        (asked_s, []) for asked_s in ASKED_S
    ]
    assert bad.reasons == ["the hold lasted 3.00 s, not 2 ± 0.5 s"]


def test_annotating_sets_the_goal_from_what_happened(tmp_path, capsys):
    take = write_goal_take(tmp_path / "late", 2.0, 3.0)
    assert tfp("annotate", take, "--as-held") == 2
    assert "Mark the start and end" in capsys.readouterr().err
    assert tfp("annotate", take, "--mark", 15, "--mark", 45) == 0
    assert assess_take(take).outcome == "failure"
    assert tfp("annotate", take, "--as-held") == 0
    report = assess_take(take)
    assert (report.goal, report.outcome, report.reasons) == ({"hold_s": 3}, "success", [])
    assert load_episode(take, CONFIG).goal == {"hold_s": 3}
    assert tfp("annotate", take, "--goal", "hold_s=9") == 2
    assert "Give 1 to 6" in capsys.readouterr().err
    assert tfp("annotate", take, "--goal", "hold_s=3.2") == 0
    assert load_episode(take, CONFIG).goal == {"hold_s": 3.2}


def test_a_take_without_a_usable_goal_is_left_out_but_a_fixed_hold_counts(tmp_path):
    write_goal_take(tmp_path / "a", None, 2.0)
    write_goal_take(tmp_path / "b", 7.0, 2.5)
    write_take(tmp_path / "c")
    dataset = load_dataset(tmp_path, CONFIG, vet=True)
    assert [episode.goal for episode in dataset.episodes] == [{"hold_s": 3}]
    missing, outside = (reason for _, reason in dataset.skipped)
    assert "hold_s is missing" in missing and "tfp annotate" in missing
    assert "hold_s=7 is outside" in outside


def test_a_policy_accepts_only_what_its_takes_covered(takes, tmp_path, capsys):
    (task := tmp_path / "task.yaml").write_text(CONFIG.model_dump_json())
    assert tfp("train", task, "--data", takes, "--out", tmp_path / "run", "--cpu") == 0
    assert read_info(tmp_path / "run").goal_ranges == {"hold_s": (1.9, 4.1)}
    assert tfp("evaluate", tmp_path / "run", "--goal", "hold_s=5") == 2
    assert "Give 1.9 to 4.1" in capsys.readouterr().err
    beyond = write_goal_take(tmp_path / "beyond", 5.0)
    assert tfp("replay", tmp_path / "run", takes / "dip_0", beyond, "--json") == 0
    result = json.loads(capsys.readouterr().out)
    assert len(result["episodes"]) == 1
    assert "hold_s=5 is outside" in result["skipped"][0]["reason"]


def test_goals_survive_a_drafted_config_and_lerobot(takes, tmp_path):
    (draft := tmp_path / "draft.yaml").write_text(draft_config(assess_take(takes / "dip_0")))
    assert (load_config(draft).goals, load_config(draft).holds_s) == (CONFIG.goals, ("hold_s",))
    pytest.importorskip("pyarrow", reason="needs the lerobot extra")
    assert tfp("export", takes / "dip_0", takes / "dip_1", "--out", tmp_path / "set") == 0
    assert tfp("import", tmp_path / "set", "--out", tmp_path / "back") == 0
    config = load_config(next((tmp_path / "back").glob("*.yaml")))
    goals = [episode.goal for episode in load_dataset(tmp_path / "back", config).episodes]
    assert goals == [{"hold_s": 2.0}, {"hold_s": 2.5}]


def test_collection_demonstrates_the_goal_that_it_stores(tmp_path, capsys):
    collect = "collect", "timed_steeping", "--out", tmp_path, "--episodes", 1
    assert tfp(*collect, "--goal", "hold_s=31") == 2
    assert "Give 2 to 30" in capsys.readouterr().err
    assert tfp(*collect, "--goal", "hold_s=2.2", "--image-size", "32x24") == 0
    with Bag(*find_bags(tmp_path)) as bag:
        assert (bag.take.goal, bag.take.holds_s) == ({"hold_s": 2.2}, (2.2,))
        assert bag.take.quantities_s["immersion"] == pytest.approx(2.2, abs=0.05)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("goals: {hold_s: [0.6, 30]}", "moves take too long"),
        ("goals: {hold_s: [2, 300]}", "max_duration_s is 40"),
        ("goals: {depth_m: [0, 1]}", "neither show nor judge 'depth_m'"),
    ],
)
def test_a_range_that_the_scene_cannot_honour_is_refused(tmp_path, capsys, lines, message):
    (task := tmp_path / "task.yaml").write_text(f"extends: timed_steeping\n{lines}\n")
    assert tfp("collect", task, "--out", tmp_path / "takes") == 2
    assert message in " ".join(capsys.readouterr().err.split())


@pytest.mark.parametrize(("hold_s", "scale"), [(2.4, 1), (7.5, 1), (7.5, 2)])
def test_the_shipped_policy_steeps_as_long_as_its_memory_is_told(capsys, hold_s, scale):
    trial = "--schedule", "5hz", "--trials", 1, "--clock-scale", scale, "--json"
    assert tfp("evaluate", "timed_steeping", "--goal", f"hold_s={hold_s}", *trial) == 0
    (result,) = json.loads(capsys.readouterr().out)["results"]
    assert result["requested_s"] == {"immersion": [hold_s]}
    assert result["event_times_s"] == pytest.approx([hold_s / scale], abs=0.5 * scale)


def test_evaluation_draws_each_trial_s_goal_and_plots_it(tmp_path, capsys):
    trial = "--schedule", "5hz", "--trials", 1, "--seed", 1, "--plot", tmp_path / "holds.png"
    assert tfp("evaluate", "tea_steeping", *trial) == 2
    assert tfp("evaluate", "timed_steeping", *trial, "--save", tmp_path / "trials") == 0
    assert "Immersion error, s" in capsys.readouterr().out
    assert (tmp_path / "holds.png").read_bytes().startswith(b"\x89PNG")
    report = assess_take(*find_bags(tmp_path / "trials"))
    assert report.holds_s == pytest.approx([report.goal["hold_s"]], abs=0.5)


def test_a_run_does_not_resume_with_one_more_goal(takes, tmp_path):
    episodes = load_dataset(takes, CONFIG).episodes
    episodes = [replace(episode, goal={**episode.goal, "depth_m": 0.5}) for episode in episodes]
    train(CONFIG, episodes, tmp_path, cpu=True)
    more = CONFIG.model_copy(update={"goals": {**CONFIG.goals, "depth_m": (0.0, 1.0)}})
    with pytest.raises(CannotResume, match=r"goals\.depth_m was None, and is now \(0.0, 1.0\)"):
        train(more, episodes, tmp_path, resume=True, cpu=True)
