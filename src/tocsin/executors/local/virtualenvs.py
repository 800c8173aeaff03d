"""Virtual environments on disk: one for each interpreter and set of requirements, built with uv.

Each lies over its interpreter's own libraries, as with `uv run --with`. It counts only once its marker
is there, and is built or removed only under its lock, so any number of processes may share the folder.
"""

import ctypes
import fcntl
import hashlib
import json
import logging
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from tocsin.model.environment import is_file
from tocsin.model.errors import TocsinError
from tocsin.project import requirement_lists
from tocsin.runner import masking, process_tree
from tocsin.runner.secret_values import without_passwords
from tocsin.runner.spellings import is_trivial

log = logging.getLogger(__name__)

UNUSED_SECONDS = 14 * 86400
BUILD_SECONDS = 3600
NO_UV = "`requirements` needs the uv extra: pip install 'tocsin[uv]'"
_FRESH_SECONDS = 3600  # A marker's time says when it was last used, to within this.
_LOCK_POLL_SECONDS = 0.05
_MARKER = "tocsin-ready"
_MOST_SAID = 64 * 1024
_LOOK_AROUND = """
import sys
sys.path[:] = filter(None, sys.path)
import json
from importlib.metadata import distributions
folders = [each for each in sys.path if each.endswith("-packages")]
found = {each.metadata["Name"]: each.version for each in distributions(path=folders[::-1])}
print(json.dumps([folders, found]))
"""


def find_uv() -> str | None:
    try:
        import uv

        return uv.find_uv_bin()
    except (ImportError, FileNotFoundError):
        return shutil.which("uv")


class BuildError(TocsinError):
    def __init__(self, message: str, said: str = "") -> None:
        super().__init__(message)
        self.said = said


@dataclass(frozen=True)
class Virtualenv:
    folder: Path
    base: str  # The interpreter that it lies over.
    requirements: tuple[str, ...]
    lists: tuple[requirement_lists.Listed, ...] = ()  # Those that are not to be read from the project folder.

    @property
    def python(self) -> str:
        return f"{self.folder}/bin/python"

    def is_ready(self) -> bool:
        """Asking counts as a use. One that was long unused may be on its way out, so `Build` must look."""
        try:
            age = time.time() - os.stat(marker := f"{self.folder}/{_MARKER}").st_mtime
            if _FRESH_SECONDS < age < UNUSED_SECONDS / 2:
                os.utime(marker)
        except OSError:
            return False
        return age < UNUSED_SECONDS / 2


def virtualenv_for(
    home: Path,
    root: Path,
    base: str,
    requirements: tuple[str, ...],
    options: Iterable[tuple[str, str]],
    kept: Iterable[tuple[str, str]] = (),
) -> tuple[Virtualenv, str]:
    """With all the text that uv will read. Its name covers whatever would make it turn out otherwise."""
    files = list(requirement_lists.files_in(root, filter(is_file, requirements), dict(kept)))
    if unread := next((each for each in files if each.error), None):
        raise TocsinError(f"requirements: cannot read {unread.path}: {unread.error}")
    program, texts = os.path.realpath(base), [each.text for each in files]
    made_by = [str(root), base, program, os.stat(program).st_mtime_ns]
    name = hashlib.sha256(json.dumps([made_by, requirements, texts, list(options)]).encode()).hexdigest()[:20]
    text = re.sub(r"(?m)(^|\s)#.*", "", "\n".join([*requirements, *texts]))
    return Virtualenv(home / name, base, requirements, tuple(each for each in files if each.is_kept)), text


