"""A guard that is typed in a smaller unit would be as good as off, so it is refused."""

import math

import pytest
import rclpy
from rclpy.parameter import Parameter

from a1_driver.relay.__main__ import main as relay
from a1_driver.rig import A1Rig
from tfp_core.errors import TfpError
from tfp_driver.driver_node import _with_guard_parameters
from tfp_driver.rig import load_rig

RIG = A1Rig(link="ros1", gripper={"stroke_m": 0.06}, guards={"actuation_delay_s": 0.06})
MISTAKES = {  # By a key's ending: its unit, and the factor to the one typed in its place.
    "_rad_s": ("radians per second", 180 / math.pi),
    "_s": ("seconds", 1000),
    "_rad": ("radians", 180 / math.pi),
    "_m": ("metres", 1000),
    "_nm": ("N m", 1000),
    "_kp": ("N m/rad", 1000),
    "_kd": ("N m s/rad", 1000),
    "velocity": ("radians per second", 180 / math.pi),
    "acceleration": ("radians per second²", 180 / math.pi),
}
KEYS = [
    *(
        f"{section}.{key}"
        for section in ("guards", "tracker", "limits", "box")
        for key in type(getattr(RIG, section)).model_fields
    ),
    "gripper.stroke_m",
    "tool_offset_m",
    "table_margin_m",
    "home_rad",
    "home_opening_m",
]


def load(tmp_path, key, value):
    section, _, name = key.rpartition(".")
    line = f"{section}:\n  {name}: {value}" if section else f"{name}: {value}"
    (tmp_path / "rig.yaml").write_text(f"link: ros1\n{line}\n")
    return load_rig(tmp_path / "rig.yaml")


@pytest.mark.parametrize("key", KEYS)
def test_every_guard_refuses_its_usual_value_in_a_smaller_unit(key, tmp_path):
    unit, factor = next(mistake for end, mistake in MISTAKES.items() if key.endswith(end))
    usual = RIG
    for name in key.split("."):
        usual = getattr(usual, name)
    typed = [factor * value for value in usual] if isinstance(usual, tuple) else factor * usual
    with pytest.raises(TfpError, match=unit):
        load(tmp_path, key, typed)


@pytest.mark.parametrize(
    ("key", "typed", "advice"),
    [
        ("guards.feedback_timeout_s", 250, r"in milliseconds, write 0\.25\)"),
        ("guards.max_tracking_error_rad", 14, r"in degrees, write 0\.244\)"),
        ("table_margin_m", 10, r"in millimetres, write 0\.01\)"),
        (
            "limits.velocity",
            [1, 1, 1, 1, 1, 1, 150],
            r"gripper.*millimetres per second, write 0\.15",
        ),
    ],
)
def test_the_refusal_gives_the_value_that_was_meant(key, typed, advice, tmp_path):
    with pytest.raises(TfpError, match=f"{key}.*{advice}"):
        load(tmp_path, key, typed)


def test_a_guard_given_as_a_node_parameter_has_the_same_range():
    context, typed = rclpy.Context(), [Parameter("feedback_timeout_s", value=250)]
    rclpy.init(context=context)
    node = rclpy.create_node("a1_driver", context=context, parameter_overrides=typed)
    try:
        with pytest.raises(TfpError, match=r"feedback_timeout_s.*milliseconds"):
            _with_guard_parameters(node, RIG)
    finally:
        node.destroy_node()
        context.shutdown()


def test_the_relay_refuses_a_lease_in_milliseconds(monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["relay", "--lease", "50"])
    with pytest.raises(SystemExit):
        relay()
    assert "seconds, not milliseconds" in capsys.readouterr().err
