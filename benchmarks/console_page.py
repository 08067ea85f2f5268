"""What the console's benchmarks share: a launch with its page open in the system's Chromium."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

RECORD = [sys.executable, "-m", "tfp_training", "run", "record", "console:=browser"]


@contextlib.contextmanager
def served(command: Sequence[str]) -> Iterator[tuple[int, str]]:
    """Run a command that serves the console. Yields its process's id and the page's address."""
    with tempfile.NamedTemporaryFile(suffix=".log") as log:
        process = subprocess.Popen(command, stdout=log, stderr=log, start_new_session=True)
        try:
            while not (found := re.search(r"http://\S+/\n", text := Path(log.name).read_text())):
                if process.poll() is not None:
                    sys.exit(text)
                time.sleep(0.1)
            yield process.pid, found[0].strip()
        finally:
            process.send_signal(signal.SIGINT)
            process.wait()


@contextlib.contextmanager
def opened(url: str) -> Iterator[Page]:
    program = os.environ.get("TFP_TEST_CHROMIUM") or shutil.which("chromium")
    if not program:
        sys.exit("This needs Chromium: apt-get install chromium, or set TFP_TEST_CHROMIUM.")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=["--no-proxy-server"])
        context = browser.new_context(viewport={"width": 1366, "height": 768})
        context.set_default_timeout(120_000)
        page = context.new_page()
        page.goto(url)
        yield page
        browser.close()


def describe_load() -> str:
    return f"Load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores."
