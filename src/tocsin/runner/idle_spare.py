"""What the next spare worker does while no block needs it.

After a fork, each page of memory is copied or mapped on its first use. That would be most of the time
between a worker's first order and the block's first line.
"""

from __future__ import annotations

import ctypes
import select
import sys

_IDLE_AFTER_MILLISECONDS = 50  # On a busy server, a spare is taken before it has done needless work.
_MAX_COPIED_BYTES = 32 * 2**20  # Preloaded libraries are far larger, and a block touches little of them.
_POPULATE_READ, _POPULATE_WRITE = 22, 23  # Linux before 5.14 refuses these, which does no harm.
_madvise = ctypes.CDLL(None).madvise
_madvise.argtypes = (ctypes.c_size_t, ctypes.c_size_t, ctypes.c_int)


def take_pages_ahead(channel: int) -> None:
    orders = select.poll()
    orders.register(channel, select.POLLIN)
    if sys.platform != "linux" or orders.poll(_IDLE_AFTER_MILLISECONDS):
        return
    with open("/proc/self/maps", "rb") as lines:
        regions = [_region(*line.split()[:2]) for line in lines if line.split()[1][:1] == b"r"]
    if sum(size for _, size, advice in regions if advice == _POPULATE_WRITE) <= _MAX_COPIED_BYTES:
        for region in regions:
            _madvise(*region)


def _region(span: bytes, access: bytes) -> tuple[int, int, int]:
    start, end = (int(address, 16) for address in span.split(b"-"))
    return start, end - start, _POPULATE_WRITE if access == b"rw-p" else _POPULATE_READ
