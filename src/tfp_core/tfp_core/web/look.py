"""The look that every page shares. Each function shows its text as text, never as markup."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from nicegui import ui

Tone = Literal["neutral", "info", "good", "warn", "bad"]

_STYLE = Path(__file__).with_name("look.css").read_text(encoding="utf-8")
_TONES = "tone-neutral tone-info tone-good tone-warn tone-bad"
_BUTTONS = {
    "plain": "outline color=dark",
    "primary": "unelevated color=primary",
    "danger": "unelevated color=negative",
    "quiet": "flat color=primary",
}


def apply() -> None:
    """Style the page that is being drawn. Call it first."""
    ui.colors(
        primary="#1f5f8b",
        dark="#1c2530",
        positive="#1d6b43",
        negative="#b3261e",
        warning="#8a5a00",
        info="#1f5f8b",
    )
    ui.add_head_html(f"<style>{_STYLE}</style>")


def box(classes: str = "") -> ui.element:
    """A plain container, for the classes in look.css."""
    return ui.element("div").classes(classes)


@contextmanager
def header(title: str, subtitle: str = "") -> Iterator[ui.element]:
    """The bar that stays at the top. What is drawn inside goes to its right."""
    with ui.element("header").classes("tfp-header") as bar:
        ui.label(title).classes("tfp-title")
        ui.label(subtitle).classes("tfp-muted tfp-ellipsis tfp-grow")
        yield bar


@contextmanager
def card(title: str = "") -> Iterator[ui.element]:
    with ui.element("section").classes("tfp-card") as section:
        if title:
            ui.label(title).classes("tfp-heading").props("role=heading aria-level=2")
        yield section


def set_tone(element: ui.element, tone: Tone) -> None:
    if f"tone-{tone}" not in element.classes:
        element.classes(remove=_TONES, add=f"tone-{tone}")


def badge(text: str, tone: Tone = "neutral") -> ui.label:
    """A word or two of state. The word carries the meaning, and the colour only repeats it."""
    return ui.label(text).classes(f"tfp-badge tone-{tone}")


def notice(text: str, tone: Tone = "info") -> ui.label:
    role = "alert" if tone == "bad" else "status"
    return ui.label(text).classes(f"tfp-notice tone-{tone}").props(f"role={role}")


def placeholder(
    title: str, advice: str, *, waiting: bool = False, tone: Tone = "neutral"
) -> ui.element:
    """An empty, waiting or failed state. `advice` says what to do next."""
    with box(f"tfp-placeholder tone-{tone}") as element:
        if waiting:
            box("tfp-spinner")
        ui.label(title).classes("tfp-placeholder-title")
        ui.label(advice).classes("tfp-muted")
    return element


def button(
    text: str,
    on_click: Callable[..., Any] | None = None,
    *,
    icon: str | None = None,
    kind: Literal["plain", "primary", "danger", "quiet"] = "plain",
) -> ui.button:
    """A button large enough for a finger. `icon` names a Material icon."""
    element = ui.button(text, on_click=on_click, icon=icon, color=None)
    return element.props(f"no-caps no-wrap {_BUTTONS[kind]}").classes("tfp-button")


def key(name: str) -> ui.label:
    """The cap of a key."""
    return ui.label(name).classes("tfp-key")
