"""How much memory there is."""

from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


@cache
def total_memory() -> int:
    """The machine's, or the container's: past that a process is killed, with no error to catch."""
    limits = [psutil.virtual_memory().total]
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            limits.append(int(Path(path).read_bytes()))
    return min(limits)


def free_memory() -> int:
    return min(psutil.virtual_memory().available, total_memory())


def fits_in_memory(size: float, what: str, remedy: str) -> None:
    """Refuse, before allocating, work that needs more bytes than there are."""
    if size > total_memory():
        raise MemoryError(
            f"{what} would need about {size / 2**30:,.1f} GiB, and this machine has "
            f"{total_memory() / 2**30:,.1f} GiB of memory: {remedy}"
        )
