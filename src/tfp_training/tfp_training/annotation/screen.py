"""Stepping through frames with the keyboard, in any terminal."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import sys
import termios
import tty
from collections import deque
from collections.abc import Iterator

from tfp_core.bags import TakeEvent
from tfp_core.bags.annotations import edited_take
from tfp_core.bags.marks import Marks
from tfp_core.errors import TfpError
from tfp_core.sensing.stamps import NS_PER_S
from tfp_core.terminal_image import render_image
from tfp_training.annotation.marking import Frames
from tfp_training.inspection.display import plain

_HELP = (
    "←/→ frame  ↑/↓ second  g/G ends  tab next event  space mark  c camera",
    "s success  f failure  t by timing  enter save  n skip  q quit",
)
_SEQUENCES = {"A": "up", "B": "down", "C": "right", "D": "left", "H": "g", "F": "G"}
_VI_KEYS = {"k": "up", "j": "down", "l": "right", "h": "left"}
_SEQUENCE_OR_KEY = re.compile(r"\x1b[\[O][\d;]*(\D)|(.)", re.DOTALL)


class Screen:
    """What is shown of one take, and what each key does to it."""

    def __init__(self, frames: Frames, marks: Marks, title: str) -> None:
        self._frames, self._marks, self._title = frames, marks, title
        self._views = [
            frames.cameras,
            *([name] for name in frames.cameras if len(frames.cameras) > 1),
        ]
        self._view = 0
        self.frame = next(iter(self._stops()), 0)

    def _stops(self) -> list[int]:
        """The frames of the marks and of the events that were recorded."""
        take = self._frames.take
        recorded = edited_take(take, self._marks.saved).events if take else ()
        events = (*self._marks.events, *recorded)
        return sorted({self._frames.nearest(event.stamp_ns) for event in events})

    def press(self, key: str) -> None:
        frames, marks = self._frames, self._marks
        stamp_ns, key = int(frames.stamps_ns[self.frame]), _VI_KEYS.get(key, key)
        stops = self._stops() or [self.frame]
        moves = {
            "left": self.frame - 1,
            "right": self.frame + 1,
            "down": min(self.frame - 1, frames.nearest(stamp_ns - NS_PER_S)),
            "up": max(self.frame + 1, frames.nearest(stamp_ns + NS_PER_S)),
            "g": 0,
            "G": len(frames) - 1,
            "\t": next((stop for stop in stops if stop > self.frame), stops[0]),
        }
        if key in moves:
            self.frame = min(max(moves[key], 0), len(frames) - 1)
        elif key == " ":
            marks.toggle(TakeEvent(name="", stamp_ns=stamp_ns))
        elif key == "c":
            self._view = (self._view + 1) % len(self._views)
        elif key in ("s", "f", "t"):
            marks.forced = "success" if key == "s" else "failure" if key == "f" else "unknown"

    def _timeline(self, columns: int) -> str:
        def cell(frame: int) -> int:
            return frame * (columns - 1) // max(1, len(self._frames) - 1)

        cells = ["─"] * columns
        places = [cell(self._frames.nearest(event.stamp_ns)) for event in self._marks.events]
        for start, end in self._marks.spans:
            cells[places[start] : places[end]] = "━" * (places[end] - places[start])
        for place in places:
            cells[place] = "┃"
        cells[cell(self.frame)] = "●"
        return "".join(cells)

    def lines(self, columns: int, rows: int) -> list[str]:
        frames, marks, cameras = self._frames, self._marks, self._views[self._view]
        stamp_ns = int(frames.stamps_ns[self.frame])
        wanted = marks.wanted
        events = [
            f"{'*' * (e.stamp_ns == stamp_ns)}{e.name} {frames.seconds(e.stamp_ns):.2f} s"
            for e in marks.named
        ]
        head = (
            f"{self._title}  frame {self.frame}/{len(frames) - 1}  {frames.seconds(stamp_ns):.2f} s"
        )
        below = [
            self._timeline(columns),
            "Marks: " + (", ".join(events) or "none; mark the start and the end of each hold"),
            f"Outcome: {marks.describe()}"
            + (f"  Task: {wanted} ± {marks.tolerance_s:g} s" if wanted else ""),
            *_HELP,
        ]
        width, height = max(1, columns // len(cameras) - 1), max(1, rows - len(below) - 1)
        tiles = [render_image(frames.picture(name, self.frame), width, height) for name in cameras]
        starts = [f"\x1b[{1 + place * (width + 1)}G" for place in range(len(tiles))]
        pictures = [
            "".join(
                at + tile[row] for at, tile in zip(starts, tiles, strict=True) if row < len(tile)
            )
            for row in range(max(map(len, tiles)))
        ]
        head, *below = (plain(line).plain[:columns] for line in (head, *below))
        return [head, *pictures, *below]


class Terminal:
    """The full screen and unbuffered keys, for as long as `taken` lasts."""

    def __init__(self) -> None:
        if not (sys.stdin.isatty() and sys.stdout.isatty()):
            raise TfpError(
                "Marking by keyboard needs a terminal (over SSH, use ssh -t). "
                "In a script, pass --mark, --outcome or --show."
            )
        self._typed: deque[str] = deque()

    @contextlib.contextmanager
    def taken(self) -> Iterator[None]:
        saved = termios.tcgetattr(sys.stdin)
        tty.setcbreak(sys.stdin)
        print("\x1b[?1049h\x1b[?25l", end="", flush=True)
        try:
            yield
        finally:
            with contextlib.suppress(OSError, termios.error):  # the connection may have dropped
                print("\x1b[?25h\x1b[?1049l", end="", flush=True)
                termios.tcsetattr(sys.stdin, termios.TCSADRAIN, saved)

    def run(self, screen: Screen) -> str:
        """Until the take is left: "save", "skip" or "quit"."""
        endings = {"\n": "save", "\r": "save", "n": "skip", "q": "quit", "\x04": "quit"}
        while True:
            # Draw only when no key waits, so that a held key does not queue frames on a slow link.
            while not self._typed:
                lines = screen.lines(*shutil.get_terminal_size())
                print(
                    "\x1b[H" + "\n".join("\x1b[2K" + line for line in lines),
                    end="\x1b[J",
                    flush=True,
                )
                text = os.read(sys.stdin.fileno(), 4096).decode(errors="replace") or "q"
                for final, key in _SEQUENCE_OR_KEY.findall(text):
                    self._typed.append(key or _SEQUENCES.get(final, ""))
            key = self._typed.popleft()
            if key in endings:
                return endings[key]
            screen.press(key)
