"""Fixtures that drive pages in the system's Chromium. The root conftest.py loads them."""

import os
import re
import shutil
import signal
import subprocess
import time
from contextlib import ExitStack, contextmanager
from urllib.parse import urlsplit

import pytest

LAPTOP = {"viewport": {"width": 1366, "height": 768}}
TABLET = {"viewport": {"width": 820, "height": 1180}, "has_touch": True, "is_mobile": True}
PATIENCE_S = 90  # of every wait; only a failing test waits this long
ADDRESS = re.compile(r"http://127\.0\.0\.1:\d+/[\w-]{20,}/")


@contextmanager
def launched_chromium():
    """A browser that can look up no name, so that it reaches nothing but 127.0.0.1."""
    from playwright.sync_api import expect, sync_playwright

    program = os.environ.get("TFP_TEST_CHROMIUM") or shutil.which("chromium")
    if not program:
        pytest.skip("needs Chromium: apt-get install chromium, or set TFP_TEST_CHROMIUM")
    expect.set_options(timeout=PATIENCE_S * 1000)
    flags = ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=flags)
        yield browser
        browser.close()


@contextmanager
def serving(command, log, **popen):
    """Run `command` with its output in the file `log`. Yields the process and its address."""
    with log.open("w") as output:
        process = subprocess.Popen(command, stdout=output, stderr=subprocess.STDOUT, **popen)
    try:
        deadline = time.monotonic() + PATIENCE_S
        while not (found := ADDRESS.search(log.read_text())):
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.05)
        yield process, found[0]
    finally:
        process.send_signal(signal.SIGINT)
        try:
            process.wait(PATIENCE_S)
        finally:
            process.kill()


@pytest.fixture(scope="module")  # not longer: Playwright keeps an event loop in this thread
def chromium():
    with launched_chromium() as browser:
        yield browser


@pytest.fixture
def open_page(chromium):
    """`open_page(url, device=LAPTOP)` gives a connected Playwright page, in a profile of its own.

    The test fails if a page's script raises, or if it asks any other server for anything.
    """
    faults = []

    def open_(url, device=LAPTOP):
        def check(request):
            target = urlsplit(request.url)
            if target.scheme not in ("data", "blob") and target.netloc != urlsplit(url).netloc:
                faults.append(f"requested {request.url}")

        context = chromium.new_context(**device)
        contexts.callback(context.close)
        context.set_default_timeout(PATIENCE_S * 1000)
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(f"raised {error.stack or error}"))
        page.on("request", check)
        page.on("websocket", check)
        page.goto(url)
        page.wait_for_function("window.did_handshake")
        return page

    with ExitStack() as contexts:
        yield open_
    assert not faults
