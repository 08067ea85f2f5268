"""The manual's program for converting one's own format, run as it is printed."""

import re
import runpy
from pathlib import Path

import pytest

from tfp_core.bags.quality import assess_take
from tfp_core.config import load_config
from tfp_training.data.loading import load_dataset

PAGE = Path(__file__).parents[3] / "docs/data.md"


def test_it_writes_a_take_that_trains(tmp_path, monkeypatch):
    program = re.search(
        r"## Converting your own format.*?```python\n(.*?)```", PAGE.read_text(), re.DOTALL
    )
    monkeypatch.chdir(tmp_path)
    Path("convert.py").write_text(program[1])
    runpy.run_path("convert.py")
    assert assess_take("takes/wave_0001").problems == []
    [episode] = load_dataset("takes", load_config("wave.yaml"), vet=True).episodes
    assert (len(episode), episode.images["front"][40, 0, 0, 0]) == (80, 100)
    assert episode.actions[40] == pytest.approx([0.41, 1.0])
