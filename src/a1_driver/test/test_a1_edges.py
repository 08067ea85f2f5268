"""A short run of the benchmark in a1_ordeal.py."""

import pytest

from a1_ordeal import FACES, Ordeal, endure

pytestmark = pytest.mark.nodeless


def test_no_command_leaves_the_limits_or_the_box_or_leaps_in_a_seeded_ordeal():
    counts, _, broken = endure(10_000)
    assert broken == {}
    assert min(counts[f"steps at the {face} face"] for face in FACES) > 20
    for event in ("stalls", "source changes", "chunks taken", "chunks refused", "homings taken"):
        assert counts[event] > 10


@pytest.mark.parametrize(("seed", "steps"), [(178, 200), (371, 650), (37, 850)])
def test_a_fast_tool_does_not_dip_through_a_face_as_it_brakes(seed, steps):
    assert Ordeal(seed).run(steps)["past a face, m"] < 0


def test_easing_in_past_a_face_does_not_excuse_a_step_through_it():
    _, worst, broken = endure(1, seed=376)
    assert broken == {}
    assert worst["past a face, m"] < -1e-4
