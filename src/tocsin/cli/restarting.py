"""Asking a project's servers to restart, and following them in the files where they announce themselves."""

import os
import signal
import socket
import time
from pathlib import Path

from tocsin.model.errors import TocsinError
from tocsin.project.server_file import ServerAddress, running_servers
from tocsin.project.settings import read_settings, require_settings
from tocsin.project.state_folder import state_folder

_LOOK_EVERY_SECONDS = 0.1
_MOVING_SECONDS = 60  # Between two state folders, a server is announced in neither.


def restart_servers(root: Path) -> None:
    """One after the other, so that the rest go on answering."""
    settings = read_settings(root, {}, despite_slips=True)[0]
    folder = state_folder(root, settings.state_dir if settings else os.environ.get("TOCSIN_STATE_DIR"))
    servers = _here(folder)
    if is_moving := not servers:  # The setting `state_dir` may be new.
        servers = _here(state_folder(root, None))
    if not servers:
        require_settings(root, {})
        raise TocsinError(f"no server is running for {root} on this machine; start one with `tocsin start`")
    for server in servers:
        if server.host is None:
            raise TocsinError(
                f"the server at {server.url} is too old to restart itself; stop it and start it"
            )
        try:
            os.kill(server.pid, signal.SIGHUP)
        except OSError as error:
            raise TocsinError(f"cannot signal the server, process {server.pid}: {error.strerror}") from None
        new = _follow({folder, state_folder(root, None)}, server, _MOVING_SECONDS * is_moving)
        print(f"Tocsin {new.version} is running {root} at {new.url}")


def _here(folder: Path) -> list[ServerAddress]:
    return [each for each in running_servers(folder) if each.host in (None, socket.gethostname())]


def _follow(folders: set[Path], old: ServerAddress, patience: float) -> ServerAddress:
    told = old.news
    while patience >= 0:
        time.sleep(_LOOK_EVERY_SECONDS)
        if (now := next((each for at in folders for each in _here(at) if each.pid == old.pid), None)) is None:
            patience -= _LOOK_EVERY_SECONDS
        elif now.restarts > old.restarts:
            return now
        elif now.refusals > old.refusals:
            raise TocsinError(now.news)
        elif now.news != told:
            print(told := now.news, flush=True)
    raise TocsinError("the server stopped instead of restarting; see its log")
