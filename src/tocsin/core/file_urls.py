"""A run's files in the project's own folders are where the project is now, on the node that executes it."""

from pathlib import Path

from tocsin.model.ledger import InputKind
from tocsin.model.run import Run
from tocsin.project.locations import from_stored
from tocsin.sources.files.locations import file_url
from tocsin.store.db.database import Connection
from tocsin.store.inputs import ledger, locations
from tocsin.store.runs import runs


def with_live_urls(connection: Connection, run: Run, root: Path) -> Run:
    """For a locked run. They are stored too, so that it shows what its blocks were given."""
    if not (run.event.get("files") and (stored := locations.of_run(connection, run.id))):
        return run
    here = {source: from_stored(url, root) for source, url in stored.items()}
    files = run.event["files"]
    if all(any(each["url"] == file_url(url, each["path"]) for url in here.values()) for each in files):
        return run
    rows = ledger.of_run(connection, run.id, ledger.is_kind(InputKind.FILE))
    live = {row.details["url"]: file_url(here[row.source], row.item) for row in rows}
    locations.set_entries(
        connection, {row.id: row.details | {"url": live[row.details["url"]]} for row in rows}
    )
    files = [each | {"url": live.get(each["url"], each["url"])} for each in files]
    return runs.update(connection, run, event=run.event | {"files": files})
