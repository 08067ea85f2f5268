"""The success rule, on made-up paths of the infuser."""

import numpy as np
import pytest

from tfp_sim.scenes.immersion import TOUCHING_M, ImmersionJudge

OUT, IN = TOUCHING_M + 0.04, TOUCHING_M - 0.04


def judge(*corners, off_centre_m=0.0, step_s=0.01, **options):
    """Run a path of (seconds, height) corners for 20 s."""
    rule = ImmersionJudge(**options)
    for time_s in np.arange(0, 20, step_s):
        rule.observe(time_s, off_centre_m, np.interp(time_s, *zip(*corners, strict=True)))
    return rule.outcome()


def dip(immersion_s, depth=IN, end=OUT):
    return (1, 2 * TOUCHING_M - depth), (2, depth), (1 + immersion_s, depth), (2 + immersion_s, end)


@pytest.mark.parametrize(
    ("immersion_s", "reason"),
    [(2.495, "too short"), (2.505, "lifted clear"), (3.495, "lifted clear"), (3.505, "too long")],
)
def test_the_tolerance_is_half_a_second_even_between_samples(immersion_s, reason):
    outcome = judge(*dip(immersion_s), step_s=0.07)
    assert outcome.done and outcome.reason.endswith(reason)
    assert outcome.success == (reason == "lifted clear")
    assert outcome.quantities["immersion"] == pytest.approx(immersion_s)
    assert outcome.events["entered_tea"] == pytest.approx(1.5)


@pytest.mark.parametrize(
    ("corners", "reason"),
    [
        ((*dip(3.0), (5.3, IN), (6, OUT)), "went in a second time"),
        (dip(3.0, TOUCHING_M - 0.005, TOUCHING_M + 0.005), "never half under"),
        (dip(2.7, end=TOUCHING_M + 0.01), "timed out: the infuser was not lifted clear"),
        (((1, OUT), (2, IN)), "timed out: the infuser is still in the tea"),
    ],
)
def test_failures_are_named(corners, reason):
    outcome = judge(*corners)
    assert outcome.done and not outcome.success
    assert reason in outcome.reason


def test_a_dip_beside_the_cup_is_no_immersion():
    outcome = judge(*dip(3.0), off_centre_m=0.08)
    assert not outcome.success
    assert outcome.quantities == {"immersion": None}
    assert outcome.spans == {"immersion": ("entered_tea", "left_tea")}


def test_a_verdict_is_final_and_the_timeout_can_be_lifted():
    late = (14, OUT), (15, IN), (17, IN), (18, OUT)
    assert judge(*late).reason.startswith("timed out")
    assert judge(*late, timeout_s=np.inf).success
