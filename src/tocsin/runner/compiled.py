"""The project's compiled code, which the fork-server keeps so that not every block compiles it again.

Python's bytecode cache goes by whole seconds and file size, so it can miss a quick edit. It would
also write into the project's folders. Here a file is read each time, and compared in full.
"""

from __future__ import annotations

import contextlib
from binascii import a2b_base64, b2a_base64
from marshal import dumps, loads
from types import CodeType
from zlib import decompress

from tocsin.runner import pinned

_MAX_SOURCE_BYTES = 2**20  # In all, and mostly compressed. Every fork pays for what the fork-server holds.

_compile = compile  # What is compiled here serves other blocks, whatever this one has patched.

is_shared = False  # Only in a fork-server and its forks.
_kept: dict[str, tuple[bytes, CodeType]] = {}
_new: dict[str, tuple[bytes, CodeType]] = {}


def code_of(path: str) -> CodeType:
    compressed = pinned.version and pinned.version.compressed(path)
    stored = compressed or pinned.read(path)
    if path in _kept and _kept[path][0] == stored:
        return _kept[path][1]
    source = decompress(compressed) if compressed else stored
    code = _compile(source, path, "exec", dont_inherit=True)
    if is_shared and _size(_new) + len(stored) <= _MAX_SOURCE_BYTES:
        _new[path] = stored, code
    return code


def take_new() -> str | None:
    """What this worker had to compile, for the fork-server to `keep`."""
    data = b2a_base64(dumps(_new)).decode() if _new else None
    _new.clear()
    return data


def keep(data: str) -> None:
    """The files that were compiled longest ago make room."""
    with contextlib.suppress(ValueError, EOFError, TypeError, AttributeError):  # A block sent it.
        for path, (source, code) in loads(a2b_base64(data)).items():
            _kept.pop(path, None)
            if isinstance(source, bytes):
                _kept[path] = source, code
    excess = _size(_kept) - _MAX_SOURCE_BYTES
    while excess > 0:
        excess -= len(_kept.pop(next(iter(_kept)))[0])


def _size(entries: dict[str, tuple[bytes, CodeType]]) -> int:
    return sum(len(source) for source, _ in list(entries.values()))  # A thread may import meanwhile.
