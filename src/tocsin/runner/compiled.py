"""The project's compiled code, which the fork-server keeps so that not every block compiles it again.

Python's bytecode cache goes by whole seconds and file size, so it can miss a quick edit. It would
also write into the project's folders. Here a file is read each time, and compared in full.
"""

from __future__ import annotations

import binascii
import io
import marshal
from types import CodeType

_MAX_SOURCE_BYTES = 4 * 2**20  # In all. Every fork pays for what the fork-server holds.

is_shared = False  # Only in a fork-server and its forks.
_kept: dict[str, tuple[bytes, CodeType]] = {}
_new: dict[str, tuple[bytes, CodeType]] = {}


def code_of(path: str) -> CodeType:
    with io.open_code(path) as file:
        source = file.read()
    if path in _kept and _kept[path][0] == source:
        return _kept[path][1]
    code = compile(source, path, "exec", dont_inherit=True)
    if is_shared and _size(_new) + len(source) <= _MAX_SOURCE_BYTES:
        _new[path] = source, code
    return code


def take_new() -> str | None:
    """What this worker had to compile, for the fork-server to `keep`."""
    data = binascii.b2a_base64(marshal.dumps(_new)).decode() if _new else None
    _new.clear()
    return data


def keep(data: str) -> None:
    """The files that were compiled longest ago make room."""
    for path, entry in marshal.loads(binascii.a2b_base64(data)).items():
        _kept.pop(path, None)
        _kept[path] = entry
    excess = _size(_kept) - _MAX_SOURCE_BYTES
    while excess > 0:
        excess -= len(_kept.pop(next(iter(_kept)))[0])


def _size(entries: dict[str, tuple[bytes, CodeType]]) -> int:
    return sum(len(source) for source, _ in list(entries.values()))  # A thread may import meanwhile.
