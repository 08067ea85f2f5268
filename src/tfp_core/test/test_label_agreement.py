"""`label_problems` on arms that are imperfect but honest, and on each kind of fault."""

import numpy as np
import pytest
from scipy.signal import lfilter

from tfp_core.bags.agreement import label_problems

JOINTS = ("base", "shoulder", "elbow", "wrist", "gripper")
TIMES_S = np.arange(400) / 40
STAMPS_NS = 10**18 + np.rint(TIMES_S * 1e9).astype(np.int64)
SEEDS = range(8)


def take(seed):
    """States and commands of an arm that lags, sags and is noisy, and whose gripper holds a cup."""
    rng = np.random.default_rng(seed)
    knots_s = np.cumsum(rng.uniform(0.5, 1.5, 14)) - 1
    goals = rng.uniform(-0.7, 0.7, (14, 4)) + rng.uniform(-1, 1, 4)
    arm = np.stack([np.interp(TIMES_S, knots_s, goal) for goal in goals.T], axis=1)
    commands = np.c_[arm, np.where((TIMES_S > 3) & (TIMES_S < 7), 0.0, 0.08)]
    keep = rng.uniform(0.3, 0.8)
    states = commands[0] + lfilter([0, 1 - keep], [1, -keep], commands - commands[0], axis=0)
    states[:, 1] -= 0.04 * np.cos(states[:, 1])
    states[:, 4] = np.maximum(states[:, 4], 0.05)
    return states + rng.normal(0, [0.002] * 4 + [0.0001], states.shape), commands


def problems(states, commands, late_s=0.0):
    return label_problems(STAMPS_NS, states, STAMPS_NS + round(late_s * 1e9), commands, JOINTS)


@pytest.mark.parametrize("unit", [1, 180 / np.pi, 652])
def test_an_honest_arm_is_quiet_in_any_unit(unit):
    for seed in SEEDS:
        assert problems(*(unit * values for values in take(seed))) == [], seed


@pytest.mark.parametrize(
    ("scale", "offset", "kind"),
    [(np.pi / 180, 0, "unit"), (1000, 0, "unit"), (-1, 0, "sign"), (1, np.pi / 2, "offset")],
)
def test_a_wrong_joint_is_named_with_what_mends_it(scale, offset, kind):
    for seed in SEEDS:
        states, commands = take(seed)
        commands[:, 2] = (commands[:, 2] - offset) / scale
        [problem] = problems(states, commands)
        assert (problem.kind, problem.joints, problem.serious) == (kind, ("elbow",), True)
        assert (problem.scale, problem.offset) == pytest.approx((scale, offset), abs=0.03)


@pytest.mark.parametrize("late_s", [-0.6, 0.4])
def test_commands_on_another_clock_are_a_lag(late_s):
    for seed in SEEDS:
        [problem] = [p for p in problems(*take(seed), late_s) if p.kind != "coverage"]
        assert problem.kind == "lag"
        assert float(problem.text.split()[-1]) == pytest.approx(late_s - 0.08, abs=0.06)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda states, _: states[200:, 3].__isub__(2 * np.pi),
        lambda states, _: states[200, 3:4].__iadd__(2),
        lambda _, commands: commands[200, 3:4].__iadd__(2),
    ],
    ids=["wrapped angle", "lost reading", "stray command"],
)
def test_a_step_that_no_arm_can_make_is_a_jump(spoil):
    for seed in SEEDS:
        spoil(*(values := take(seed)))
        jump = next(problem for problem in problems(*values) if problem.kind == "jump")
        assert (jump.joints, jump.serious) == (("wrist",), True) and "at 5.00 s" in jump.text


def test_too_little_to_judge_is_no_problem():
    states, commands = take(0)
    for count in (0, 1, 2, 5):
        stamps_ns = STAMPS_NS[:count]
        assert label_problems(stamps_ns, states[:count], stamps_ns, commands[:count], JOINTS) == []
    assert problems(np.zeros_like(states), np.zeros_like(commands)) == []
