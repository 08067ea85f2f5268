"""Off-screen pictures of a MuJoCo model, fast enough for a CPU."""

from __future__ import annotations

import importlib
import os
import re
import sys
import threading
import weakref
from collections.abc import Sequence
from typing import Any
from xml.etree.ElementTree import Element

import mujoco
import numpy as np
from numpy.typing import ArrayLike, NDArray

from tfp_core.errors import TfpError
from tfp_sim.markup import add, section

MAX_IMAGE_SIDE = 4096

Image = NDArray[np.uint8]  # (height, width, 3) RGB

_per_thread = threading.local()


def parse_image_size(text: str) -> tuple[int, int]:
    """Read a size such as "160x120"."""
    match = re.fullmatch(r"(\d{1,9})x(\d{1,9})", text.strip().lower())
    if match is None:
        raise TfpError(f"'{text}' is not an image size. Give width and height, as in 160x120.")
    return int(match[1]), int(match[2])


def add_camera(
    parent: Element,
    name: str,
    position: ArrayLike,
    target: ArrayLike,
    fovy_deg: float,
    up: ArrayLike = (0, 0, 1),
) -> None:
    """Add a 4:3 camera. It frames the same view at every image size."""
    forward = np.subtract(target, position)
    right = np.cross(forward, np.asarray(up))
    focal_m = 0.003 / 2 / np.tan(np.radians(fovy_deg) / 2)
    lens = {"sensorsize": (0.004, 0.003), "focal": (focal_m, focal_m), "resolution": (640, 480)}
    add(parent, "camera", name=name, pos=position, xyaxes=(right, np.cross(right, forward)), **lens)


def set_quality(root: Element, image_size: tuple[int, int], presentation: bool) -> None:
    """Size the frame buffer. Shadows and multisampling cost a CPU 100 ms a frame, so are opt-in."""
    width, height = image_size
    if not (0 < width <= MAX_IMAGE_SIDE and 0 < height <= MAX_IMAGE_SIDE):
        raise TfpError(
            f"Cannot render {width}x{height} images. Give sides of 1 to {MAX_IMAGE_SIDE} pixels."
        )
    visual = section(root, "visual")
    add(visual, "global", offwidth=width, offheight=height)
    add(visual, "map", znear=0.01, zfar=10, shadowclip=0.9)
    add(root, "statistic", extent=1, center=(0.3, 0, 0.2))
    if presentation:
        add(visual, "quality", shadowsize=8192, offsamples=4, numslices=48, numstacks=24)
    else:
        add(visual, "quality", shadowsize=0, offsamples=0, numslices=10, numstacks=4, numquads=1)


def _gl_context() -> Any:
    """This thread's OpenGL context. One serves every model, so that freeing one harms no other."""
    if not hasattr(_per_thread, "context"):
        # MuJoCo's own default needs a display, and it reads MUJOCO_GL only when first imported.
        chosen = os.environ.get("MUJOCO_GL", "")
        headless = not chosen and sys.platform == "linux"
        try:
            backend = importlib.import_module("mujoco.egl") if headless else mujoco
            context = backend.GLContext(1, 1)
            context.make_current()
        except Exception as error:  # each backend fails in its own way when a library is missing
            raise _no_renderer(error) from error
        _per_thread.context = context
    return _per_thread.context


def _no_renderer(error: Exception) -> TfpError:
    return TfpError(
        f"The simulator cannot render with MUJOCO_GL={os.environ.get('MUJOCO_GL') or 'egl'} "
        f"({error}). Unset MUJOCO_GL and install EGL: "
        "sudo apt install libegl1 libgl1 libopengl0 libgl1-mesa-dri"
    )


def _free(gl: Any, context: mujoco.MjrContext, thread: int) -> None:
    if threading.get_ident() == thread:
        gl.make_current()
    context.free()


class Look:
    """A change to what the cameras show, which leaves the model and its physics alone."""

    def stage(self, drawing: mujoco.MjvScene, camera: str) -> None:
        """Change the shapes, lights or viewpoint of one picture, before it is drawn."""

    def develop(self, image: Image, camera: str) -> Image:
        """Change the picture once it is drawn."""
        return image


class Renderer:
    """Draws one model's cameras. Use it from the thread that made it."""

    def __init__(self, model: mujoco.MjModel, size: tuple[int, int] | None = None) -> None:
        """`size` replaces the width and height that the model asks for."""
        self._model = model
        self._gl = _gl_context()
        self._gl.make_current()
        try:
            self._context = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_50)
        except mujoco.FatalError as error:
            raise _no_renderer(error) from error
        if size is not None:
            mujoco.mjr_resizeOffscreen(*size, self._context)
        self._free = weakref.finalize(self, _free, self._gl, self._context, threading.get_ident())
        self._free.atexit = False  # by then the display may be gone
        self._viewport = mujoco.MjrRect(0, 0, self._context.offWidth, self._context.offHeight)
        self._options = mujoco.MjvOption()
        self._camera = mujoco.MjvCamera()
        self._camera.type = mujoco.mjtCamera.mjCAMERA_FIXED
        self._scene = mujoco.MjvScene(model, maxgeom=model.ngeom + 100)
        self._scene.flags[mujoco.mjtRndFlag.mjRND_SHADOW] = model.vis.quality.shadowsize > 0
        self._scene.flags[mujoco.mjtRndFlag.mjRND_REFLECTION] = False

    def render(self, data: mujoco.MjData, camera: str, looks: Sequence[Look] = ()) -> Image:
        """A new (height, width, 3) RGB image."""
        self._gl.make_current()
        self._camera.fixedcamid = self._model.camera(camera).id
        everything = mujoco.mjtCatBit.mjCAT_ALL
        mujoco.mjv_updateScene(
            self._model, data, self._options, None, self._camera, everything, self._scene
        )
        for look in looks:
            look.stage(self._scene, camera)
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._context)
        mujoco.mjr_render(self._viewport, self._scene, self._context)
        bottom_up = np.empty((self._viewport.height, self._viewport.width, 3), np.uint8)
        mujoco.mjr_readPixels(bottom_up, None, self._viewport, self._context)
        image = bottom_up[::-1].copy()
        for look in looks:
            image = look.develop(image, camera)
        return image

    def close(self) -> None:
        self._free()
