"""RVL, the lossless depth coding of `compressedDepth` (A. D. Wilson, ISS 2017)."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from tfp_core.errors import TfpError

_LONGEST_NUMBER = 11  # nibbles, of three bits each, in a 32-bit number
_DAMAGED = "the RVL depth image is damaged or cut short. Check the camera's driver."


def _numbers(data: bytes) -> NDArray[np.int64]:
    """Each number is a run of nibbles, lowest first, whose top bit says that more follow."""
    octets = np.frombuffer(data, "<u4", len(data) // 4).astype(">u4").view(np.uint8)
    nibbles = np.stack([octets >> 4, octets & 15], axis=1).ravel()
    ends = np.flatnonzero(nibbles < 8)
    lengths = np.diff(ends, prepend=-1)
    if not len(ends) or lengths.max() > _LONGEST_NUMBER:
        raise TfpError(_DAMAGED)
    numbers = nibbles[ends].astype(np.int64)
    for back in range(1, lengths.max()):
        longer = np.flatnonzero(lengths > back)
        numbers[longer] = numbers[longer] << 3 | nibbles[ends[longer] - back] & 7
    return numbers


def decode_rvl(data: bytes, pixels: int) -> NDArray[np.uint16]:
    """The picture's pixels in a row: runs of zeros, then of readings as zigzag differences."""
    numbers = _numbers(data)
    is_step = np.ones(len(numbers), bool)
    has_reading = np.zeros(pixels, bool)
    at = filled = 0
    while filled < pixels:
        if at + 2 > len(numbers):
            raise TfpError(_DAMAGED)
        zeros, readings = numbers[at : at + 2].tolist()
        is_step[at : at + 2] = False
        has_reading[filled + zeros : filled + zeros + readings] = True
        at += 2 + readings
        filled += zeros + readings
    if filled > pixels or at > len(numbers):
        raise TfpError(_DAMAGED)
    steps = numbers[:at][is_step[:at]]
    depth = np.zeros(pixels, np.uint16)
    depth[has_reading] = np.cumsum((steps >> 1) ^ -(steps & 1)).astype(np.uint16)
    return depth
