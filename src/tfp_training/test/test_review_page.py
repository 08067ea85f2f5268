"""`tfp review` in Chromium."""

import os
import re
import resource
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

from browser_fixtures import TABLET, serving
from sample_takes import CONFIG, messages, ns, write_take
from tfp_core.bags import BagWriter, TakeInfo
from tfp_core.bags.annotations import Trim, read_annotations
from tfp_training.cli import main

MARKUP = "<img src=x onerror=\"document.title='ran'\">{{7*7}}`${7*7}`"
REVIEW = [sys.executable, "-m", "tfp_training", "review"]
# A sample take's red is the time in thirtieths of a second.
SHOWN_FRAME = """image => {
    const canvas = new OffscreenCanvas(1, 1).getContext("2d");
    canvas.drawImage(image, 0, 0, 1, 1);
    return Math.round(canvas.getImageData(0, 0, 1, 1).data[0] / 3);
}"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("takes")
    write_take(folder / "a_marked", outcome="unknown", events={"marker": ns(0.7)})
    write_take(folder / "b_full_disk")
    takeovers = [{"start_ns": ns(2), "end_ns": ns(4)}]
    write_take(folder / "c_helped", source="policy", checkpoint="run", seed=4, takeovers=takeovers)
    texts = dict.fromkeys(("instruction", "reason", "checkpoint", "notes"), MARKUP)
    write_take(
        folder / f"d_{MARKUP}",
        source="policy",
        outcome="failure",
        seed=5,
        events={MARKUP: ns(1)},
        **texts,
    )
    junk = next(write_take(folder / "e_junk", messages(1)).glob("*.mcap"))
    junk.write_text("junk")
    os.utime(junk, (1, 1))
    return folder


@pytest.fixture(scope="module")
def server(folder, tmp_path_factory):
    log = tmp_path_factory.mktemp("log") / "log"
    with serving([*REVIEW, folder], log) as (process, url):
        yield process, url
        libraries = Path(f"/proc/{process.pid}/maps").read_text()
    assert "libtorch" not in libraries and "librcl" not in libraries
    assert process.returncode == 0 and "Traceback" not in log.read_text(), log.read_text()


def row(page, name):
    return page.locator(".review-row", has_text=name)


def choose(page, name):
    row(page, name).click()
    expect(page.locator(".review-body .tfp-title")).to_contain_text(name)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def scrub(page, seconds):
    scrubber = page.get_by_role("slider")
    scrubber.click(position={"x": scrubber.bounding_box()["width"] * seconds / 6, "y": 10})
    expect(scrubber).to_have_attribute("aria-valuenow", f"{seconds:g}")


def test_a_take_is_played_marked_trimmed_judged_and_discarded_and_all_is_undone(
    folder, server, open_page
):
    take = folder / "a_marked"
    recorded = {path: path.read_bytes() for path in take.iterdir()}
    page = open_page(server[1])
    scrub(page, 1.0)
    expect(page.locator(".review-joint", has_text="lift")).to_contain_text("0.500")
    for _ in range(5):
        page.keyboard.press("ArrowRight")
    for camera in ("static", "wrist"):
        expect(page.get_by_alt_text(camera)).to_have_attribute("data-frame", "15")
        assert page.get_by_alt_text(camera).evaluate(SHOWN_FRAME) == 15
    page.keyboard.press("m")
    expect(page.get_by_text("Now mark where this hold ends")).to_be_visible()
    scrub(page, 5.4)
    press(page, "Mark")
    expect(row(page, "a_marked")).to_contain_text("the hold lasted 3.90 s")
    press(page, "Remove hold1_end")
    scrub(page, 4.5)
    press(page, "Mark")
    expect(row(page, "a_marked")).to_contain_text("held 3.00 s")
    press(page, "Remove marker")
    scrub(page, 0.3)
    press(page, "Trim start")
    scrub(page, 5.6)
    page.keyboard.press("o")
    expect(row(page, "a_marked")).to_contain_text("5.3 s · held 3.00 s")
    page.keyboard.press("Space")
    expect(page.get_by_alt_text("static")).to_have_attribute("data-frame", "60")
    press(page, "Failure")
    expect(row(page, "a_marked")).to_contain_text("redo")
    press(page, "Discard")
    expect(row(page, "a_marked")).to_contain_text("discarded")

    saved = read_annotations(take)
    assert [event.stamp_ns for event in saved.events] == [ns(1.5), ns(4.5)]
    assert [event.stamp_ns for event in saved.removed_events] == [ns(0.7)]
    assert saved.trim == Trim(start_ns=ns(0.3), end_ns=ns(5.6))
    assert (saved.outcome, saved.discarded) == ("failure", True)

    page.reload()
    press(page, "Undo the discard")
    expect(page.get_by_role("button", name="Undo the outcome")).to_be_enabled()
    for _ in range(8):
        page.keyboard.press("Control+z")
    expect(page.get_by_role("button", name="Undo", exact=True)).to_be_disabled()
    assert {path: path.read_bytes() for path in take.iterdir()} == recorded


def test_on_a_tablet_a_failed_write_says_so_and_can_be_tried_again(folder, server, open_page):
    process, url = server
    page = open_page(url, TABLET)
    choose(page, "b_full_disk")
    page.get_by_role("button", name="Failure", exact=True).tap()
    expect(row(page, "b_full_disk")).to_contain_text("redo")
    saved = read_annotations(folder / "b_full_disk")
    limits = resource.prlimit(process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (20, limits[1]))
    try:
        page.get_by_role("button", name="Discard", exact=True).tap()
        expect(page.get_by_text("Not saved: the discard")).to_be_in_viewport()
    finally:
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, limits)
    assert read_annotations(folder / "b_full_disk") == saved
    assert page.evaluate("document.documentElement.scrollWidth") == TABLET["viewport"]["width"]
    press(page, "Try again")
    expect(row(page, "b_full_disk")).to_contain_text("discarded")
    expect(page.get_by_text("Not saved")).to_be_hidden()


def test_trials_show_control_and_cause_as_text_and_a_damaged_take_says_why(server, open_page):
    page = open_page(server[1])
    choose(page, "c_helped")
    expect(row(page, "c_helped")).to_contain_text("seed 4 · completed with 1 take-over")
    expect(page.locator(".review-summary")).to_contain_text("run: 0 of 1")
    for seconds, who in ((1, "policy"), (3, "operator"), (5, "policy")):
        scrub(page, seconds)
        expect(page.locator(".review-control b")).to_have_text(who)

    page.keyboard.press("ArrowDown")
    expect(page.locator(".review-event")).to_have_text(MARKUP)
    page.reload()  # the choice is remembered, and the text now comes inside the page itself
    expect(page.locator(".review-facts").get_by_text(MARKUP)).to_have_count(4)
    expect(row(page, f"d_{MARKUP}")).to_contain_text(f"seed 5 · {MARKUP}")
    assert page.title() == "TFP review" and page.locator("img[src=x]").count() == 0

    press(page, "Problems")
    expect(row(page, "c_helped")).to_be_hidden()
    choose(page, "e_junk")
    expect(page.locator(".tfp-placeholder:visible")).to_contain_text("is not an MCAP")
    press(page, "Discard")
    press(page, "Discarded")
    expect(row(page, "e_junk")).to_be_visible()


def test_pictures_need_the_token_and_only_name_frames(server, open_page):
    page = open_page(server[1])
    picture = page.locator("img[data-frame]").first.evaluate("image => image.src")
    assert page.request.get(picture).headers["content-type"] == "image/jpeg"
    assert page.request.get(re.sub(r"/[\w-]+/review/", "/review/", picture)).status == 401
    for frame in ("61", "-1", "9" * 30, "..%2Fmetadata.yaml"):
        assert page.request.get(f"{picture.rpartition('/')[0]}/{frame}").status == 404


def test_inside_another_page_it_follows_a_recording_and_leaves_that_page_its_keys(
    tmp_path, open_page
):
    script = f"""
