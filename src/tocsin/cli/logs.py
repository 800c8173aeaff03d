"""`tocsin logs`: the logs of many runs."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tocsin.cli import output
from tocsin.cli.options import Json, PipelineFilter, Since, Until, with_api
from tocsin.cli.output import Data
from tocsin.model.errors import InvalidError, NotFoundError, TocsinError

if TYPE_CHECKING:
    from tocsin.cli.api import Api

_PAGE = 1000
_INCOMPLETE = 3  # Not 1, by which a script knows that there is no such line.


@with_api
def logs(
    api: "Api",
    grep: Annotated[
        str | None, typer.Option(metavar="PATTERN", help="A regular expression, as in RE2.")
    ] = None,
    literal: Annotated[
        bool, typer.Option("--fixed-strings", "-F", help="The pattern is plain text.")
    ] = False,
    ignore_case: Annotated[bool, typer.Option("--ignore-case", "-i", help="Ignore letter case.")] = False,
    pipeline: PipelineFilter = None,
    status: Annotated[str | None, typer.Option(help="Only runs with this status.")] = None,
    since: Since = None,
    until: Until = None,
    block: Annotated[str | None, typer.Option(help="Only this block's, with its items'.")] = None,
    limit: Annotated[
        int, typer.Option("--limit", "-n", min=1, help="How many lines; without --grep, how many runs.")
    ] = 100,
    timeout: Annotated[float, typer.Option(min=0, help="Stop searching after this many seconds.")] = 60,
    download: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Save the logs of the runs that match, a file each.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Search the logs of many runs, newest first, or download them."""
    if grep is None and download is None:
        raise InvalidError.at(
            "--grep", "give a pattern, or --download; `tocsin runs logs RUN` prints one run's"
        )
    api.even_without_a_server()
    wanted = {"pipeline": pipeline, "status": status, "since": since, "until": until}
    if download and grep is None:
        _download_all(api, download, wanted, block, limit, as_json)
        return
    query = wanted | {"grep": grep, "literal": literal, "ignore_case": ignore_case, "block": block}
    result: Data = {"items": [], "runs_searched": 0, "unreadable": 0, "error": None}
    for page in _pages(api, query, limit, timeout):
        result |= {key: result[key] + page[key] for key in ("items", "runs_searched", "unreadable")}
        result |= {"error": result["error"] or page["error"], "stopped": page["stopped"]}
        result["last_run_id"] = page["last_run_id"] or result.get("last_run_id")
        for match in () if as_json else page["items"]:
            _print_match(match)
    if download:
        result["files"] = _download(api, download, [each["run_id"] for each in result["items"]], block)
    if as_json:
        output.print_json(result)
    else:
        _print_summary(result, timeout)
    if not result["items"]:
        raise typer.Exit(_INCOMPLETE if result["stopped"] or result["unreadable"] else 1)


def _pages(api: "Api", query: Data, limit: int, timeout: float) -> Iterator[Data]:
    deadline, cursor = time.monotonic() + timeout, None
    while True:
        page = api.get("/logs", **query, limit=min(limit, _PAGE), cursor=cursor)
        limit, cursor = limit - len(page["items"]), page["next_cursor"]
        yield page | {"stopped": cursor and ("time" if limit else "limit")}
        if not (cursor and limit and time.monotonic() < deadline):
            return


def _print_match(match: Data) -> None:
    attempt = f"#{match['attempt']}" if match["attempt"] > 1 else ""
    line = (
        output.text(match["before"]) + output.text(match["match"], "bold red") + output.text(match["after"])
    )
    place = f"{match['pipeline']} {match['run_id']} {match['block']}{attempt}:{match['line']}:"
    output.say(output.text(place, "dim"), line)


def _print_summary(result: Data, timeout: float) -> None:
    from tocsin.rules.words import counted

    found, place = counted(len(result["items"]), "line"), f"in run {result['last_run_id']}"
    sentences = [
        {
            None: f"Found {found} in the logs of {counted(result['runs_searched'], 'run')}.",
            "limit": f"Stopped early, {place}, at {found}. For more, raise --limit.",
            "time": f"Stopped early, {place}, after {timeout:g} s and {found}. Raise --timeout.",
        }[result["stopped"]]
    ]
    if result["unreadable"]:
        sentences.append(f"{counted(result['unreadable'], 'log')} could not be read: {result['error']}")
    if "files" in result:
        sentences.append(f"Saved {counted(len(result['files']), 'file')}.")
    output.say(" ".join(sentences), stderr=True)


def _download_all(
    api: "Api", folder: Path, wanted: dict[str, Any], block: str | None, limit: int, as_json: bool
) -> None:
    from tocsin.rules.words import counted

    run_ids = [each["id"] for each in api.items("/runs", limit + 1, **wanted)]
    files, has_more = _download(api, folder, run_ids[:limit], block), len(run_ids) > limit
    more = " More runs match: raise --limit." if has_more else ""
    sentence = f"Saved {counted(len(files), 'file')} in {folder}.{more}"
    output.tell({"files": files, "stopped": "limit" if has_more else None}, sentence, as_json)


def _download(api: "Api", folder: Path, run_ids: list[int], block: str | None) -> list[str]:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise TocsinError(f"cannot make the folder {folder}: {error.strerror}") from None
    files = []
    for run_id in dict.fromkeys(run_ids):
        try:
            api.download(
                f"/runs/{run_id}/logs/download", file := str(folder / f"run-{run_id}.log"), block=block
            )
        except NotFoundError:  # It has no such block, or has just been pruned.
            continue
        files.append(file)
    return files
