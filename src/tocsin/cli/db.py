"""`tocsin db`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tocsin.cli import output
from tocsin.cli.options import Json, ProjectOption

if TYPE_CHECKING:
    from tocsin.model.settings import Settings

app = typer.Typer(help="Back up the project's database, or move it to PostgreSQL.", no_args_is_help=True)
Source = Annotated[str | None, typer.Option(help="The database to read.", show_default="the project's")]


@app.command()
def backup(
    file: Annotated[Path, typer.Argument(help="A new file.")],
    project: ProjectOption = None,
    db: Source = None,
    as_json: Json = False,
) -> None:
    """Write the database to a file. The server may be running. Logs and large outputs are not in it."""
    from tocsin.operations import database

    database.back_up(*_opened(project, db), file)
    size = file.stat().st_size
    told = f"Wrote {file} ({size:,} bytes). It holds the triggers' tokens: keep it private."
    output.tell({"file": str(file), "bytes": size}, told, as_json)


@app.command()
def copy(
    url: Annotated[str, typer.Argument(metavar="URL", help="An empty PostgreSQL database.")],
    storage_url: Annotated[
        str | None, typer.Option(help="Copy logs and outputs to this folder or bucket too.")
    ] = None,
    project: ProjectOption = None,
    db: Source = None,
    as_json: Json = False,
) -> None:
    """Copy a SQLite project's database to PostgreSQL, whole or not at all. Stop the server first."""
    from tocsin.operations import database

    counts, files = database.copy(*_opened(project, db), url, storage_url)
    if as_json:
        output.print_json({"rows": counts, "files": files})
        return
    output.table(["Table", "Rows"], [(name, f"{count:,}") for name, count in counts.items() if count], "")
    if storage_url:
        output.say(f"{files:,} logs and outputs were copied. Set storage_url to where they are now.")
    output.say(
        "Copied. Set TOCSIN_DB to that URL, and start Tocsin. Never serve both: each would fire every slot."
    )


def _opened(project: Path | None, db: str | None) -> tuple[Path, "Settings"]:
    from tocsin.project.layout import find_project
    from tocsin.project.settings import require_settings

    root = find_project(project)
    return root, require_settings(root, {"db": db} if db else {})
