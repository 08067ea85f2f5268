"""Record two 640x480 cameras with the console's page open; print losses, pictures' age and CPU.

The streams are those of recorder_load.py. Each picture carries its time of capture as bars, which
are read back from the page's canvas. A picture is oldest just before the next one replaces it, so
that is the age which is held to the limit.
"""

from __future__ import annotations

import contextlib
import os
import sys
import tempfile
import time
from pathlib import Path
from typing import Annotated

import numpy as np
import psutil
import rclpy
import typer
from console_page import describe_load, opened, served
from recorder_load import call, recorder, report_losses, sources

from tfp_ros.domains import claim_sim_domain
from tfp_ros.environment import isolated_environment

OLDEST_MS = 150
MOST_CORES = 0.5
SLOWEST_HZ = 15

WATCH = """() => {
    window.ages = {};  // by camera, for each picture: its age when drawn, and when replaced
    const shown = {};
    const draw = CanvasRenderingContext2D.prototype.drawImage;
    CanvasRenderingContext2D.prototype.drawImage = function (...parameters) {
        draw.apply(this, parameters);
        const name = this.canvas.getAttribute("aria-label");
        const row = this.getImageData(0, 8, 640, 1).data;
        const [now, last] = [Date.now(), shown[name]];
        if (last) (ages[name] ??= []).push([last.drawn, now].map(t => (t - last.stamp) % 2 ** 20));
        shown[name] = { drawn: now, stamp: 0 };
        for (let n = 0; n < 20; n++) shown[name].stamp += (row[4 * (32 * n + 16)] > 127) << n;
    };
}"""


def main(seconds: Annotated[int, typer.Option(min=5, help="The take's length.")] = 60) -> None:
    """Exits with status 1 if a message was lost, or the page was slow or costly."""
    held_until_exit = contextlib.ExitStack()
    os.environ.update(isolated_environment(claim_sim_domain(held_until_exit)))
    rclpy.init()
    node = rclpy.create_node("console_load")
    sent: dict[str, list[int]] = {}
    with tempfile.TemporaryDirectory(prefix="tfp-load-") as output:
        command = [sys.executable, "-m", "tfp_console.console_node", "--ros-args"]
        command += ["-p", "console:=browser", "-p", f"output:={output}"]
        with (
            recorder(output, "jpeg"),
            sources(sent),
            served(command) as (pid, url),
            opened(url) as page,
        ):
            page.wait_for_function("document.querySelector('canvas')?.width === 640")
            # The first reading of a canvas is slow, and only this benchmark reads it.
            page.evaluate(WATCH)
            page.wait_for_function("Object.values(ages)[1]?.length > 10")
            page.evaluate("ages = {}")
            console = psutil.Process(pid)
            call(node, "recorder/start")
            first_ns = time.time_ns()
            console.cpu_percent()
            page.wait_for_timeout(1000 * seconds)
            cores = console.cpu_percent() / 100
            ages_ms = page.evaluate("ages")
            last_ns = time.time_ns()
            time.sleep(0.5)  # for the messages that are on their way
            path = Path(call(node, "recorder/save"))
        lost = report_losses(path, sent, first_ns, last_ns)
    for camera, ages in ages_ms.items():
        print(f"{camera}: {len(ages) / seconds:.1f} pictures a second.")
        for moment, column in zip(("drawn", "replaced"), np.transpose(ages), strict=True):
            median, high, oldest = np.percentile(column, [50, 99, 100])
            print(
                f"  Age when {moment}: median {median:.0f} ms, 99th percentile {high:.0f} ms, "
                f"oldest {oldest:.0f} ms."
            )
    print(f"Console: {cores:.2f} cores. {describe_load()}")
    fresh = len(ages_ms) == 2 and all(
        np.max(ages) <= OLDEST_MS and len(ages) >= SLOWEST_HZ * seconds for ages in ages_ms.values()
    )
    raise typer.Exit(int(lost > 0 or not fresh or cores >= MOST_CORES))


if __name__ == "__main__":
    typer.run(main)
