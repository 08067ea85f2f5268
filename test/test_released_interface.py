"""Every verb, flag, launch argument, executable and Python name of the first release remains."""

import importlib
import inspect
import json
import pkgutil
from importlib.metadata import distribution
from pathlib import Path

import pytest
from pydantic import BaseModel

from tfp_core.config import MemoryConfig, Section
from tfp_training import cli

RELEASED = json.loads((Path(__file__).parent / "released/interface_1.json").read_text())


def subclasses(base):
    return {found for child in base.__subclasses__() for found in {child, *subclasses(child)}}


@pytest.mark.parametrize("verb", RELEASED["verbs"])
def test_a_verb_keeps_its_flags(verb, capsys):
    assert cli.main([verb, "--help"]) == 0
    offered = capsys.readouterr().out.replace(",", " ").split()
    assert [flag for flag in RELEASED["verbs"][verb].split() if flag not in offered] == []


@pytest.mark.parametrize("name", RELEASED["launch_arguments"])
def test_a_launch_keeps_its_arguments(name):
    model = importlib.import_module("tfp_bringup").argument_model(name)
    assert set(RELEASED["launch_arguments"][name].split()) - set(model.model_fields) == set()


def test_every_launch_file_is_still_installed():
    packages = pytest.importorskip("ament_index_python.packages")
    folder = Path(packages.get_package_share_directory("tfp_policy"), "launch")
    installed = {path.name.split(".")[0] for path in folder.iterdir()}
    assert set(RELEASED["launch_files"].split()) - installed == set()


@pytest.mark.parametrize("name", RELEASED["executables"])
def test_an_executable_keeps_its_name_and_parameters(name):
    package, executable = name.split()
    assert callable(distribution(package).entry_points[executable].load())
    parameters = set(RELEASED["executables"][name].split())
    assert any(parameters <= set(model.model_fields) for model in subclasses(Section))


def test_python_names_take_their_arguments_in_the_same_places():
    changed = {}
    for name, arguments in RELEASED["python"].items():
        found = pkgutil.resolve_name(name)
        if not arguments or found is MemoryConfig:  # Its keys are tested by use, below.
            continue
        is_model = inspect.isclass(found) and issubclass(found, BaseModel)
        now = list(found.model_fields if is_model else inspect.signature(found).parameters)
        positional = [word for word in arguments.split() if not word.startswith("*")]
        keywords = {word[1:] for word in arguments.split() if word.startswith("*")}
        if now[: len(positional)] != positional or keywords - set(now):
            changed[name] = now
    assert changed == {}


@pytest.mark.parametrize(
    "settings",
    [
        {"kind": "tfp", "ablation": "static_tau", "time_constants": "softplus", "channels": 8},
        {"kind": "history", "history_frames": 7},
        {"kind": "s4d_dt", "s4d_modes": 3, "tau_min_s": 0.2, "tau_max_s": 9.0},
    ],
)
def test_a_memory_config_takes_and_keeps_the_settings_of_its_kind(settings):
    memory = MemoryConfig(**settings)
    assert {key: getattr(memory, key) for key in settings} == settings
    assert MemoryConfig.model_validate(memory.model_dump()) == memory
