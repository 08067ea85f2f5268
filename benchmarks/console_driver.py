"""Record tea takes with a scripted operator who has only the page, and reacts after 0.25 s.

The operator reads the wrist camera's pixels, the countdown, the headline and the take's clock, and
presses keys. It has no connection to ROS. Nothing that it sees affects a key until the reaction
time has passed. If a busy machine slows the simulator, the operator slows down with it, so that it
gains nothing. What it knows beforehand is in the constants below.
"""

from __future__ import annotations

import base64
import re
import tempfile
import time
from collections import deque
from collections.abc import Callable
from typing import Annotated, NamedTuple

import cv2
import numpy as np
import typer
from console_page import RECORD, describe_load, opened, served
from playwright.sync_api import Page

from tfp_core.bags import find_bags
from tfp_core.bags.quality import assess_take

# Places and sizes in the wrist picture, in shares of its height.
BALL = np.array([0.667, 0.705])
STRAIGHT_DOWN = np.array([0.667, 0.52])  # where something far below the ball appears
TEA_RADIUS_AT_THE_BALL = 0.19
# How long a key must be held to move the picture by the tea's radius, and a miss that is harmless.
SECONDS_PER_RADIUS = 0.67
NEAR_ENOUGH_RADII = 0.2
# The countdown's readings at which to stop lowering, and to begin lifting.
DEEP_ENOUGH_S = 2.8
LIFT_S = 0.9
GIVE_UP_S = 60
PACE_WINDOW_S = 3

LOOK = """(withPicture) => {
    const text = (selector) => document.querySelector(selector)?.innerText ?? "";
    const wrist = document.querySelector("[data-camera=wrist] canvas");
    const shown = ["#step h1", "#hold .tfp-figure", ".console-recording"].map(text);
    return [...shown, withPicture ? wrist.toDataURL() : ""];
}"""


