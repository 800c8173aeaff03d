"""The server's end of one fork-server."""

import contextlib
import json
import os
import re
import secrets
import select
import signal
import socket
import struct
import subprocess
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from tocsin import runner
from tocsin.runner import masking, process_tree
from tocsin.runner.channel import Message, encode, shared_clock
from tocsin.runner.command_block import describe_exit

_BOOT_SCRIPT = str(Path(runner.__file__).with_name("boot.py"))
_PATIENCE_SECONDS = 10
_BRIEFLY_SECONDS = 0.1
_MARK = "TOCSIN_FORK_SERVER"
_SENDER = re.compile(rb'{"process":(\d+),')


@dataclass(frozen=True)
class Recipe:
    """All that a fork-server is started with. When any of it changes, a new one takes over."""

    python: str
    start_method: str
    preload: tuple[str, ...] = ()
    variables: tuple[tuple[str, str], ...] = field(default=(), repr=False)  # From `env`, filled in.


class _Inherited:
    """A child that this process started before it was replaced by `exec`."""

    def __init__(self, pid: int) -> None:
        self.pid = pid
        self.returncode: int | None = None

    def kill(self) -> None:
        if self.returncode is None:
            process_tree.send(self.pid, signal.SIGKILL)

    def wait(self) -> int:
        self.returncode = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
        return self.returncode


