"""The judges of object swapping and water pouring, on made-up samples at 100 Hz."""

import pytest

from tfp_sim.scenes.pouring import Jug, PouringJudge
from tfp_sim.scenes.swapping import SPARE, Cube, SwappingJudge
from tfp_sim.scenes.vessels import BEADS

LOW_M = 0.07
HIGH_M = 0.17
SWAP = [(0, SPARE), (1, 0), (0, 1)]


def judged(judge, samples):
    """Each sample lasts 0.5 s, and the last until the timeout."""
    for step in range(1000):
        judge.observe((step + 1) / 100, *samples[min(step // 50, len(samples) - 1)])
    return judge.outcome()


def moving(moves, lift_m=0.04):
    cubes = [Cube(0, 0, False), Cube(0, 1, False)]
    samples = []
    for index, mat in moves:
        for cube in (Cube(lift_m, None, True), Cube(0, mat, True), Cube(0, mat, False)):
            cubes[index] = cube
            samples.append((tuple(cubes), LOW_M))
    return samples


def swapped(samples, height_m=HIGH_M):
    return judged(SwappingJudge(10), [*samples, (samples[-1][0], height_m)])


@pytest.mark.parametrize(
    ("moves", "reason"),
    [
        (SWAP, "swapped"),
        ([(1, SPARE), (0, 1), (1, 0)], "swapped"),
        (SWAP[:2], "timed out: 2 of 3 moves"),
        ([(0, SPARE), (0, 0)], "wrong cube was picked up for move 2"),
        ([*SWAP[:2], (1, 1)], "wrong cube was picked up for move 3"),
        ([(0, 1)], "move 1 left the cube on the wrong mat"),
        ([(0, SPARE), (1, 1)], "move 2 left the cube on the wrong mat"),
        ([*SWAP[:2], (0, None)], "move 3 left the cube off the mats"),
        ([*SWAP, (0, SPARE)], "picked up after the swap"),
    ],
)
def test_a_swap_takes_exactly_three_moves_through_the_spare_mat(moves, reason):
    outcome = swapped(moving(moves))
    assert reason in outcome.reason and outcome.success == (reason == "swapped")


def test_cubes_are_lifted_and_then_left_where_they_are():
    assert "pushed off" in swapped(moving(SWAP, lift_m=0.015)).reason
    bumped = ((Cube(0, 1, False), Cube(0, None, False)), HIGH_M)
    assert "pushed off" in swapped([*moving(SWAP), bumped]).reason


def test_the_arm_stays_away_for_a_second_after_a_swap():
    samples = moving(SWAP)
    assert "did not withdraw" in swapped(samples, 0.159).reason
    away = (samples[-1][0], HIGH_M)
    assert "did not withdraw" in swapped([*samples, away, away], LOW_M).reason
    assert swapped([*samples, away, away, away], LOW_M).success


def stood(mat=0, poured=BEADS, height_m=LOW_M, tilt_rad=0.0):
    return Jug(0, tilt_rad, mat, False), poured, 0, height_m


def carried(poured=0, spilled=0, held=True):
    return Jug(0.07, 1.3 * bool(poured), None, held), poured, spilled, 0.1


POURED = [stood(poured=0), carried(), carried(BEADS)]


@pytest.mark.parametrize(
    ("samples", "reason"),
    [
        ([*POURED, stood(), stood(height_m=HIGH_M)], "poured, put the jug back"),
        ([*POURED, stood()], "timed out: the arm did not withdraw"),
        ([*POURED, stood(1, height_m=HIGH_M)], "put on the wrong mat"),
        ([*POURED, stood(None, height_m=HIGH_M)], "put off the mats"),
        ([*POURED, stood(tilt_rad=1.2, height_m=HIGH_M)], "dropped or knocked over"),
        ([*POURED, stood(), carried(BEADS)], "picked up again"),
        ([*POURED, stood(), stood(None, height_m=HIGH_M)], "pushed off its mat"),
        (POURED, "timed out: the jug was not put back"),
        ([carried(), carried(BEADS - 1, spilled=1)], "spilled"),
        ([carried(), carried(BEADS - 1)], f"timed out: {BEADS - 1} of {BEADS} beads"),
        ([carried(BEADS - 1), stood(poured=BEADS - 1)], "put down before all the water"),
        ([carried(), carried(3, held=False)], "dropped or knocked over"),
        ([stood(poured=0, height_m=HIGH_M)], "timed out: the jug was never lifted"),
    ],
)
def test_all_the_water_is_poured_and_the_jug_goes_back_where_it_was(samples, reason):
    outcome = judged(PouringJudge(10), samples)
    assert reason in outcome.reason and outcome.success == reason.startswith("poured")