class Sight(NamedTuple):
    headline: str
    countdown: str
    clock: str
    picture: str

    @property
    def left_s(self) -> float:
        if number := re.fullmatch(r"(\d+\.\d) s", self.countdown):
            return float(number[1])
        return 0.0 if self.countdown else np.inf

    def miss(self) -> np.ndarray | None:
        """How far right of the ball and behind it the tea is, in its own radii."""
        file = np.frombuffer(base64.b64decode(self.picture.partition(",")[2]), np.uint8)
        hsv = cv2.cvtColor(cv2.imdecode(file, cv2.IMREAD_COLOR), cv2.COLOR_BGR2HSV)
        brown = cv2.inRange(hsv, np.array([5, 195, 50]), np.array([18, 255, 200]))
        patches, _ = cv2.findContours(brown, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        if not patches:
            return None
        centre, radius = cv2.minEnclosingCircle(max(patches, key=cv2.contourArea))
        radius /= len(hsv)
        aim = STRAIGHT_DOWN + (BALL - STRAIGHT_DOWN) * radius / TEA_RADIUS_AT_THE_BALL
        return (np.array(centre) / len(hsv) - aim) / radius


class Operator:
    def __init__(self, page: Page, reaction_s: float) -> None:
        self._page = page
        self._reaction_s = reaction_s
        self._pace = 1.0
        self._clock: deque[tuple[float, float]] = deque()  # the wall's time, and the take's

    def _see(self, with_picture: bool) -> Sight:
        sight = Sight(*self._page.evaluate(LOOK, with_picture))
        if not sight.clock:
            self._clock.clear()
            return sight
        self._clock.append((time.monotonic(), float(sight.clock.split()[-2])))
        while len(self._clock) > 2 and self._clock[-1][0] - self._clock[1][0] > PACE_WINDOW_S:
            self._clock.popleft()
        wall_s, take_s = np.subtract(self._clock[-1], self._clock[0])
        if wall_s > PACE_WINDOW_S / 2:
            self._pace = float(np.clip(take_s / wall_s, 0.1, 1))
        return sight

    def pause(self, seconds: float) -> None:
        time.sleep(seconds / self._pace)

    def look(self) -> Sight:
        sight = self._see(with_picture=True)
        self.pause(self._reaction_s)
        return sight

    def wait_until(self, condition: Callable[[Sight], bool]) -> None:
        """Keep watching, and return one reaction time after the page first shows it."""
        give_up_s = time.monotonic() + GIVE_UP_S
        while not condition(self._see(with_picture=False)):
            if time.monotonic() > give_up_s:
                break
            time.sleep(0.02)
        self.pause(self._reaction_s)

    def hold_until(self, key: str, condition: Callable[[Sight], bool]) -> None:
        self._page.keyboard.down(key)
        self.wait_until(condition)
        self._page.keyboard.up(key)

    def hold_for(self, seconds: dict[str, float]) -> None:
        """Several keys at once, each for its own time."""
        began_s = time.monotonic()
        releases = sorted(seconds, key=seconds.__getitem__)
        for key in releases:
            self._page.keyboard.down(key)
        for key in releases:
            time.sleep(max(began_s + seconds[key] / self._pace - time.monotonic(), 0))
            self._page.keyboard.up(key)

    def move_over_the_cup(self) -> None:
        for _ in range(10):
            miss = self.look().miss()
            if miss is None or np.hypot(*miss) < NEAR_ENOUGH_RADII:
                return
            keys = ("d" if miss[0] > 0 else "a", "s" if miss[1] > 0 else "w")
            self.hold_for(dict(zip(keys, SECONDS_PER_RADIUS * np.abs(miss), strict=True)))
            self.pause(0.25)  # for the arm to come to rest

    def take(self) -> None:
        def judged(sight: Sight) -> bool:
            return sight.headline in ("Success", "Failure")

        self._page.get_by_role("button", name="Start a take").click()
        self.wait_until(lambda sight: sight.headline.startswith("Recording"))
        self.move_over_the_cup()
        self.hold_until("f", lambda sight: sight.left_s <= DEEP_ENOUGH_S or judged(sight))
        self.wait_until(lambda sight: sight.left_s <= LIFT_S or judged(sight))
        self.hold_until("r", judged)
        label = "Save Enter" if self.look().headline == "Success" else "Save as failure"
        self._page.get_by_role("button", name=label).click()
        self._page.get_by_role("button", name="Start a take").wait_for()


def main(
    takes: Annotated[int, typer.Option(min=1)] = 10,
    seed: Annotated[int, typer.Option(min=0, help="The scene before the first take's.")] = 2000,
    reaction_s: Annotated[float, typer.Option(min=0)] = 0.25,
) -> None:
    """Exits with status 1 unless 8 in 10 takes are usable. The takes are deleted afterwards."""
    with tempfile.TemporaryDirectory(prefix="tfp-driver-") as output:
        command = [*RECORD, f"output:={output}", f"seed:={seed}"]
        with served(command) as (_, url), opened(url) as page:
            operator = Operator(page, reaction_s)
            took_s = []
            for _ in range(takes):
                page.get_by_role("button", name="Start a take").wait_for()
                began_s = time.monotonic()
                operator.take()
                took_s.append(time.monotonic() - began_s)
        reports = [assess_take(path) for path in find_bags([output])]
    for report in reports:
        immersion = ", ".join(f"{hold_s:.2f} s" for hold_s in report.holds_s) or "none"
        verdict = "; ".join(report.reasons) or "usable"
        print(f"{report.path.name}: {report.duration_s:.1f} s, immersion {immersion}: {verdict}")
    usable = sum(report.outcome == "success" and not report.redo for report in reports)
    pace = sum(report.duration_s or 0 for report in reports) / sum(took_s)
    print(f"Usable: {usable} of {takes}, with {reaction_s:g} s of reaction time.")
    print(f"The simulator ran at {pace:.2f} of real time or more. {describe_load()}")
    raise typer.Exit(int(usable < 0.8 * takes))


if __name__ == "__main__":
    typer.run(main)
