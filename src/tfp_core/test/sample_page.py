"""A page with a button, a picture and a socket, served beside a main thread that only waits."""

import contextlib

from fastapi import APIRouter, Response, WebSocket
from nicegui import ui

from tfp_core.web import PageServer, look

MARKUP = "<img src=x onerror=\"document.title='ran'\"> `${1}` {{ 1 + 1 }} </script>"
PICTURE = '<svg xmlns="http://www.w3.org/2000/svg" width="7" height="7"/>'

router = APIRouter()


@router.get("/picture")
def picture():
    return Response(PICTURE, media_type="image/svg+xml")


@router.websocket("/socket")
async def greet(socket: WebSocket):
    await socket.accept()
    await socket.close()


def page():
    look.apply()
    with look.header("Sample", MARKUP):
        state = look.badge("waiting")
        look.button("Press", lambda: state.set_text("pressed"), icon="check")
    with look.card(MARKUP):
        look.notice(MARKUP)
        look.placeholder(MARKUP, MARKUP)
        ui.element("img").props("id=picture src=picture")


if __name__ == "__main__":
    with PageServer(page, title="Sample", routers=[router]) as server:
        print(server.url, flush=True)
        with contextlib.suppress(KeyboardInterrupt):
            server.wait()
