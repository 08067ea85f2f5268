"""An operator runs, corrects and judges simulated trials from Chromium."""

import json
import sys

import pytest

pytest.importorskip("rclpy")
pytest.importorskip("nicegui")
pytest.importorskip("playwright")

from playwright.sync_api import expect

from browser_fixtures import serving
from tfp_core.bags import Bag

RUN = [sys.executable, "-m", "tfp_training", "run"]
PATIENT = ["silence_limit_s:=30", "slow_query_limit:=0"]


def click(page, label):
    page.get_by_role("button", name=label).click()


def watch_a_whole_trial(page):
    click(page, "Start the trial")
    for shown in ("Δ", "Latency", "write gains mean 0.", "arm_joint6"):
        expect(page.locator("#policy")).to_contain_text(shown)
    expect(page.locator("#events")).to_contain_text("Entered tea")
    expect(page.locator("#hold")).to_contain_text("Hold of 3 ± 0.5 s")
    expect(page.locator("#step")).to_contain_text("(success), by the simulator's measure")
    click(page, "Success")
    expect(page.locator("#trials")).to_contain_text("95% interval 21% to 100%")


def correct_a_trial(page):
    headline = page.locator("#step h1")
    click(page, "Start the trial")
    click(page, "Take over")
    expect(headline).to_have_text("You have the arm")
    click(page, "Hand back")
    expect(headline).to_have_text("The policy has the arm")
    page.keyboard.down("r")
    expect(headline).to_have_text("You have the arm")
    page.keyboard.up("r")
    click(page, "End the trial")
    click(page, "Failure")
    expect(page.locator("#trials")).to_contain_text("95% interval 9% to 91%")


def test_trials_with_verdicts_scores_and_a_take_over(tmp_path, open_page):
    command = [*RUN, "tea_steeping", "console:=browser", "teleop:=keyboard", "episodes:=2"]
    command += [f"output:={tmp_path}", *PATIENT]
    with serving(command, tmp_path / "log", start_new_session=True) as (process, url):
        page = open_page(url)
        expect(page.locator("#trials")).to_contain_text("No trial yet")
        click(page, "Start the trial")
        expect(page.locator("#step h1")).to_have_text("The policy has the arm")
        page.keyboard.press(" ")
        expect(page.locator("#arm")).to_contain_text("Locked")
        click(page, "Discard and repeat")
        watch_a_whole_trial(page)
        correct_a_trial(page)
        click(page, "Quit")
        assert process.wait(120) == 1  # a trial failed

    first, second = json.loads((tmp_path / "trials_001.json").read_text())["trials"]
    assert first["verdict"]["success"] and second["verdict"]["takeovers"] == 2
    with Bag(second["bag"]) as bag:
        assert bag.take.outcome == "failure" and len(bag.take.takeovers) == 2


def test_the_robot_alone_has_cameras_and_can_be_enabled_and_stopped(tmp_path, open_page):
    command = [*RUN, "robot", "console:=browser"]
    with serving(command, tmp_path / "log", start_new_session=True) as (_, url):
        page = open_page(url)
        expect(page.locator("#streams")).to_contain_text("camera/wrist/image_raw30 Hz")
        click(page, "Enable the arm")
        expect(page.locator("#step h1")).to_have_text("The arm is enabled")
        click(page, "Stop")
        expect(page.locator("#step h1")).to_have_text("The arm is locked")
