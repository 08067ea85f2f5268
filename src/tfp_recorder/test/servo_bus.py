"""Feetech servos at the far end of a pseudo-terminal, speaking their wire protocol."""

import os
import select
import threading
import tty

_WRITE = 0x03
_SYNC_READ = 0x82
_TORQUE_ENABLE = 40
_PRESENT_POSITION = 56


class FakeServos:
    """`port` is a stable link to the device, as udev makes. `counts` is by servo ID."""

    def __init__(self, port, ids=range(7)):
        self.port = port
        self.counts = dict.fromkeys(ids, 2048)
        self.torque = dict.fromkeys(ids, 1)
        self.replies_to_corrupt = 0
        self.plug_in()

    def plug_in(self):
        self._master, self._slave = os.openpty()
        tty.setraw(self._slave)
        self.port.symlink_to(os.ttyname(self._slave))
        self._unplugged = threading.Event()
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def unplug(self):
        if not self._unplugged.is_set():
            self._unplugged.set()
            self._thread.join()
            self.port.unlink()
            os.close(self._master)
            os.close(self._slave)

    def _serve(self):
        data = b""
        while not self._unplugged.is_set():
            if select.select([self._master], [], [], 0.02)[0]:
                data += os.read(self._master, 256)
            while len(data) >= 4 and len(data) >= data[3] + 4:
                packet = data[: data[3] + 4]
                data = data[data[3] + 4 :]
                assert packet[:2] == b"\xff\xff" and packet[-1] == ~sum(packet[2:-1]) & 0xFF
                self._answer(packet[2], packet[4], packet[5:-1])

    def _answer(self, servo, instruction, parameters):
        if instruction == _WRITE:
            assert parameters[0] == _TORQUE_ENABLE, "nothing else in a servo may be written"
            if servo in self.counts:
                self.torque[servo] = parameters[1]
                self._reply(servo, b"")
        else:
            assert (instruction, *parameters[:2]) == (_SYNC_READ, _PRESENT_POSITION, 2)
            counts = dict(self.counts)
            for asked in filter(counts.__contains__, parameters[2:]):
                word = counts[asked] if counts[asked] >= 0 else 0x8000 - counts[asked]
                self._reply(asked, word.to_bytes(2, "little"))

    def _reply(self, servo, payload):
        body = bytes([servo, len(payload) + 2, 0, *payload])
        checksum = ~sum(body) & 0xFF
        if self.replies_to_corrupt and payload:
            self.replies_to_corrupt -= 1
            body = body[:-1] + bytes([body[-1] ^ 4])
        os.write(self._master, b"\xff\xff" + body + bytes([checksum]))
