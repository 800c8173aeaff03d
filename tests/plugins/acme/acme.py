"""A package from outside Tocsin, with one plugin of each kind."""

import time
from datetime import UTC, datetime
from pathlib import Path

from tocsin import plugin


class Yard(plugin.LocalExecutor):
    """Executes one block at a time, and tells it where it is."""

    class Options(plugin.Section):
        site: str

    def __init__(self, setup):
        super().__init__(setup)
        self.site, self.taken = setup.options.site, None

    def blocked_reason(self, reservation):
        return f"{self.site} is full" if self.taken else None

    def reserve(self, reservation):
        self.taken, self.cpu = super().reserve(reservation), reservation.cpu
        return self.taken

    def run(self, process, job, log_file):
        if job["variables"].get("explode"):
            raise RuntimeError("the yard is on fire")
        variables = job["variables"] | {"site": f"{self.site} with {self.cpu:g} CPU"}
        super().run(process, job | {"variables": variables}, log_file)

    def take_events(self):
        events = super().take_events()
        if any(isinstance(each, plugin.Exited) for each in events):
            self.taken = None
            events.append(plugin.Reconsider())
        return events


class Lines(plugin.TableReader):
    """Each line of a file is a commit."""

    class Options(plugin.Section):
        header_lines: int = 0

    def __init__(self, name, source, storage):
        self.file, self.options = Path(source.location), source.options

    def poll(self, cursor, since):
        count = len(self.file.read_text().splitlines()) - self.options.header_lines
        if cursor is None or cursor["lines"] == count:
            return plugin.TablePoll({"lines": count}, count)
        return plugin.TablePoll({"lines": count}, count, datetime.now(UTC), cursor["lines"])


class Crate(plugin.FileSource):
    """`crate://name` is a folder below `base`."""

    appears_whole = True

    class Options(plugin.Section):
        base: Path

    def __init__(self, url, options):
        self.folder = options.base / url.removeprefix("crate://")

    def files(self):
        for path in self.folder.iterdir():
            status = path.stat()
            yield plugin.FileInfo(path.name, status.st_size, status.st_mtime_ns, status.st_mtime_ns)

    def read(self, file, start, end):
        return (self.folder / file.path).read_bytes()[start:end]


class Safe:
    """A file for each secret. It notes what it is asked, and waits for a file that is still empty."""

    class Options(plugin.Section):
        folder: Path
        token: str

    def __init__(self, options):
        self.options = options

    def get(self, name):
        if self.options.token != "open-sesame" or name == "guarded":
            raise PermissionError(f"{self.options.token} was refused")
        (self.options.folder / f"{name}.asked").touch()
        file = self.options.folder / name
        while file.exists() and not file.read_text():
            time.sleep(0.01)
        return file.read_text() if file.exists() else None
