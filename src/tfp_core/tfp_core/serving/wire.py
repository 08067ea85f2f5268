"""What client and server say to each other: JSON and safetensors in gRPC's unary calls."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load, save

from tfp_core.config import TaskConfig
from tfp_core.errors import TfpError
from tfp_core.runtimes.base import Floats, Inference
from tfp_core.sensing.observation import Observation

# A change that an older peer could misread needs a new name.
SERVICE = "tfp.v1.Inference"
DEFAULT_PORT = 8470
TOKEN_VARIABLE = "TFP_SERVE_TOKEN"
MIN_TOKEN_LENGTH = 16
MAX_INSTRUCTION_BYTES = 4096

_HEADER_ALLOWANCE = 1 << 16

Layout = dict[str, tuple[type, tuple[int, ...] | None]]  # None: one axis of any length


class Request(NamedTuple):
    """The arguments of `Runtime.infer`."""

    observation: Observation
    memory: Floats
    dt_s: float
    noise: Floats
    instruction: str
    goal: Floats | None = None


def token() -> str:
    """The shared secret, or "". It is no ROS parameter, because any node can read those."""
    secret = os.environ.get(TOKEN_VARIABLE, "").strip()
    if secret and not re.fullmatch(rf"[!-~]{{{MIN_TOKEN_LENGTH},256}}", secret):
        raise TfpError(
            f"{TOKEN_VARIABLE} must be {MIN_TOKEN_LENGTH} to 256 ASCII characters without spaces. "
            "Make one with: openssl rand -hex 16"
        )
    return secret


def _request_layout(config: TaskConfig) -> Layout:
    joints = len(config.robot.joints)
    return {
        "joints": (np.float32, (joints,)),
        "memory": (np.float32, (config.model.memory.state_width,)),
        "dt_s": (np.float64, (1,)),
        "noise": (np.float32, (config.model.predicted_points, joints)),
        "instruction": (np.uint8, None),
        **({"goal": (np.float32, (len(config.goals),))} if config.goals else {}),
        **{f"image/{c.name}": (np.uint8, (c.size[1], c.size[0], 3)) for c in config.cameras},
    }


def max_request_bytes(config: TaskConfig) -> int:
    """A little more than the largest request that this checkpoint could use."""
    return _HEADER_ALLOWANCE + sum(
        np.dtype(dtype).itemsize * math.prod(shape or (MAX_INSTRUCTION_BYTES,))
        for dtype, shape in _request_layout(config).values()
    )


def _pack(arrays: Mapping[str, NDArray[Any]]) -> bytes:
    return save({name: np.ascontiguousarray(array) for name, array in arrays.items()})


def _unpack(data: bytes, layout: Layout, what: str) -> dict[str, NDArray[Any]]:
    try:
        arrays = load(data)
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise TfpError(f"The {what} is not safetensors that NumPy reads ({error}).") from error
    if arrays.keys() != layout.keys():
        raise TfpError(f"The {what} must hold exactly: {', '.join(layout)}.")
    for name, (dtype, shape) in layout.items():
        array = arrays[name]
        if array.dtype != dtype or array.shape != (shape or (array.size,)):
            raise TfpError(
                f"The {what}'s {name} is {array.dtype} {array.shape}, "
                f"not {np.dtype(dtype)} {shape or '(n,)'}."
            )
    return arrays


def encode_request(request: Request) -> bytes:
    text = request.instruction.encode()
    if len(text) > MAX_INSTRUCTION_BYTES:
        raise TfpError(f"The instruction is over {MAX_INSTRUCTION_BYTES} bytes long. Shorten it.")
    return _pack(
        {
            "joints": request.observation.state.astype(np.float32),
            "memory": request.memory,
            "dt_s": np.array([request.dt_s], np.float64),
            "noise": request.noise,
            "instruction": np.frombuffer(text, np.uint8),
            **({} if request.goal is None else {"goal": request.goal}),
            **{f"image/{name}": image for name, image in request.observation.images.items()},
        }
    )


def decode_request(data: bytes, config: TaskConfig) -> Request:
    arrays = _unpack(data, _request_layout(config), "request")
    for name, array in arrays.items():
        if array.dtype.kind == "f" and not np.isfinite(array).all():
            raise TfpError(f"The request's {name} is not finite.")
    if (dt_s := float(arrays["dt_s"][0])) <= 0:
        raise TfpError(f"The request's dt_s is {dt_s}, and must be positive.")
    images = {camera.name: arrays[f"image/{camera.name}"] for camera in config.cameras}
    instruction = arrays["instruction"].tobytes().decode(errors="replace")
    # No stamp crosses the network, so the two computers' clocks need not agree.
    observation = Observation(0, images, arrays["joints"])
    goal = arrays.get("goal")
    return Request(observation, arrays["memory"], dt_s, arrays["noise"], instruction, goal)


def encode_reply(inference: Inference) -> bytes:
    return _pack(inference._asdict())


def decode_reply(data: bytes, config: TaskConfig) -> Inference:
    layout: Layout = {
        "actions": (np.float32, (config.model.horizon, len(config.robot.joints))),
        "state": (np.float32, (config.model.memory.state_width,)),
        "time_constants_s": (np.float32, None),
        "write_gains": (np.float32, None),
    }
    return Inference(**_unpack(data, layout, "reply"))
