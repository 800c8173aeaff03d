"""What a team does on an ordinary day: deploy code, rename, restart and upgrade. It must cost nothing."""

import json
import signal
from contextlib import suppress
from itertools import count

from tests.support.installation import add_migration
from tests.support.waiting import until

RENAMED = ("ticks", "requests", "files", "rows")


class Deployer:
    def __init__(self, stage):
        self._stage = stage
        self._numbers = count(1)

    def deploy(self):
        """In place and file by file, as `git pull` does."""
        number = next(self._numbers)
        for name in ("blocks.py", "release.py"):
            with (self._stage.project.root / name).open("a") as file:
                file.write(f"VERSION = {number}\n")

    def rename(self, choice):
        """A pipeline's folder, or one time in five a trigger. Returns how the new name ends."""
        is_trigger, number = choice % 5 == len(RENAMED), next(self._numbers)
        base = "files" if is_trigger else RENAMED[choice % 5]
        [folder] = self._stage.project.root.glob(f"pipelines/{base}*")
        if is_trigger:
            entry = {"name": f"arrivals-{number}", "file_arrival": {"url": "landing/"}}
            self._stage.project.triggers(folder.name, entry)
        else:
            folder.rename(folder.with_name(f"{base}-{number}"))
        return f"-{number}"

    def install(self, choice):
        """A new version of Tocsin. Half have a migration, and a third cannot take blocks over."""
        package = self._stage.installed / "tocsin"
        with (package / "__init__.py").open("a") as file:
            file.write(f'__version__ = "0.0.{next(self._numbers)}"\n')
        if choice % 2:
            add_migration(package)
        if choice % 3 == 2:
            with (package / "engine/engine.py").open("a") as file:
                file.write("HANDOVER_FORMAT += 1\n")

    def restart(self, server):
        """While the database is away it refuses, which is as it should be."""
        before = until(lambda: self._announced(server), "the server's address")
        server.process.send_signal(signal.SIGHUP)
        until(lambda: server.process.poll() is not None or self._announced(server) != before, "the restart")

    def _announced(self, server):
        for file in self._stage.state.glob("server*.json"):
            with suppress(FileNotFoundError):
                if (address := json.loads(file.read_text()))["pid"] == server.process.pid:
                    return address["restarts"], address["refusals"]
        return None
