from types import SimpleNamespace

import cv2
import pytest

from camera_doubles import SIZE, picture
from tfp_cameras import realsense, usb
from tfp_core.errors import TfpError
from tfp_ros.cameras import CameraSection, check_device, open_source

MS = 1_000_000
WALL_OFFSET = 1_800_000_000_000 * MS
OPENCV_CAPTURE = cv2.VideoCapture
MJPG, YUYV = (cv2.VideoWriter.fourcc(*code) for code in ("MJPG", "YUYV"))
# A manual control is refused unless its switch has this value.
SWITCHES = {
    cv2.CAP_PROP_EXPOSURE: (cv2.CAP_PROP_AUTO_EXPOSURE, 1),
    cv2.CAP_PROP_WB_TEMPERATURE: (cv2.CAP_PROP_AUTO_WB, 0),
}


class V4l2:
    """OpenCV's capture of a 25 Hz camera with four buffers, on a simulated clock.

    Each call goes first to a real capture with no device, which checks the arguments.
    """

    def __init__(self):
        self.now_ns = 1000 * MS
        self.due_ns = 1040 * MS
        self.queue = []
        self.buffer_ns = 0
        self.values = {cv2.CAP_PROP_FOURCC: YUYV}
        self.fixed = {}
        self.released = False
        self.formats = {MJPG, YUYV}

    def open(self, *arguments):
        self.real = OPENCV_CAPTURE(*arguments)
        return self

    def pass_time(self, duration_ns):
        self.now_ns += duration_ns
        while self.due_ns <= self.now_ns:
            if len(self.queue) < usb.BUFFERS:
                self.queue.append(self.due_ns - 30 * MS)
            self.due_ns += 40 * MS

    def grab(self, *arguments):
        self.real.grab(*arguments)
        if not self.queue:
            self.pass_time(self.due_ns - self.now_ns)
        self.buffer_ns = self.queue.pop(0)
        return True

    def retrieve(self, *arguments):
        self.real.retrieve(*arguments)
        return True, picture(1)[..., ::-1].copy()

    def set(self, control, value):
        self.real.set(control, value)
        if control == cv2.CAP_PROP_FOURCC and value not in self.formats:
            return False
        if control in SWITCHES and self.values.get(SWITCHES[control][0]) != SWITCHES[control][1]:
            return False
        self.values[control] = round(value)
        return True

    def get(self, control):
        self.real.get(control)
        values = {cv2.CAP_PROP_POS_MSEC: self.buffer_ns / MS, **self.values, **self.fixed}
        return float(values.get(control, -1))

    def isOpened(self):  # noqa: N802
        return True

    def release(self):
        self.released = True


@pytest.fixture
def camera(monkeypatch):
    camera = V4l2()
    monkeypatch.setattr(cv2, "VideoCapture", camera.open)
    clock = SimpleNamespace(
        monotonic_ns=lambda: camera.now_ns, time_ns=lambda: camera.now_ns + WALL_OFFSET
    )
    monkeypatch.setattr(usb, "time", clock)
    return camera


def open_usb(**settings):
    section = CameraSection(kind="usb", device="/dev/null", size=SIZE, rate_hz=25, **settings)
    return open_source(section, reset=False)


def test_usb_frames_are_rgb_with_buffer_times_on_the_wall_clock(camera):
    source = open_usb()
    frames = [source.read() for _ in range(3)]
    assert [f.capture_ns - WALL_OFFSET for f in frames] == [1010 * MS, 1050 * MS, 1090 * MS]
    assert (frames[0].rgb == picture(1)).all()


def test_after_a_pause_the_buffered_frames_are_passed_over(camera):
    source = open_usb()
    source.read()
    camera.pass_time(1000 * MS)
    frame = source.read()
    assert frame.arrival_ns - frame.capture_ns == 30 * MS


def test_a_slightly_late_reader_loses_no_frame(camera):
    source = open_usb()
    first = source.read()
    camera.pass_time(60 * MS)
    assert [source.read().capture_ns - first.capture_ns for _ in range(2)] == [40 * MS, 80 * MS]


def test_missing_and_repeated_buffer_times(camera):
    source = open_usb()
    camera.fixed[cv2.CAP_PROP_POS_MSEC] = 0
    assert [source.read().capture_ns for _ in range(2)] == [None, None]
    camera.fixed[cv2.CAP_PROP_POS_MSEC] = 1100
    assert [source.read() is None for _ in range(2)] == [False, True]


