"""Cameras for tests: a real RealSense recording, and sources that fail as real ones do."""

import ctypes
import os
import time

import numpy as np

from tfp_core.errors import TfpError
from tfp_ros.cameras import Frame

SIZE = (64, 48)
READOUT_LAG_US = 4000


def picture(number):
    """Red counts the frames; green and blue tell the channels apart."""
    return np.full((SIZE[1], SIZE[0], 3), (number, 200, 20), np.uint8)


def record_realsense(rs, path, times):
    """Record one frame for each (milliseconds, domain) with pyrealsense2's own recorder."""
    device = rs.software_device()
    sensor = device.add_sensor("RGB Camera")
    stream = rs.video_stream()
    stream.type = rs.stream.color
    stream.fmt = rs.format.rgb8
    stream.uid = 1
    (stream.width, stream.height) = SIZE
    stream.fps = 30
    stream.bpp = 3
    intrinsics = rs.intrinsics()
    intrinsics.width, intrinsics.height = SIZE
    stream.intrinsics = intrinsics
    profile = sensor.add_video_stream(stream, True).as_video_stream_profile()
    recorder = rs.recorder(str(path), device)
    sensor.open(profile)
    sensor.start(lambda frame: None)
    for number, (milliseconds, domain) in enumerate(times):
        # The camera's 32-bit clock wraps between the first frame's exposure and its readout.
        readout_us = 1000 + 33_000 * number
        sensor.set_metadata(rs.frame_metadata_value.frame_timestamp, readout_us)
        sensor.set_metadata(
            rs.frame_metadata_value.sensor_timestamp, (readout_us - READOUT_LAG_US) % 2**32
        )
        frame = rs.software_video_frame()
        frame.pixels = picture(number)
        frame.profile = profile
        frame.bpp = 3
        frame.stride = 3 * SIZE[0]
        frame.frame_number = number + 1
        frame.timestamp = milliseconds
        frame.domain = domain
        sensor.on_video_frame(frame)
        time.sleep(1 / 30)  # Playback keeps the pace of the recording.
    sensor.stop()
    sensor.close()
    del recorder


class OneFrameThen:
    """A source that gives a frame and then does what its section's `device` says."""

    def __init__(self, section, reset):
        self._fault = section.device
        self._frames = [Frame(picture(7), None, os.getpid())]

    def read(self):
        if self._frames:
            return self._frames.pop()
        if self._fault == "hang":
            ctypes.PyDLL(None).sleep(600)  # without releasing the interpreter's lock
        if self._fault == "crash":
            os._exit(1)
        raise TfpError("it was unplugged.")

    def close(self):
        pass
