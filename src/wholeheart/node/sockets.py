"""What pynetdicom leaves undone on a socket: time-outs, size limits and speed."""

import socket
from contextlib import suppress

from wholeheart.node.log import log

IDLE_SECONDS = 120
MAX_PDU_BYTES = 1 << 20
_QUICK_ACK = getattr(socket, "TCP_QUICKACK", None)  # Linux only.


def tune(connection: socket.socket) -> None:
    """Without a time-out, a peer that stalls inside a PDU would hold its thread for ever."""
    connection.settimeout(IDLE_SECONDS)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)


def cut(connection: socket.socket) -> None:
    """Wake whichever thread is waiting on it."""
    with suppress(OSError):
        socket.socket.shutdown(connection, socket.SHUT_RDWR)  # A TLS socket's own would drop TLS.


class Intake:
    """Reads for pynetdicom, which takes 4 kB at a time and believes any length it is told."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._allowed = MAX_PDU_BYTES

    def allow(self, size: int) -> None:
        """Take at most this much more from a caller that has been let in."""
        self._connection.settimeout(IDLE_SECONDS)
        self._allowed = size

    def recv(self, nr_bytes: int) -> bytearray:
        self._allowed -= nr_bytes
        # Some senders overshoot the agreed size of a PDU.
        if self._allowed < 0 or nr_bytes > 16 * MAX_PDU_BYTES:
            log.warning("Dropped a connection that sent a message over the size limit.")
            raise ConnectionAbortedError
        data = bytearray(nr_bytes)
        filled = 0
        while filled < nr_bytes:
            # A sender with Nagle's algorithm on would wait 40 ms an image for a delayed ACK.
            if _QUICK_ACK:
                self._connection.setsockopt(socket.IPPROTO_TCP, _QUICK_ACK, 1)
            count = self._connection.recv_into(memoryview(data)[filled:])
            if not count:
                return data[:filled]
            filled += count
        return data
