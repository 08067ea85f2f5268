"""Each judge, on made-up samples at 100 Hz."""

import pytest

from tfp_sim.scenes.button import PressJudge
from tfp_sim.scenes.counting import CountingJudge
from tfp_sim.scenes.heating import HeatingJudge
from tfp_sim.scenes.interception import InterceptionJudge
from tfp_sim.scenes.passage import PassageJudge


def judged(judge, sample, until_s=40):
    for step in range(1, round(100 * until_s) + 1):
        judge.observe(step / 100, *sample(step / 100))
    return judge.outcome()


def within(time_s, *spans):
    return any(begin - 1e-6 <= time_s < end - 1e-6 for begin, end in spans)


def press(*spans, height_m=0.31, until_s=40):
    def sample(t):
        return within(t, *spans), height_m if t > spans[-1][1] + 0.5 else 0.05

    return judged(PressJudge(), sample, until_s)


@pytest.mark.parametrize(
    ("length_s", "reason"), [(2.99, "too short"), (3.0, ""), (3.5, ""), (3.51, "too long")]
)
def test_a_press_lasts_from_3_to_3_5_seconds(length_s, reason):
    outcome = press((1.1, 1.1 + length_s))
    assert outcome.done and outcome.success == (not reason) and reason in outcome.reason
    assert outcome.quantities["press"] == pytest.approx(length_s)


def test_a_press_is_single_continuous_and_followed_by_a_retraction():
    assert "too short" in press((1, 2), (2.01, 4.2)).reason
    assert "second time" in press((1, 4.2), (4.3, 4.4)).reason
    assert "did not rise above 0.30 m" in press((1, 4.2), height_m=0.3).reason
    assert not press((8.5, 11.7)).success  # it would retract after the 12 s timeout


def test_an_overlong_press_is_lost_at_once_and_still_measured():
    held = press((1, 7), until_s=4.6)
    assert held.lost == "the press was too long" and not held.done
    assert press((1, 7)).quantities["press"] == pytest.approx(6)
    assert not press((1, 4.5)).lost


def passage(enters_s, speed=0.3, lined_up=True, arrives=True, collides_s=99):
    def sample(t):
        past_m = min(-0.03 + speed * (t - 2 - enters_s) + 1e-6, 0.15)
        return max(past_m, -0.1), lined_up, arrives and past_m >= 0.15, t >= collides_s

    return judged(PassageJudge(cue_s=2.0), sample)


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"enters_s": 6.0}, "crossed in time"),
        ({"enters_s": 8.79}, "crossed in time"),
        ({"enters_s": 5.99}, "too short"),
        ({"enters_s": -1.0}, "too short"),
        ({"enters_s": 8.85}, "not cleared in time"),
        ({"enters_s": 9.01}, "too long"),
        ({"enters_s": 30}, "timed out: the tool never reached the window"),
        ({"enters_s": 7, "lined_up": False}, "over or around"),
        ({"enters_s": 7, "arrives": False}, "timed out: the tool never reached the goal"),
        ({"enters_s": 7, "collides_s": 9.4}, "collided"),
    ],
)
def test_the_whole_crossing_is_6_to_9_seconds_after_the_cue(changes, reason):
    outcome = passage(**changes)
    assert reason in outcome.reason and outcome.success == (reason == "crossed in time")


@pytest.mark.parametrize(
    ("matched", "touching", "legal", "reason"),
    [
        ((1.89, 9), (2, 3), True, "landed"),
        ((1.89, 2), (2, 2.11), True, "landed"),
        ((1.9, 9), (2, 3), True, "did not match"),
        ((1, 1.99), (2, 3), True, "did not match"),
        ((1, 9), (2, 2.1), True, "did not last"),
        ((1, 9), (2, 3), False, "not the fingertips"),
        ((0, 9), (0.5, 3), True, "not the fingertips"),
        ((1, 9), (6.01, 7), True, "missed"),
    ],
)
def test_an_interception_matches_velocity_up_to_a_lasting_contact(matched, touching, legal, reason):
    def sample(t):
        return 0.04 if within(t, matched) else 0.0401, within(t, touching), legal

    outcome = judged(InterceptionJudge(), sample)
    assert reason in outcome.reason and outcome.success == (reason == "landed")


@pytest.mark.parametrize(
    ("presses_s", "food", "reason"),
    [
        ((1, 7), (3.5, 99), "preheated"),
        ((1, 7), (4.5, 99), "preheated"),
        ((1, 6.4), (3.49, 99), "preheating was too short"),
        ((1, 7.5), (4.51, 99), "preheating was too long"),
        ((1, 6.49), (4, 99), "cooking was too short"),
        ((1, 7.51), (4, 99), "cooking was too long"),
        ((1, 7), (0.5, 99), "before the heater was switched on"),
        ((1, 2), (4, 99), "off before the food"),
        ((1, 7), (4, 6), "did not stay"),
        ((1, 7, 7.4), (4, 99), "on again"),
        ((1,), (4, 99), "timed out"),
    ],
)
def test_heating_has_two_timed_stages_in_order(presses_s, food, reason):
    def sample(t):
        return within(t, *((at_s, at_s + 0.3) for at_s in presses_s)), within(t, food)

    outcome = judged(HeatingJudge(), sample)
    assert reason in outcome.reason and outcome.success == (reason == "preheated")


@pytest.mark.parametrize(
    ("gaps", "success"),
    [
        ([(4.05, 4.29)], True),  # a bounce
        ([(4.05, 4.31)], False),
        ([(4.1, 6.9)], False),
        ([(5, 5.2), (6, 6.2)], False),
        ([(6.99, 7.1)], False),
    ],
)
def test_food_that_leaves_the_hob_and_returns_has_not_cooked(gaps, success):
    def sample(t):
        return within(t, (1, 1.3), (7, 7.3)), t >= 4 and not within(t, *gaps)

    outcome = judged(HeatingJudge(), sample)
    assert (outcome.success, "did not stay" in outcome.reason) == (success, not success)


@pytest.mark.parametrize(
    ("mats", "lift_m", "reason"),
    [
        ((1, 0, 1), 0.04, "moved 3 times"),
        ((1,), 0.04, "1 of 3 moves"),
        ((1, 0, 1, 0), 0.04, "more than 3 times"),
        ((1, 1, 1), 0.04, "not put on the other mat"),
        ((1, None, 1), 0.04, "not put on the other mat"),
        ((1, 0, 1), 0.0, "0 of 3 moves"),  # pushed across
    ],
)
def test_counting_takes_exactly_three_moves(mats, lift_m, reason):
    def sample(t):
        move, phase_s = divmod(t, 3)
        carried = move < len(mats) and phase_s > 2
        mat = None if carried else (0, *mats)[min(int(move), len(mats))]
        return lift_m * carried, mat, carried, 0.2 if move >= len(mats) else 0.07

    outcome = judged(CountingJudge(), sample)
    assert reason in outcome.reason and outcome.success == (reason == "moved 3 times")
