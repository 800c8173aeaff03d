"""The Linux calls that the standard library lacks: inotify, a file system's type, and who is writing."""

import ctypes
import errno
import fcntl
import os
import signal
import struct
import sys
import termios
from collections.abc import Iterator
from typing import NamedTuple

IS_LINUX = sys.platform == "linux"

WRITTEN = 0x2
ATTRIBUTES_SET = 0x4
CLOSED_AFTER_WRITING = 0x8
MOVED_OUT = 0x40
MOVED_IN = 0x80
CREATED = 0x100
DELETED = 0x200
SELF_DELETED = 0x400
SELF_MOVED = 0x800
OVERFLOWED = 0x4000
WATCH_ENDED = 0x8000
IS_FOLDER = 0x4000_0000

# Opening and reading are left out, so the kernel does not even queue them.
_CHANGES = 0xFCE
_ONLY_FOLDERS = 0x100_0000
_NOT_AFTER_UNLINK = 0x400_0000
_EVENT_HEADER = struct.Struct("iIII")

# File systems that other machines write to, unseen by this kernel.
_SHARED_FILE_SYSTEMS = {
    0x01021997: "9P",
    0x5346414F: "AFS",
    0x6B414653: "kAFS",
    0x19830326: "BeeGFS",
    0x00C36400: "Ceph",
    0xFF534D42: "CIFS",
    0x6A656A63: "Docker Desktop",
    0x65735546: "FUSE",
    0x01161970: "GFS2",
    0x47504653: "GPFS",
    0x0BD00BD0: "Lustre",
    0x00006969: "NFS",
    0x7461636F: "OCFS2",
    0x0000517B: "SMB",
    0xFE534D42: "SMB2",
    0x786F4256: "VirtualBox",
}

_libc = ctypes.CDLL(None, use_errno=True)
_libc_keeping_the_gil = ctypes.PyDLL(None, use_errno=True)


class Event(NamedTuple):
    watch: int
    kind: int
    move: int  # The same number on both halves of a rename.
    name: str  # Empty when the event is about the watched folder itself.


def _checked(result: int) -> int:
    if result < 0:
        code = ctypes.get_errno()
        raise OSError(code, os.strerror(code))
    return result


def open_inotify() -> int:
    return _checked(_libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC))


def add_watch(inotify: int, folder: str) -> int:
    """The same number for the same folder, under whatever name."""
    return _checked(
        _libc.inotify_add_watch(inotify, os.fsencode(folder), _CHANGES | _ONLY_FOLDERS | _NOT_AFTER_UNLINK)
    )


def remove_watch(inotify: int, watch: int) -> None:
    _libc.inotify_rm_watch(inotify, watch)  # Fails only if the watch has already ended.


def queued_events(inotify: int) -> Iterator[Event]:
    """Those that wait at this moment."""
    waiting = struct.unpack("i", fcntl.ioctl(inotify, termios.FIONREAD, bytes(4)))[0]
    data = os.read(inotify, waiting) if waiting else b""
    end = 0
    while end < len(data):
        watch, kind, move, length = _EVENT_HEADER.unpack_from(data, end)
        start = end + _EVENT_HEADER.size
        end = start + length
        yield Event(watch, kind, move, os.fsdecode(data[start:end].rstrip(b"\0")))


def sees_every_write(folder: str) -> bool:
    """Whether events and `has_writer` can be trusted in this folder."""
    statfs = (ctypes.c_ulong * 32)()
    if not IS_LINUX or _libc.statfs(os.fsencode(folder), statfs) < 0:
        return False
    return statfs[0] & 0xFFFF_FFFF not in _SHARED_FILE_SYSTEMS


def has_writer(file: str) -> bool | None:
    """Whether any process has the file open for writing. None if we may not ask: it is another user's.

    The kernel refuses a read lease on such a file. A writer that comes while we hold the lease must wait
    and we are signalled, so it is given back at once, without a pause for other threads, and the signal is
    changed from SIGIO, which would kill us, to one that is ignored.
    """
    if sys.platform != "linux":
        return None
    try:
        descriptor = os.open(file, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)
    except OSError:
        return None
    try:
        fcntl.fcntl(descriptor, fcntl.F_SETSIG, signal.SIGURG)
        control = _libc_keeping_the_gil.fcntl
        if control(descriptor, fcntl.F_SETLEASE, fcntl.F_RDLCK) < 0:
            return True if ctypes.get_errno() == errno.EAGAIN else None
        control(descriptor, fcntl.F_SETLEASE, fcntl.F_UNLCK)
        return False
    except OSError:
        return None
    finally:
        os.close(descriptor)
