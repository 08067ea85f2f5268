import json

import numpy as np
import pytest

from tfp_core.bags import Bag
from tfp_core.bags.annotations import Annotations, write_annotations
from tfp_core.errors import TfpError
from tfp_training.cli import main
from tfp_training.probe.plot import draw_memory
from tfp_training.probe.readouts import Span, read_motion, read_time
from tfp_training.probe.ridge import Ridge
from tfp_training.probe.traces import Trace
from tiny_policies import random_checkpoint, tiny_config


def trace(rng, remembers=True):
    """Three decaying traces of a cue, beside features that are noise."""
    times_s, cue_s = np.arange(100) / 10, rng.uniform(0.5, 4)
    age_s = (times_s - cue_s)[:, None]
    memory = np.exp(-age_s / np.array([4, 8, 30])) * (age_s > 0)
    if not remembers:
        memory = rng.normal(size=(100, 3))
    frames, none = np.zeros((100, 6, 8, 3), np.uint8), np.zeros((100, 0))
    events = {"cue": cue_s, "off": cue_s + 0.6, "go": cue_s + 5}
    return Trace(times_s, events, frames, rng.normal(size=(100, 4)), memory, none, none, 0.1)


def probe(capsys, *arguments):
    assert main(["probe", *map(str, arguments), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_ridge_is_the_closed_form_on_standardised_features():
    features = np.array([[0.0, 7], [2, 7], [4, 7], [6, 7]])
    fitted = Ridge.fit(features, np.array([1.0, 2, 3, 4]), penalty=4)
    assert fitted(np.array([[3.0, 7], [9, 1e6]])) == pytest.approx([2.5, 4.0])  # half the slope


@pytest.mark.parametrize("remembers", [True, False])
def test_time_is_found_only_where_it_is(remembers):
    rng = np.random.default_rng(0)
    findings = read_time([trace(rng, remembers) for _ in range(160)], Span("cue", "off", "go"))
    errors_s = {name: figures["time_mae_s"] for name, figures in findings.figures.items()}
    assert (findings.fitted, len(findings.held_out)) == (128, 32)
    assert errors_s["observation"] > 0.9 and 0.5 < errors_s["episode clock"] < 0.9
    assert errors_s["memory"] < 0.1 if remembers else errors_s["memory"] > 0.9
    assert draw_memory(findings, "cue", "").axes[-1].get_xlabel() == "Seconds since cue"


def test_motion_is_read_before_the_arm_moves():
    rng, traces = np.random.default_rng(0), []
    for index in range(120):
        velocity = (0.08, 0.12, 0.16)[index % 3] * (-1) ** index
        traces.append(Trace(**{**vars(trace(rng, False)), "velocity_m_s": velocity}))
        traces[-1].memory[6, :2] = velocity, abs(velocity)
        traces[-1].features[7:, 0] = velocity  # too late to count
    figures = read_motion(traces).figures
    assert figures["memory"] == pytest.approx(
        {"velocity_mae_m_s": 0, "speed_mae_m_s": 0, "direction_accuracy": 1}, abs=1e-4
    )
    assert figures["observation"]["velocity_mae_m_s"] > 0.1


def test_too_little_to_fit_is_an_error():
    traces = [trace(np.random.default_rng(seed)) for seed in range(12)]
    with pytest.raises(TfpError, match="Did you mean 'cue'"):
        read_time(traces, Span("cues", "cues"))
    with pytest.raises(TfpError, match="Only 0 episodes"):
        read_time(traces, Span("cue", "go", "off"))


def test_the_shipped_memory_tells_the_time_of_a_press_in_bags(tmp_path, capsys):
    data, picture = tmp_path / "data", tmp_path / "memory.png"
    collect = ["collect", "button_press", "--episodes", "10", "--seed", "900", "--out", str(data)]
    assert main(collect) == 0
    capsys.readouterr()
    result = probe(capsys, "button_press", "--data", data, "--plot", picture)
    assert (result["target"], result["fitted"], result["held_out"]) == ("time since pressed", 8, 2)
    errors_s = {name: figures["time_mae_s"] for name, figures in result["readouts"].items()}
    assert errors_s["memory"] < errors_s["observation"] / 2
    assert picture.read_bytes().startswith(b"\x89PNG")
    for take in data.iterdir():
        with Bag(take) as bag:
            marks = [{"name": "", "stamp_ns": event.stamp_ns} for event in bag.take.events[:2]]
        write_annotations(take, Annotations(events=marks))
    marked = probe(capsys, "button_press", "--data", data, "--since", "mark_1", "--until", "mark_2")
    assert marked["readouts"] == result["readouts"]


def test_the_shipped_memory_tells_the_targets_direction(capsys):
    result = probe(capsys, "interception", "--episodes", 10)
    assert result["readouts"]["memory"]["direction_accuracy"] == 1


def test_bad_input_is_one_message(tmp_path, capsys):
    random_checkpoint(tmp_path / "own")
    random_checkpoint(tmp_path / "reactive", tiny_config(memory={"kind": "none"}))
    (tmp_path / "taken.png").write_text("mine")
    for arguments, message in [
        ([tmp_path / "reactive"], "has no memory to probe"),
        ([tmp_path / "own"], "Give --since EVENT"),
        (["button_press", "--since", "presed"], "Did you mean 'pressed'?"),
        (["button_press", "--plot", tmp_path / "memory.txt"], "give --plot a .png"),
        (["button_press", "--plot", tmp_path / "taken.png"], "exists"),
    ]:
        assert main(["probe", *map(str, arguments)]) == 2
        assert message in capsys.readouterr().err
    assert (tmp_path / "taken.png").read_text() == "mine"
