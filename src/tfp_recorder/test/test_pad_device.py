"""Pads through the real SDL and its own table of models. Only the hardware is virtual."""

import ctypes
from importlib.util import find_spec

import pytest

from tfp_recorder.teleop import pad_device
from tfp_recorder.teleop.gamepad import Gamepad
from tfp_recorder.teleop.pad_device import PadDevice, event_paths, load_sdl

pytestmark = pytest.mark.skipif(not find_spec("sdl2"), reason="needs the 'gamepad' extra")

# SDL's id for each model, and the numbers that Linux gives its controls.
# fmt: off
MODELS = {
    "xbox by cable": (
        b"030000005e0400008e02000014010000",
        {"lb": 4, "rb": 5, "back": 6, "start": 7, "right_y": 4, "triggers": (2, 5)},
    ),
    "xbox by bluetooth": (
        b"050000005e040000fd02000003090000",
        {"lb": 6, "rb": 7, "back": 15, "start": 11, "right_y": 3, "triggers": (4, 5)},
    ),
    "playstation": (
        b"030000004c050000cc09000011810000",
        {"lb": 4, "rb": 5, "back": 8, "start": 9, "right_y": 4, "triggers": (2, 5)},
    ),
}
# fmt: on


class VirtualPad:
    def __init__(self, model):
        sdl = self.sdl = load_sdl()
        guid, self.numbers = MODELS[model]
        mapping = sdl.SDL_GameControllerMappingForGUID(sdl.SDL_JoystickGetGUIDFromString(guid))
        self._index = sdl.SDL_JoystickAttachVirtual(sdl.SDL_JOYSTICK_TYPE_UNKNOWN, 6, 17, 1)
        own_guid = ctypes.create_string_buffer(33)
        sdl.SDL_JoystickGetGUIDString(sdl.SDL_JoystickGetDeviceGUID(self._index), own_guid, 33)
        assert sdl.SDL_GameControllerAddMapping(own_guid.value + mapping[32:]) >= 0
        self._joystick = sdl.SDL_JoystickOpen(self._index)
        for trigger in self.numbers["triggers"]:
            self.tilt(trigger, -32768)

    def tilt(self, axis, value):
        self.sdl.SDL_JoystickSetVirtualAxis(self._joystick, axis, value)
        self.sdl.SDL_JoystickUpdate()

    def set(self, button, down):
        self.sdl.SDL_JoystickSetVirtualButton(self._joystick, self.numbers[button], down)
        self.sdl.SDL_JoystickUpdate()

    def unplug(self):
        self.sdl.SDL_JoystickDetachVirtual(self._index)


@pytest.fixture(autouse=True)
def only_virtual_pads(monkeypatch):
    monkeypatch.setenv("SDL_GAMECONTROLLER_IGNORE_DEVICES_EXCEPT", "0x0000/0x0000")
    yield
    load_sdl().SDL_Quit()


@pytest.mark.parametrize("model", MODELS)
def test_each_control_means_the_same_on_every_model(model):
    hardware = VirtualPad(model)
    device = PadDevice()
    pad = Gamepad("xbox")

    def actions():
        return [action for state in device.read(0) for action in pad.update(*state, 0, "sdl")]

    assert actions() == [] and pad.connected(0) and pad.centred
    for button, expected in {"rb": [], "start": ["enable"], "back": ["discard"]}.items():
        hardware.set(button, 1)
        hardware.set(button, 0)
        assert actions() == expected
    hardware.set("lb", 1)
    assert actions() == [] and pad.deadman and pad.centred
    hardware.tilt(hardware.numbers["right_y"], -32768)
    assert actions() == [] and pad.deflection().tolist() == [0, 0, 1, 0, 0, 0, 0]


def test_a_pad_is_found_late_lost_and_found_again():
    device = PadDevice()
    assert device.read(0) == [] and "Plug it in" in device.problem
    for now_s in (2, 4):
        hardware = VirtualPad("xbox by cable")
        assert not any(device.read(now_s)[-1][1])
        hardware.set("lb", 1)
        assert any(device.read(now_s)[-1][1])
        hardware.unplug()
        assert device.read(now_s) == [] and "unplugged" in device.problem


def test_a_named_pad_is_never_replaced_by_another(tmp_path):
    VirtualPad("xbox by cable")
    device = PadDevice(str(tmp_path / "js1"))
    assert device.read(0) == [] and "js1 is no gamepad" in device.problem


def test_a_joystick_path_or_a_link_to_one_names_its_event_device(tmp_path, monkeypatch):
    monkeypatch.setattr(pad_device, "_INPUT_CLASS", tmp_path / "sys")
    (tmp_path / "sys/js0/device/event17").mkdir(parents=True)
    (tmp_path / "usb-pad-joystick").symlink_to("js0")
    for name in ("js0", "usb-pad-joystick", "event17"):
        assert str(tmp_path / "event17") in event_paths(str(tmp_path / name))