class Build:
    """Makes one ready, in a thread of its own. `on_end` is given the failure, if there was one.

    It shows the variables that are `referred_to` by their names.
    """

    def __init__(
        self,
        virtualenv: Virtualenv,
        root: Path,
        environment: Mapping[str, str],
        on_end: "Callable[[Build, BuildError | None], None]",
        referred_to: Iterable[str] = (),
    ) -> None:
        self._virtualenv = virtualenv
        self._root = root
        self._environment = {**environment, "UV_PYTHON_DOWNLOADS": "never", "NO_COLOR": "1"}
        self._environment.pop("UV_SYSTEM_PYTHON", None)  # Many images set it.
        if not os.access(os.path.expanduser("~"), os.W_OK):  # As in many containers.
            self._environment.setdefault("UV_CACHE_DIR", f"{virtualenv.folder.parent}/.cache")
        self._on_end = on_end
        self._placeholders = [
            (value, f"${{{name}}}") for name in referred_to if not is_trivial(value := os.environ[name])
        ]
        self._is_cancelled = threading.Event()
        self._starting = threading.Lock()
        self._group: int | None = None
        self._deadline = time.monotonic() + BUILD_SECONDS
        self._thread = threading.Thread(target=self._work, name="tocsin-build", daemon=True)
        self._thread.start()

    def cancel(self) -> None:
        with self._starting:
            self._is_cancelled.set()
            if self._group:
                process_tree.send(-self._group, signal.SIGKILL)

    def wait(self, seconds: float) -> None:
        self._thread.join(seconds)

    def _work(self) -> None:
        failure = None
        try:
            self._virtualenv.folder.parent.mkdir(parents=True, exist_ok=True)
            while not self._try():
                self._is_cancelled.wait(_LOCK_POLL_SECONDS)
                self._check_time()
        except BuildError as error:
            failure = error
        except Exception as error:
            failure = BuildError(f"its environment cannot be built: {error}")
        self._on_end(self, failure)

    def _try(self) -> bool:
        folder = self._virtualenv.folder
        with _lock(folder) as lock:
            if lock is None:
                return False
            if not (folder / _MARKER).exists():
                began = time.monotonic()
                try:
                    shutil.rmtree(folder, ignore_errors=True)  # What a build that was killed has left.
                    self._install(lock)
                except BaseException:
                    _remove(folder)
                    raise
                log.info("Built the environment %s in %.1f s", folder, time.monotonic() - began)
            (folder / _MARKER).touch()
        return True

    def _install(self, lock: int) -> None:
        if (program := find_uv()) is None:
            raise BuildError(NO_UV)
        target = self._virtualenv
        around = self._call(lock, target.base, "-c", _LOOK_AROUND)
        folders, installed = json.loads(around.splitlines()[-1])
        self._call(lock, program, "venv", "-q", "--no-project", "--python", target.base, str(target.folder))
        wanted, pins = target.folder / "requirements.in", target.folder / "requirements.txt"
        _write_lists(self._root, target, wanted)
        # uv keeps to the versions that it finds here where it can, so that outputs cross over.
        pins.write_text(
            "".join(f"{name}=={version}\n" for name, version in installed.items() if _is_pin(name, version))
        )
        options = ("-q", "--no-system", "--python", target.python)

        self._call(lock, program, "pip", "compile", *options, "--no-header", str(wanted), "-o", str(pins))
        self._call(lock, program, "pip", "install", *options, "-r", str(wanted), "-c", str(_only_pins(pins)))
        [libraries] = target.folder.glob("lib/*/site-packages")
        added = "".join(f"; site.addsitedir({each!a})" for each in folders)
        (libraries / "zz_tocsin_base.pth").write_text(f"import site{added}\n")
        _sync(lock)

    def _call(self, lock: int, *command: str) -> str:
        """It dies with this process, and holds the lock until it has."""
        lifeline, held = os.pipe()
        with open(lifeline), open(held, "w"), tempfile.TemporaryFile() as output:
            with self._starting:
                self._check_time()
                process = subprocess.Popen(
                    command,
                    cwd=self._root,
                    env=self._environment,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    pass_fds=[lock, lifeline],
                    start_new_session=True,
                )
                self._group = process.pid
            process_tree.die_with(lifeline, process.pid)
            with suppress(subprocess.TimeoutExpired):
                process.wait(self._deadline - time.monotonic())
            with self._starting:
                process_tree.send(-process.pid, signal.SIGKILL)
                self._group = None
            code = process.wait()
            self._check_time()
            output.seek(max(0, output.tell() - _MOST_SAID) if code else 0)
            said = output.read().decode(errors="replace")
        if code:
            for value, placeholder in self._placeholders:
                said = said.replace(value, placeholder)
            said = masking.known.text(without_passwords(said))
            raise BuildError(f"its requirements cannot be installed: {_in_brief(said, code)}", said)
        return said

    def _check_time(self) -> None:
        if self._is_cancelled.is_set():
            raise BuildError("the build of its environment was cancelled")
        if time.monotonic() >= self._deadline:
            raise BuildError(f"its requirements were not installed within {BUILD_SECONDS // 60} minutes")


