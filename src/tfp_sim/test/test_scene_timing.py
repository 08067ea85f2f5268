"""Scenes demonstrate and judge the holds, tolerance and timeout of their task's config."""

import pytest

from tfp_core.config import load_config, shipped_tasks
from tfp_sim.collection import check_task, scene_for
from tfp_sim.demonstration import demonstrate
from tfp_sim.scenes import SCENES, SceneSettings, make_scene

TIMED = ["tea_steeping", "tea_steeping_so101", "button_press", "delayed_passage", "staged_heating"]


def solved(scene, seed=0):
    list(demonstrate(scene, seed))
    return scene.outcome()


def test_every_shipped_task_suits_its_scene():
    configs = [config for config in map(load_config, shipped_tasks()) if config.scene]
    for config in configs:
        check_task(config)
    assert {config.scene for config in configs} >= set(TIMED)


@pytest.mark.parametrize("name", [*TIMED, "interception", "counting_pick_and_place"])
def test_the_tightest_config_that_a_scene_accepts_is_one_that_it_solves(name):
    limits = SCENES[name].timing_limits
    settings = SceneSettings(
        holds_s=limits.shortest_holds_s,
        hold_tolerance_s=limits.finest_tolerance_s,
        timeout_s=sum(limits.shortest_holds_s) + limits.moving_s,
    )
    scene = make_scene(name, settings=settings)
    for seed in range(2):
        outcome = solved(scene, seed)
        assert outcome.success, outcome


@pytest.mark.parametrize("name", TIMED)
def test_the_usual_hold_fails_where_the_config_asks_for_a_longer_one(name):
    usual = load_config(name)
    longer_s = [*usual.holds_s[:-1], usual.holds_s[-1] + 2]
    scene = scene_for(load_config(name, [f"holds_s={longer_s}"]))
    assert solved(scene).success
    scene.reset(0)
    for command in demonstrate(scene_for(usual), 0):
        scene.step(command)
    assert scene.outcome().reason.endswith("too short")


def test_the_tolerance_is_the_configs():
    commands = list(demonstrate(make_scene("tea_steeping"), 0))
    for tolerance_s, success in ((0.2, False), (0.9, True)):
        overrides = ["holds_s=[3.7]", f"hold_tolerance_s={tolerance_s}"]
        scene = scene_for(load_config("tea_steeping", overrides))
        for command in commands:
            scene.step(command)
        assert scene.outcome().success == success


def test_the_timeout_is_the_configs_unless_a_person_needs_longer():
    settings = SceneSettings.of(load_config("tea_steeping", ["max_duration_s=9"]))
    sent = SceneSettings.model_validate_json(settings.model_dump_json())
    for timeout_s, done in ((None, True), (600, False)):
        scene = make_scene("tea_steeping", timeout_s=timeout_s, settings=sent)
        scene.step(scene.joint_positions(), 8.99)
        assert not scene.outcome().done
        scene.step(scene.joint_positions(), 0.01)
        assert scene.outcome().done == done
