"""What only the owner of a process may change in it, or a library only for a moment."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

# glibc's M_TRIM_THRESHOLD, M_TOP_PAD, M_MMAP_MAX and M_ARENA_MAX.
_ONE_LASTING_HEAP = {-1: 1 << 30, -2: 16 << 20, -4: 0, -8: 1}


def keep_freed_memory() -> None:
    """For a process that only labels scans. Fresh pages cost a large array more than its sums."""
    if sys.platform == "linux":
        import ctypes

        for setting in _ONE_LASTING_HEAP.items():
            getattr(ctypes.CDLL(None), "mallopt", lambda *_: None)(*setting)


@contextmanager
def hiding(*modules: str) -> Iterator[None]:
    """What is imported in the block takes these as not installed, unless they are in use."""
    hidden = [name for name in modules if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        yield
    finally:
        for name in hidden:
            del sys.modules[name]
