import pytest

from tfp_core.config import load_config
from tfp_core.errors import TfpError
from tfp_ros.cameras import CameraSection, camera_nodes

TASK = load_config("tea_steeping")
WRIST = {"kind": "usb", "device": "/dev/video0", "size": [1280, 720], "exposure_s": 0.008}


def test_each_of_the_tasks_cameras_gets_its_own_process():
    rig = {"wrist": WRIST, "spare": WRIST, "static": CameraSection(kind="realsense", device=1234)}
    static, wrist = camera_nodes(rig, TASK)
    assert (static.name, static.parameters["device"]) == ("camera_static", "1234")
    assert wrist.parameters == {
        **WRIST,
        "camera": "wrist",
        "topic": "camera/wrist/image_raw",
        "compressed": False,
        "use_sim_time": False,
    }
    assert not wrist.essential


def test_without_a_task_every_camera_gets_the_usual_topic():
    (node,) = camera_nodes({"spare": WRIST}, None)
    assert (node.name, node.parameters["topic"]) == ("camera_spare", "camera/spare/image_raw")


def test_an_external_camera_needs_a_relay_only_from_another_topic():
    rig = {"static": {"kind": "external", "device": "/d435/color"}, "wrist": {"kind": "external"}}
    assert [(n.name, n.executable) for n in camera_nodes(rig, TASK)] == [("camera_static", "relay")]


@pytest.mark.parametrize(
    ("static", "message"),
    [
        (None, "needs the camera 'static'"),
        (WRIST, "same device as 'static'"),
        ({"kind": "usb"}, "needs a path"),
        ({"kind": "realsense", "exposure": 0.01}, "Did you mean 'exposure_s'"),
        ({"kind": "realsense", "exposure_s": 80}, "it is in seconds"),
        ({"kind": "realsense", "max_age_s": 250}, "in milliseconds, write 0.25"),
        ({"kind": "realsense", "reconnect_s": 20000}, "0 to 600 seconds"),
        ({"kind": "realsense", "stamp_offset_s": -40}, "in milliseconds, write -0.04"),
        ({"kind": "external", "exposure_s": 0.01}, "own driver"),
        ({"kind": "external", "stamp_offset_s": 0.1}, "cannot act"),
    ],
)
def test_a_rig_that_cannot_work_is_explained(static, message):
    rig = {"wrist": WRIST} | ({"static": static} if static else {})
    with pytest.raises(TfpError, match=message):
        camera_nodes(rig, TASK)
