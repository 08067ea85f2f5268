"""The manual keeps up with the code."""

import re

import pytest

from tfp_bringup import argument_model
from tfp_bringup.manager_node import ManagerParameters
from tfp_console.parameters import PageSettings
from tfp_core import config
from tfp_core.shipped import CONFIG_DIR
from tfp_policy.policy_parameters import PolicyParameters
from tfp_recorder.parameters import TeleopParameters
from tfp_training.study import design

ROOT = CONFIG_DIR.parent
SECTIONS = ["Task", "Robot", "Camera", "Observation", "Model", "Diffusion", "Memory", "Training"]


@pytest.mark.parametrize(
    ("page", "models"),
    [
        ("config.md", [getattr(config, f"{name}Config") for name in SECTIONS]),
        ("running.md", [argument_model("tea_steeping"), PolicyParameters, ManagerParameters]),
        ("console.md", [PageSettings]),
        ("teleoperation.md", [TeleopParameters]),
        ("study.md", [design.Study, design.Task, design.Method, design.Intervention]),
    ],
)
def test_every_setting_is_documented(page, models):
    text = (ROOT / "docs" / page).read_text()
    names = {name for model in models for name in model.model_fields}
    assert {name for name in names if not re.search(rf"[`.]{name}[`.]", text)} == set()


def test_links_lead_somewhere():
    broken = []
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            path = page.parent / target if target else page
            headings = (
                re.findall(r"^#+ (.*)", path.read_text(), re.M) if anchor and path.exists() else []
            )
            anchors = [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
            if not path.exists() or (anchor and anchor not in anchors):
                broken.append((page.name, target, anchor))
    assert broken == []


def test_the_memory_example_runs():
    text = (ROOT / "docs" / "architecture.md").read_text()
    names = {}
    exec(re.search(r"```python\n(.*?)```", text, re.S)[1], names)  # noqa: S102
    assert names["states"].shape == (8, 50, 128)
