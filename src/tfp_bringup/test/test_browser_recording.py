"""An operator records takes on the simulated SO-101 from Chromium. The tests share one graph."""

import contextlib
import sys
import urllib.error
import urllib.request
from types import SimpleNamespace

import pytest

pytest.importorskip("rclpy")
pytest.importorskip("pyte")
pytest.importorskip("nicegui")
pytest.importorskip("playwright")

import yaml
from playwright.sync_api import expect
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from browser_fixtures import ADDRESS, TABLET
from operator_terminal import OperatorTerminal
from patience import wait_for
from tfp_core.bags import Bag
from tfp_core.bags.annotations import read_annotations
from tfp_core.shipped import CONFIG_DIR

MARKUP = "<img src=x onerror=\"document.title='ran'\"> {{ 1 + 1 }} <b>steep</b>."
# Chromium has no stand-in for a pad, so the Gamepad API itself is replaced.
SET_PAD = """([axes, pressed]) => {
    const buttons = Array.from({length: 17}, (_, index) => ({pressed: pressed.includes(index)}));
    navigator.getGamepads = () => [null, {connected: true, mapping: "standard", axes, buttons}];
}"""
B = 1
LB = 4


@pytest.fixture(scope="module")
def graph(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recording")
    task = yaml.safe_load((CONFIG_DIR / "tea_steeping_so101.yaml").read_text())
    (folder / "task.yaml").write_text(yaml.safe_dump({**task, "instruction": MARKUP}))
    command = [sys.executable, "-m", "tfp_training", "run", "record", "console:=browser"]
    command += [f"task:={folder / 'task.yaml'}", f"output:={folder / 'data'}", "seed:=5"]
    command += ["jog_speed_m_s:=0.04", "namespace:=browser"]
    with contextlib.closing(OperatorTerminal(command, columns=120, rows=14)) as terminal:
        url = terminal.until(f"In a browser: ({ADDRESS.pattern})")[1]
        yield SimpleNamespace(url=url, terminal=terminal, data=folder / "data")


@pytest.fixture
def page(graph, open_page):
    page = open_page(graph.url)
    expect(page.locator("#role")).to_be_visible()
    if page.locator("#role").inner_text() != "In control":  # the last test's tab is still closing
        click(page, "Take control")
    expect(page.locator("#jog")).to_have_text("Press a jog key")
    return page


def click(page, label):
    page.get_by_role("button", name=label).first.click()


def press(page, key):
    expect(page.locator("#step button").first).to_be_enabled()
    page.keyboard.press(key)


def headline(page):
    return page.locator("#step h1")


def position_mm(page, axis):
    return int(page.locator(f"[data-axis={axis}]").inner_text().removesuffix(" mm"))


def wait_until_moved(page, axis, start_mm, by_mm):
    wait_for(lambda: (position_mm(page, axis) - start_mm) / by_mm >= 1, f"{axis} to change")


def wait_until_at_rest(graph):
    graph.terminal.until("Holding: press a jog key")


def picture_size(page):
    return page.locator("[data-camera=wrist] canvas").evaluate("c => [c.width, c.height]")


def test_a_take_survives_a_reload_and_is_no_success_without_asking(graph, page):
    wait_for(lambda: picture_size(page) == [480, 360], "the sharp view")
    click(page, "Start a take")
    expect(headline(page)).to_have_text("Recording take 1")
    expect(page.locator("#step p")).to_contain_text(MARKUP)
    assert page.title() != "ran" and not page.locator("#step img, #step b").count()
    graph.terminal.until("REC take 0001")

    start_mm = position_mm(page, "z")
    page.keyboard.down("f")
    wait_until_moved(page, "z", start_mm, -10)
    page.keyboard.up("f")
    wait_until_at_rest(graph)
    graph.terminal.type("m")
    expect(page.locator("#hold")).to_contain_text("Hold of 3 ± 0.5 s")

    page.reload()
    expect(headline(page)).to_have_text("Recording take 1")
    expect(page.locator("#role")).to_have_text("In control")
    page.locator("#step").get_by_role("button", name="Save Enter").dblclick()
    expect(headline(page)).to_have_text("The task is not finished")
    press(page, "Escape")
    expect(headline(page)).to_have_text("Recording take 1")
    press(page, "Enter")
    click(page, "Save as success anyway")
    expect(page.locator("#notices")).to_contain_text("REDO: it has 0 holds")
    expect(page.locator("#takes")).to_contain_text("1 not usable")
    expect(page.locator("#takes")).to_contain_text("0 of 50")
    with Bag(graph.data / "tea_steeping_so101_0001") as bag:
        assert bag.complete and bag.take.outcome == "success"
        assert [event.name for event in bag.take.events] == ["marker"]

    page.get_by_role("tab", name="Line up").click()
    expect(page.locator("[data-camera=static]")).to_contain_text("static over take 0001")
    page.get_by_role("tab", name="Network's input").click()
    wait_for(lambda: picture_size(page) == [96, 72], "the network's input")
    click(page, "Discard last")
    expect(page.locator("#takes")).not_to_contain_text("not usable")
    click(page, "Undo")
    expect(page.locator("#takes")).to_contain_text("1 not usable")

    page.get_by_role("tab", name="Review").click()
    page.locator("#review").get_by_role("button", name="Discard", exact=True).click()
    expect(page.get_by_role("button", name="Restore take")).to_be_visible()
    assert read_annotations(graph.data / "tea_steeping_so101_0001").discarded
    page.keyboard.press(" ")
    graph.terminal.until("Arm locked")
    graph.terminal.type("e")
    page.get_by_role("tab", name="Live").click()
    expect(headline(page)).to_have_text("Ready for a take")


@pytest.mark.parametrize("loss", ["focus", "tab", "silence"])
def test_a_held_key_stops_driving_on_the_loss_of(loss, graph, page):
    """How soon is tested in simulated time, and measured by benchmarks/console_stop.py."""
    debugger = page.context.new_cdp_session(page)
    debugger.send("Debugger.enable")
    page.keyboard.down("d" if loss == "tab" else "a")
    graph.terminal.until("Driving")
    if loss == "focus":
        page.evaluate("window.dispatchEvent(new Event('blur'))")
    elif loss == "tab":
        page.close()
    else:
        debugger.send("Debugger.pause")  # the socket stays open, as when Wi-Fi drops
    wait_until_at_rest(graph)


def test_a_frozen_tab_holds_up_neither_another_tab_nor_a_take(graph, page, open_page):
    tablet = open_page(graph.url, TABLET)
    expect(tablet.locator("#role")).to_have_text("Watching")
    expect(tablet.get_by_role("button", name="Start a take")).to_be_disabled()
    click(page, "Start a take")
    expect(headline(tablet)).to_contain_text("Recording take")
    debugger = page.context.new_cdp_session(page)
    debugger.send("Debugger.enable")
    debugger.send("Debugger.pause")

    tablet.mouse.wheel(0, 2000)
    expect(tablet.locator(".console-stop")).to_be_in_viewport()
    tablet.locator(".console-stop").tap()
    expect(headline(tablet)).to_have_text("The arm is locked")
    click(tablet, "Take control")
    click(tablet, "Enable the arm")
    expect(headline(tablet)).to_contain_text("Recording take")
    start_mm = position_mm(tablet, "z")
    tablet.get_by_role("button", name="Down").hover()
    tablet.mouse.down()
    wait_until_moved(tablet, "z", start_mm, -5)
    tablet.mouse.up()
    wait_until_at_rest(graph)
    click(tablet, "Save as failure")
    expect(tablet.locator("#notices")).to_contain_text("as a failure")
    with Bag(max(graph.data.glob("tea*"))) as bag:
        assert bag.complete and bag.take.outcome == "failure" and not any(bag.take.lost.values())

    debugger.send("Debugger.resume")
    expect(page.locator("#role")).to_have_text("Watching")


def test_a_gamepad_drives_while_its_dead_man_is_held_and_b_stops(graph, page):
    page.evaluate(SET_PAD, [[0, 0, 0, 0], []])
    expect(page.locator("#pad")).to_contain_text("Gamepad connected")
    start_mm = position_mm(page, "z")

    def engage_and_push():  # A stall of this machine rightly makes the pad engage anew.
        for axes, buttons in (([0] * 4, []), ([0] * 4, [LB]), ([0, 0, 0, 1], [LB])):
            page.evaluate(SET_PAD, [axes, buttons])
            page.wait_for_timeout(250)
        return position_mm(page, "z") < start_mm - 5

    wait_for(engage_and_push, "the tool to sink")
    page.evaluate(SET_PAD, [[0, 0, 0, 1], []])
    wait_until_at_rest(graph)
    page.evaluate(SET_PAD, [[0, 0, 0, 0], [B]])
    expect(headline(page)).to_have_text("The arm is locked")
    press(page, "e")
    expect(headline(page)).to_have_text("Ready for a take")


def test_page_and_socket_need_the_token_and_the_page_s_own_origin(graph):
    origin, token, _ = graph.url.rsplit("/", 2)
    with pytest.raises(urllib.error.HTTPError, match="401"):
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{origin}/")
    server = origin.replace("http", "ws")
    for path, sender in (("", origin), ("/wrong", origin), (f"/{token}", "http://other.example")):
        with pytest.raises(InvalidStatus, match="403"):
            connect(f"{server}{path}/live?tab=x", origin=sender, proxy=None)
    with connect(f"{server}/{token}/live?tab=x", origin=origin, proxy=None) as socket:
        assert b"tea_steeping_so101" in socket.recv()


def test_the_page_says_so_when_the_launch_ends(graph, page):
    graph.terminal.type("\x03")
    expect(page.get_by_role("alert").first).to_contain_text("No connection to the console")
    expect(page.locator(".console-stop")).to_be_disabled()
    assert graph.terminal.process.wait(60) == 130 and "Traceback" not in graph.terminal.text