def remove_unused(home: Path) -> None:
    """Also what killed builds have left. It blocks."""
    with suppress(OSError):
        for folder in [each.with_suffix("") for each in home.glob("*.lock")]:
            with _lock(folder) as lock:
                marker = folder / _MARKER
                if lock and not (marker.exists() and time.time() - marker.stat().st_mtime < UNUSED_SECONDS):
                    _remove(folder)


def _remove(folder: Path) -> None:
    """Under its lock."""
    (folder / _MARKER).unlink(missing_ok=True)
    shutil.rmtree(folder, ignore_errors=True)
    folder.with_suffix(".lock").unlink(missing_ok=True)


@contextmanager
def _lock(folder: Path) -> Iterator[int | None]:
    """None if another has it, or has just removed its file."""
    with open(path := folder.with_suffix(".lock"), "a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            is_ours = os.path.samestat(os.fstat(file.fileno()), os.stat(path))
        except (BlockingIOError, FileNotFoundError):
            is_ours = False
        try:
            yield file.fileno() if is_ours else None
        finally:
            fcntl.flock(file, fcntl.LOCK_UN)  # A compiler's daemon may have inherited it.


def _write_lists(root: Path, target: Virtualenv, wanted: Path) -> None:
    copies = {each.path: target.folder / "lists" / each.path for each in target.lists}

    def place_of(path: str) -> Path:
        return copies.get(os.path.normpath(path), root / path)

    def line(requirement: str) -> str:
        if not is_file(requirement):
            return requirement
        path = place_of(requirement)
        return path.as_uri() if requirement.endswith(".whl") else f'-r "{path}"'

    for each in target.lists:
        copies[each.path].parent.mkdir(parents=True, exist_ok=True)
        copies[each.path].write_text(requirement_lists.moved(root, each, place_of), encoding="utf-8")
    wanted.write_text("\n".join(map(line, target.requirements)), encoding="utf-8")


def _is_pin(name: object, version: object) -> bool:
    return bool(
        re.fullmatch(r"[A-Za-z0-9]([\w.-]*[A-Za-z0-9])?==\d+(\.\d+)*(\.post\d+)?", f"{name}=={version}")
    )


def _only_pins(file: Path) -> Path:
    """What stays on disk says which versions were chosen, and holds no address with a password."""
    file.write_text("".join(re.findall(r"(?m)^[\w.-]+==[^\s;]+\n", file.read_text())))
    return file


def _in_brief(said: str, code: int) -> str:
    """One line, whose middle may be left to the log."""
    words = " ".join(re.sub(r"[\u00d7\u2500-\u257f\u25b6]", " ", said).split())
    return (words if len(words) <= 1500 else f"{words[:700]} ... {words[-700:]}") or f"exit code {code}"


def _sync(descriptor: int) -> None:
    """Or a power cut could leave the marker, and libraries that are empty."""
    if sys.platform == "linux":
        ctypes.CDLL(None).syncfs(descriptor)
    else:
        os.sync()
