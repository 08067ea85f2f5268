"""Keeping freed memory for the next training step, or the next frame."""

import ctypes

_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3


def reuse_large_buffers() -> None:
    """Stop glibc from returning activations and images to the kernel, only to fault them back in.

    This affects the whole process, so it is for commands and nodes to call, not libraries.
    """
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)  # the most that it accepts
        mallopt(_M_TRIM_THRESHOLD, 512 << 20)
