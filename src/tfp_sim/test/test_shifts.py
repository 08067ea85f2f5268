import gymnasium
import numpy as np
import pytest

import tfp_sim.environment  # noqa: F401 (registers the environments)
from tfp_core.errors import TfpError
from tfp_sim.scenes import SCENES, make_scene
from tfp_sim.shifts import SHIFTS, Shift, cameras, objects, parse_shifts, passer_by

SIZE = (64, 48)


@pytest.fixture(scope="module")
def tea():
    with make_scene("tea_steeping", SIZE) as scene:
        yield scene


def film(scene, shift, seed=3, times=7):
    """Both cameras' pictures while the arm waits for 3 s, and the state that it ends in."""
    scene.shift = Shift.parse(shift)
    scene.reset(seed)
    pose = scene.joint_positions()
    pictures = []
    for _ in range(times):
        pictures.append([scene.render(camera) for camera in scene.cameras])
        scene.step(pose, 0.5)
    return np.array(pictures, int), scene.data.qpos.copy()


@pytest.mark.parametrize("name", SHIFTS)
def test_a_shift_changes_the_pictures_alone_repeats_and_leaves_no_trace(tea, name):
    plain, state = film(tea, "none")
    shifted, shifted_state = film(tea, name)
    assert (np.abs(shifted - plain).max(-1) > 12).mean() > 0.005
    assert np.array_equal(shifted_state, state)
    assert np.array_equal(film(tea, name)[0], shifted)
    assert np.array_equal(film(tea, "none")[0], plain)


@pytest.mark.parametrize("name", SCENES)
def test_every_scene_takes_every_shift(name):
    with make_scene(name, SIZE) as scene:
        plain, _ = film(scene, "none", times=1)
        for shift in ("neighbour", "+".join(SHIFTS)):
            assert (film(scene, shift, times=1)[0] != plain).any()


def test_a_camera_moves_by_the_stated_way(tea):
    def eye(shift, camera):
        tea.shift = Shift.parse(shift)
        tea.reset(5)
        tea.render(camera)
        eyes = tea._renderer._scene.camera
        axes = np.array([eyes[0].forward, eyes[0].up, np.cross(eyes[0].forward, eyes[0].up)])
        return (eyes[0].pos + eyes[1].pos) / 2, axes

    for camera, nudge in (("static", cameras.FIXED_NUDGE), ("wrist", cameras.CARRIED_NUDGE)):
        (before, axes), (after, turned) = eye("none", camera), eye("cameras", camera)
        degrees = np.degrees(np.arccos((np.trace(turned @ axes.T) - 1) / 2))
        assert (degrees, np.linalg.norm(after - before)) == pytest.approx(nudge, rel=0.01)


def test_the_teapot_and_the_first_oddment_stand_next_to_the_cup_and_not_in_it(tea):
    for seed in range(8):
        tea.reset(seed)
        rng = np.random.default_rng(seed)
        teapot = tea.data.body("teapot").xpos + objects.Neighbour(tea, rng).move
        assert 0.082 + 0.05 < np.linalg.norm(teapot - tea.cup) < 0.24
        gaps = [
            np.linalg.norm(s.centre[:2] - tea.cup[:2]) for s in objects.Clutter(tea, rng).shapes
        ]
        assert gaps[0] < 0.16 and min(gaps) > 0.082 + 0.015


def test_the_passer_by_hides_most_of_the_view_and_leaves_again(tea):
    times = round(2 * (passer_by.FIRST_CROSSING_S[1] + passer_by.EVERY_S))
    hidden = film(tea, "passer_by", times=times)[0] != film(tea, "none", times=times)[0]
    shares = hidden[:, 0].any(-1).mean((1, 2))
    assert shares.max() > 0.5 and (shares == 0).mean() > 0.4


def test_noise_is_fresh_in_each_frame_but_not_used_up_by_looking(tea):
    pictures, _ = film(tea, "noise", times=2)
    assert np.std(pictures[0] - pictures[1]) == pytest.approx(cameras.NOISE_LEVELS * 2**0.5, 0.1)
    assert np.array_equal(tea.render("static"), tea.render("static"))


def test_names_are_read_in_any_order_and_each_counts_once():
    found = parse_shifts(["noise + dim", "dim+noise+none", "all", "dim"])
    assert list(map(str, found)) == ["dim+noise", "none", *SHIFTS]
    with pytest.raises(TfpError, match="Did you mean 'colours'"):
        Shift.parse("dim+colors")


def test_an_environment_takes_a_shift():
    def brightness(**shift):
        with gymnasium.make("tfp/ButtonPress-v0", image_size=SIZE, **shift) as environment:
            return environment.reset(seed=1)[0]["static"].mean()

    assert 0.35 <= brightness(shift="dim") / brightness() <= 0.5
