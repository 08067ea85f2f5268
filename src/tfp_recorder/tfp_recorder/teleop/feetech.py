"""A bus of Feetech STS servos, read through the maker's library."""

from __future__ import annotations

import termios
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from tfp_core.errors import TfpError, import_extra

COUNTS_PER_TURN = 4096
_BAUD_RATE = 1_000_000
_TORQUE_ENABLE = 40
_PRESENT_POSITION = 56
_SIGN_BIT = 15
_REPLY_TIMEOUT_MS = 100
_ATTEMPTS = 3


class ServoBus:
    """Opens the port, checks that every servo answers and lets them turn freely."""

    def __init__(self, port: str, ids: Sequence[int]) -> None:
        self._sdk = sdk = import_extra("scservo_sdk", "leader")
        self._name = port
        self.ids = tuple(ids)
        self._port = sdk.PortHandler(port)
        self._packets = sdk.PacketHandler(0)
        # The library's own timeout is too short for some USB adapters.
        self._port.setPacketTimeout = lambda _: self._port.setPacketTimeoutMillis(_REPLY_TIMEOUT_MS)
        self._positions = sdk.GroupSyncRead(self._port, self._packets, _PRESENT_POSITION, 2)
        try:
            with self._port_errors():
                self._port.setBaudRate(_BAUD_RATE)
                self._port.ser.exclusive = True
                self._port.ser.timeout = 0.01  # the library would otherwise spin while it waits
                self._release_servos()
        except TfpError:
            self.close()
            raise

    @contextmanager
    def _port_errors(self) -> Iterator[None]:
        try:
            yield
        except (OSError, termios.error) as error:
            raise TfpError(
                f"{self._name}: cannot be used ({error}). Check the leader's USB cable, that "
                "nothing else has the port open, and that you are in the group 'dialout'."
            ) from error

    def _release_servos(self) -> None:
        def released(servo: int) -> bool:
            result, _ = self._packets.write1ByteTxRx(self._port, servo, _TORQUE_ENABLE, 0)
            return bool(result == self._sdk.COMM_SUCCESS)

        if silent := [i for i in self.ids if not any(released(i) for _ in range(_ATTEMPTS))]:
            raise TfpError(
                f"{self._name}: no answer from servo {', '.join(map(str, silent))}. Check the "
                "leader's power, its cables and the servos' IDs. A stock SO-100 or SO-101 has "
                "servos 1 to 6, and is calibrated with --arm so101."
            )
        for servo in self.ids:
            self._positions.addParam(servo)

    def read_counts(self) -> list[int]:
        """Every servo's position, in the order of `ids`."""
        for _ in range(_ATTEMPTS):
            with self._port_errors():
                self._port.ser.reset_input_buffer()  # a late answer would pass for the next one
                result = self._positions.txRxPacket()
            complete = all(self._positions.isAvailable(i, _PRESENT_POSITION, 2) for i in self.ids)
            if result == self._sdk.COMM_SUCCESS and complete:
                words = [self._positions.getData(i, _PRESENT_POSITION, 2) for i in self.ids]
                return [self._sdk.SCS_TOHOST(word, _SIGN_BIT) for word in words]
        raise TfpError(
            f"{self._name}: the servos stopped answering. Check the leader's power and cables."
        )

    def close(self) -> None:
        if self._port.is_open:
            self._port.closePort()