class ForkServerHandle:
    """Hands each message to `deliver`, from a thread of its own. The last is `gone`.

    With `inherited`, which is what `hand_over` gave, it starts no fork-server and goes on with that one.
    """

    def __init__(
        self,
        recipe: Recipe,
        root: Path,
        environment: dict[str, str],
        deliver: "Callable[[ForkServerHandle, Message], None]",
        inherited: Message | None = None,
    ) -> None:
        self.recipe = recipe
        self.is_ready = False
        self.processes: set[int] = set()
        self._libraries: dict[str, int | None] = {}
        self._deliver = deliver
        self._sending = threading.Lock()
        self._deadline: float | None = None
        self._deadline_sent: float | None = None
        self._secrets_sent = 0
        self._mark = secrets.token_hex(16)
        self._process: subprocess.Popen[bytes] | _Inherited | None = None
        self._cause = ""
        self._unparsed = bytearray()
        self._is_gone = False
        self._halt, self._halted = socket.socketpair()  # Closing the first ends the reader.
        self._socket = self._inherit(inherited) if inherited else self._start(root, environment)
        self._writer = self._socket.dup()  # The reader closes its own copy, from its own thread.
        self._writer.setsockopt(
            socket.SOL_SOCKET, socket.SO_SNDTIMEO, struct.pack("ll", _PATIENCE_SECONDS, 0)
        )
        self._reader = threading.Thread(target=self._read, name="tocsin-forkserver", daemon=True)
        self._reader.start()

    def send(self, message: Message) -> None:
        with self._sending:
            if len(masking.known) != self._secrets_sent:
                self._secrets_sent = len(known := masking.known.secrets())
                self._write(encode({"op": "mask", "secrets": known}))
            self._write(encode(message))

    def extend_lease(self, until: float | None) -> None:
        """For any thread. What cannot be sent at once, or need not be, goes ahead of the next message."""
        if until is None:
            return
        self._deadline = shared_clock() + until - time.monotonic()
        if self.processes and self._sending.acquire(timeout=_BRIEFLY_SECONDS):
            try:
                if self._writer.fileno() >= 0 and _is_writable(self._writer):
                    self._write(b"")
            finally:
                self._sending.release()

    def kill(self) -> None:
        if self._process:
            self._process.kill()

    def note_ready(self, library_files: list[str]) -> None:
        self.is_ready = True
        self._libraries = {file: _changed_at(file) for file in library_files}

    def could_not_start(self) -> bool:
        """Once it is gone. One that was killed on its way up may well start next time."""
        return not self.is_ready and not (self._process and (self._process.returncode or 0) < 0)

    def is_outdated(self) -> bool:
        """Whether a library that it preloaded has been upgraded or removed since."""
        return any(_changed_at(file) != before for file, before in self._libraries.items())

    def close(self, wait: bool = False) -> None:
        """The fork-server answers by killing its workers and exiting."""
        with self._sending, self._writer, contextlib.suppress(OSError):
            self._writer.shutdown(socket.SHUT_WR)
        if not self.is_ready and not self.processes:
            self.kill()  # Still importing, with nothing to clean up.
        if wait:
            self._reader.join(_PATIENCE_SECONDS)

    def hand_over(self) -> Message | None:
        """Stop reading. None if the fork-server is gone, which has then been delivered."""
        self._halt.close()
        self._reader.join()
        if self._is_gone or self._process is None:
            return None
        self._socket.set_inheritable(True)
        return {
            "recipe": (self.recipe.python, self.recipe.start_method, self.recipe.preload),
            "variables": [name for name, _ in self.recipe.variables],
            "is_ready": self.is_ready,
            "pid": self._process.pid,
            "mark": self._mark,
            "descriptor": self._socket.detach(),
            "unparsed": self._unparsed.hex(),
        }

    def _inherit(self, state: Message) -> socket.socket:
        self.is_ready, self._mark = state["is_ready"], state["mark"]
        self._process, self._unparsed = _Inherited(state["pid"]), bytearray.fromhex(state["unparsed"])
        os.set_inheritable(state["descriptor"], False)
        return socket.socket(fileno=state["descriptor"])

    def _start(self, root: Path, environment: dict[str, str]) -> socket.socket:
        near, far = socket.socketpair()
        with far:
            try:
                self._process = subprocess.Popen(
                    self._command(far.fileno()),
                    cwd=root,
                    env=environment | {_MARK: self._mark},
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,
                    pass_fds=[far.fileno()],
                    start_new_session=True,  # Ctrl-C is for the server alone, which then drains.
                )
            except OSError as error:
                self._cause = f"cannot be started: {error.strerror}"
        return near

    def _command(self, descriptor: int) -> list[str]:
        recipe = self.recipe
        return [recipe.python, _BOOT_SCRIPT, "serve", str(descriptor), recipe.start_method, *recipe.preload]

    def _write(self, data: bytes) -> None:
        if (deadline := self._deadline) != self._deadline_sent:
            self._deadline_sent, data = deadline, encode({"op": "vouch", "until": deadline}) + data
        try:
            self._writer.sendall(data)
        except OSError:
            self.kill()  # It is gone, or has stopped listening. Either way the reader will report its end.

    def _read(self) -> None:
        poll = select.poll()
        for each in (self._socket, self._halted):
            poll.register(each, select.POLLIN)
        with self._halt, self._halted, contextlib.suppress(OSError):
            while True:
                if self._halted.fileno() in dict(poll.poll()):
                    return
                if not (data := self._socket.recv(65536)):
                    break
                self._unparsed += data
                if b"\n" in data:
                    *lines, self._unparsed = self._unparsed.split(b"\n")
                    for line in lines:
                        self._deliver(self, _parsed(line))
        self._is_gone = True
        self._socket.close()
        if self._process:
            self._cause = describe_exit(self._process.wait())
            if self._process.returncode and (self.is_ready or self.processes):
                self._kill_orphans()
        self._deliver(
            self, {"event": "gone", "cause": f"the fork-server ({self.recipe.python}) {self._cause}"}
        )

    def _kill_orphans(self) -> None:
        """Workers' groups die with a killed fork-server. What left its group is known by the mark."""
        killed: set[int] = set()
        while orphans := process_tree.with_descendants(process_tree.marked(f"{_MARK}={self._mark}")) - killed:
            killed |= orphans
            for pid in orphans:
                process_tree.send(pid, signal.SIGKILL)


def _parsed(line: bytearray) -> Message:
    """The blocks' interpreter may allow deeper nesting or longer numbers than this one."""
    try:
        message: Message = json.loads(line)
    except (ValueError, RecursionError):
        sender = _SENDER.match(line)
        return {"event": "garbled", "process": int(sender[1]) if sender else 0}
    return message


def _is_writable(connection: socket.socket) -> bool:
    poll = select.poll()
    poll.register(connection, select.POLLOUT)
    return bool(poll.poll(0))


def _changed_at(file: str) -> int | None:
    try:
        return os.stat(file).st_ctime_ns
    except OSError:
        return None
