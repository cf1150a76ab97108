"""A node at work."""

from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from threading import Event, Thread
from typing import Self

from wholeheart.node.duties import Removing, Segmenting, Sending
from wholeheart.node.listener import Listener
from wholeheart.node.log import describe

_TICK_SECONDS = 0.25


@dataclass(frozen=True)
class Status:
    """A series in the spool. Its `folder` has the name that the log uses."""

    series_uid: str
    stage: str
    reason: str
    folder: Path


class Node:
    """Runs in threads of its own until it is closed. `wholeheart.serve` makes one.

    >>> with serve("spool/", to="TPS@10.0.0.5:104", allow="CT") as node:  # doctest: +SKIP
    ...     node.port, node.series()
    """

    def __init__(
        self, listener: Listener, segmenting: Segmenting, sending: Sending, removing: Removing
    ) -> None:
        self.port: int = listener.server_address[1]
        self._spool = listener.spool
        self._stopping = Event()
        self._closed = Event()
        self._closing = ExitStack()  # Runs last to first.
        self._closing.callback(self._closed.set)
        self._closing.callback(self._spool.disk.close)
        for duty in (segmenting, sending, removing):
            name = f"wholeheart {type(duty).__name__.lower()}"
            thread = Thread(target=self._attend_to, args=[duty], name=name, daemon=True)
            thread.start()
            self._closing.callback(thread.join)
        self._closing.callback(sending.courier.stop)
        self._closing.callback(listener.shutdown)

    def series(self) -> list[Status]:
        """What is in the spool now."""
        with self._spool.lock:
            return [
                Status(s.record.series_uid, str(s.record.stage), s.record.reason, s.folder)
                for s in self._spool.series.values()
            ]

    def wait(self) -> None:
        """Block until another thread closes the node, or a signal interrupts."""
        # A signal that lands on another thread is handled only when this one wakes.
        while not self._closed.wait(_TICK_SECONDS):
            pass

    def close(self) -> None:
        """Drop every connection and finish the scan in hand. The rest waits for the next start."""
        with self._spool.lock:
            self._stopping.set()
            self._spool.lock.notify_all()
        self._closing.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _attend_to(self, duty: Segmenting | Sending | Removing) -> None:
        while not self._stopping.is_set():
            with self._spool.lock:
                series = self._spool.claim(duty.is_due)
                if series is None:
                    self._spool.lock.wait(_TICK_SECONDS)
                    continue
            try:
                duty.do(series)
            except Exception as error:
                self._spool.postpone(series, f"{describe(error)}.")
            with self._spool.lock:
                series.busy = False
                self._spool.lock.notify_all()
