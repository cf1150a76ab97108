"""A scheduler and a worker that nobody else can use. Run as a module, this is a local worker.

Whoever reaches a Dask port can run code, so they listen on loopback, have no HTTP routes, and take
only TLS with a key that is made for the run.
"""

import asyncio
import os
import pickle
import shutil
import sys
import threading
import time
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

import dask
import psutil
from distributed import Scheduler, Security, SpecCluster, Worker, metrics

from wholeheart.core.process import keep_freed_memory

_LOOPBACK = {"host": "127.0.0.1", "protocol": "tls://", "dashboard_address": "127.0.0.1:0"}
_POLL_SECONDS = 0.5
_QUIET = {
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    # These would take samples for a dashboard many times a second.
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.system-monitor.interval": "10s",
    "distributed.admin.system-monitor.log-length": 10,
    "distributed.diagnostics.nvml": False,
}


def coarsen_clocks() -> None:
    """On Windows before Python 3.13, Dask sets its clocks by waiting for five equal readings.

    It waits for ever where the system's clock is fine, as under Wine. It has no setting for this.
    """
    for function in (metrics.time, metrics.monotonic):
        clock: Any = getattr(function, "__self__", None)
        if read := getattr(clock, "base_timer", None):
            clock.base_timer = lambda read=read: round(read(), 3)


def private_cluster() -> SpecCluster:
    """A scheduler in a thread of this process, without workers so far."""
    security = Security.temporary()
    options = _LOOPBACK | {"port": 0, "dashboard": False, "security": security}
    with dask.config.set(_QUIET):
        return SpecCluster(scheduler={"cls": Scheduler, "options": options}, security=security)


async def _work(address: str, security: Security, scratch: Path) -> None:
    options: dict[str, Any] = _LOOPBACK | {"nthreads": 1, "memory_limit": 0, "security": security}
    async with Worker(address, local_directory=str(scratch), **options) as worker:
        await worker.finished()


def _end_with_parent(parent: psutil.Process, scratch: Path) -> None:
    """It polls, since on Windows no library loads while a thread waits on standard input."""
    with suppress(psutil.NoSuchProcess):
        while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
            time.sleep(_POLL_SECONDS)
    shutil.rmtree(scratch, ignore_errors=True)  # The batch was killed, and this names patients.
    os._exit(0)


if __name__ == "__main__":
    *greeting, parent_id = pickle.load(sys.stdin.buffer)
    watched = psutil.Process(parent_id), greeting[-1]
    threading.Thread(target=_end_with_parent, args=watched, daemon=True).start()
    warnings.filterwarnings("ignore", module="pydicom")
    keep_freed_memory()
    dask.config.set(_QUIET)
    coarsen_clocks()
    asyncio.run(_work(*greeting))
    os._exit(0)  # Without waiting for a scan that the scheduler has given up.