def test_usb_locks_are_set_and_undone(camera):
    switches = (cv2.CAP_PROP_AUTO_EXPOSURE, cv2.CAP_PROP_AUTO_WB)
    controls = (*switches, cv2.CAP_PROP_EXPOSURE, cv2.CAP_PROP_WB_TEMPERATURE)
    open_usb(exposure_s=0.008, white_balance_k=4600)
    assert [camera.values[control] for control in controls] == [1, 0, 80, 4600]
    open_usb()
    assert [camera.values[control] for control in switches] == [3, 1]


@pytest.mark.parametrize(
    ("control", "value", "message"),
    [
        (cv2.CAP_PROP_FRAME_WIDTH, 80, "gives 80x48 at 25 Hz"),
        (cv2.CAP_PROP_FPS, 10, "at 10 Hz, not 64x48 at 25 Hz"),
        (cv2.CAP_PROP_EXPOSURE, 156, "does not accept `exposure_s: 0.008`"),
    ],
)
def test_a_setting_that_the_driver_silently_changes_is_an_error(camera, control, value, message):
    camera.fixed[control] = value
    with pytest.raises(TfpError, match=message):
        open_usb(exposure_s=0.008)
    assert camera.released


def test_a_pixel_format_that_the_camera_lacks_is_an_error(camera):
    camera.formats = {YUYV}
    with pytest.raises(TfpError, match=r"does not send MJPG\. Set `pixel_format`"):
        open_usb()
    assert open_usb(pixel_format="YUYV").read() is not None


def test_real_opencv_refuses_a_device_that_is_no_camera():
    with pytest.raises(TfpError, match="/dev/null does not open as a camera"):
        open_usb()


def test_a_wrong_usb_path_is_named(tmp_path):
    with pytest.raises(TfpError, match=r"Camera 'wrist': .*video9 does not exist"):
        check_device("wrist", CameraSection(kind="usb", device=str(tmp_path / "video9")))
    with pytest.raises(TfpError, match="is not a device"):
        check_device("wrist", CameraSection(kind="usb", device=str(tmp_path)))


@pytest.fixture
def rs():
    return pytest.importorskip("pyrealsense2", exc_type=ImportError)


def test_a_missing_realsense_is_found_out_without_starting_a_pipeline(rs, monkeypatch):
    monkeypatch.setattr(rs, "pipeline", None)
    with pytest.raises(TfpError, match="no RealSense"):
        open_source(CameraSection(kind="realsense", device="000000000000"), reset=False)


@pytest.mark.parametrize("typed", ["048122071136", 48122071136, 48122071136.0])
def test_a_serial_number_finds_its_camera_even_if_it_came_as_a_number(rs, monkeypatch, typed):
    devices = [rs.software_device() for _ in range(2)]
    for device, serial in zip(devices, ("948122071136", "048122071136"), strict=True):
        device.register_info(rs.camera_info.serial_number, serial)
    monkeypatch.setattr(rs, "context", lambda: SimpleNamespace(query_devices=lambda: devices))
    section = CameraSection(kind="realsense", device=typed)
    assert realsense._find_device(rs, section.device) is devices[1]


def test_a_missing_or_damaged_recording_is_named_and_left_alone(rs, tmp_path):
    (tmp_path / "damaged.db3").write_text("not a recording")
    for name in ("absent.db3", "damaged.db3"):
        with pytest.raises(TfpError, match=f"{name} cannot be played"):
            check_device("static", CameraSection(kind="realsense", device=str(tmp_path / name)))
    assert [path.read_text() for path in tmp_path.iterdir()] == ["not a recording"]


def test_realsense_locks_are_set_and_undone(rs):
    device = rs.software_device()
    sensor = device.add_sensor("RGB Camera")
    option = rs.option
    ranges = {
        option.enable_auto_exposure: (0, 1, 1, 1),
        option.enable_auto_white_balance: (0, 1, 1, 1),
        option.auto_exposure_priority: (0, 1, 1, 1),
        option.exposure: (1, 10000, 1, 156),
        option.white_balance: (2800, 6500, 10, 4600),
    }
    for control, values in ranges.items():
        span = rs.option_range()
        span.min, span.max, span.step, span.default = values
        sensor.add_option(control, span, True)

    def apply(**settings):
        realsense.apply_controls(rs, sensor, CameraSection(kind="realsense", **settings))
        return [sensor.get_option(control) for control in ranges]

    assert apply(exposure_s=0.008, white_balance_k=3204) == [0, 0, 0, 80, 3200]
    assert apply()[:3] == [1, 1, 0]
    with pytest.raises(TfpError, match="`white_balance_k` between 2800 and 6500"):
        apply(white_balance_k=9000)