from nicegui import ui
from tfp_core.review import Library
from tfp_core.review.page import review_panel, review_router
from tfp_core.web import PageServer, look

def page():
    look.apply()
    control = ui.checkbox("In control")
    review_panel(library, lambda: control.value)

library = Library([{str(tmp_path / "takes")!r}])
with PageServer(page, title="", routers=[review_router(library)]) as server:
    print(server.url, flush=True)
    server.wait()
"""
    take = tmp_path / "takes" / "take"
    with serving([sys.executable, "-c", script], tmp_path / "log") as (_, url):
        page = open_page(url)
        expect(page.get_by_text("No takes yet")).to_be_visible()
        with BagWriter(take, TakeInfo.for_task(CONFIG, origin="real", source="teleop")) as writer:
            for topic, kind, log_time_ns, data in messages():
                writer.add_topic(topic, kind)
                writer.write(topic, log_time_ns, data)
            while not page.get_by_text("Being recorded").is_visible():
                writer.update()  # as the recorder does every second
        expect(page.get_by_role("button", name="Mark")).to_be_disabled()
        expect(page.get_by_role("button", name="Failure")).to_be_disabled()
        page.get_by_text("In control").click()
        expect(page.get_by_role("button", name="Mark")).to_be_enabled()
        scrub(page, 2)
        for key in ("Space", "m", "i", "o", "ArrowRight"):
            page.keyboard.press(key)
        press(page, "Discard")
        expect(row(page, "take")).to_contain_text("discarded")
        expect(page.get_by_role("slider")).to_have_attribute("aria-valuenow", "2.1")
    assert (read_annotations(take).events, read_annotations(take).trim) == ((), None)


def test_a_wrong_path_and_a_missing_extra_are_one_message(tmp_path, capsys, monkeypatch):
    assert main(["review", str(tmp_path / "absent")]) == 2
    assert "absent: does not exist" in capsys.readouterr().err
    monkeypatch.setitem(sys.modules, "nicegui", None)
    assert main(["review", str(tmp_path)]) == 2
    assert "'console' extra" in capsys.readouterr().err
