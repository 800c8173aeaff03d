"""From Mage's tables to records. They are read as they are declared, since older versions have less.

The database is opened so that it cannot be written, and no message here holds the URL's password.
"""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial
from importlib.util import find_spec
from os.path import isfile
from pathlib import Path
from typing import Any, NoReturn

from sqlalchemy import (
    URL,
    Connection,
    Engine,
    ExceptionContext,
    MetaData,
    RowMapping,
    Text,
    cast,
    create_engine,
    event,
    func,
    make_url,
    select,
)
from sqlalchemy.exc import ArgumentError

from tocsin.mage_import.source.records import MageBlockRun, MageRun, MageTrigger
from tocsin.model.errors import InvalidError, TocsinError

_MATCHER_LINKS = "pipeline_schedule_event_matcher_association"
_NEEDED = ("pipeline_schedule", "pipeline_run", "block_run")
_OPTIONAL = ("backfill", "event_matcher", _MATCHER_LINKS, "secret", "tag", "tag_association")
# Enough to find the latest slot behind the runs that were started by hand since.
_LATEST_DATES = 20
_UNKNOWN_TIME = datetime(1970, 1, 1, tzinfo=UTC)
_FORMS = "write the path of mage-ai.db, sqlite:///PATH, or postgresql://USER:PASSWORD@HOST/DATABASE"
# Python writes NaN into JSON, and no other reader takes it.
_load_json = partial(json.loads, parse_constant=lambda _: None)


@contextmanager
def opened(address: str) -> Iterator["MageDatabase"]:
    with connected(address) as connection:
        yield MageDatabase(connection)


class MageDatabase:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        declared = MetaData()
        declared.reflect(connection, only=lambda name, _: name in _NEEDED + _OPTIONAL, resolve_fks=False)
        self._tables = declared.tables
        for name in set(_NEEDED) - self._tables.keys():
            raise TocsinError(f"that is not a Mage database: it has no table {name}")
        # Before the triggers are read, so that no run is of a trigger that a running Mage makes later.
        self._last_run_id = connection.scalar(select(func.max(self._tables["pipeline_run"].c.id))) or 0

    def triggers(self) -> list[MageTrigger]:
        tags, matchers = self._tags(), self._matchers()
        of_backfills = {row["pipeline_schedule_id"] for row in self._all("backfill")}
        run = self._tables["pipeline_run"].c
        is_open = func.lower(cast(run.status, Text)).in_(("initial", "running"))
        busy = set(self._connection.scalars(select(run.pipeline_schedule_id).where(is_open).distinct()))
        found = []
        for row in sorted(self._all("pipeline_schedule"), key=lambda row: row["id"]):
            date = func.coalesce(run.execution_date, run.created_at)
            latest = select(date).where(run.pipeline_schedule_id == row["id"]).order_by(date.desc())
            dates = self._connection.scalars(latest.limit(_LATEST_DATES)).all()
            keys = {
                key: row.get(key)
                for key in ("description", "schedule_interval", "variables", "sla", "settings")
            }
            keys |= {key: _word(row.get(key)) or None for key in ("schedule_type", "status")}
            found.append(
                MageTrigger(
                    id=row["id"],
                    source_key=_source_key(row),
                    pipeline=row["pipeline_uuid"] or "",
                    name=row["name"] or "",
                    repo_path=row.get("repo_path"),
                    token=row.get("token"),
                    keys=keys | {"start_time": _utc(row["start_time"])},
                    tags=sorted(tags[row["id"]]),
                    event_matchers=matchers[row["id"]],
                    is_of_backfill=row["id"] in of_backfills,
                    has_runs=bool(dates),
                    has_unfinished_run=row["id"] in busy,
                    latest_dates=list(filter(None, map(_utc, dates))),
                )
            )
        return found

    def runs(self, batch_size: int) -> Iterator[list[MageRun]]:
        """Oldest first."""
        table, after = self._tables["pipeline_run"], -1
        query = select(table).where(table.c.id <= self._last_run_id).order_by(table.c.id).limit(batch_size)
        while rows := self._rows(query.where(table.c.id > after)):
            blocks = self._block_runs([row["id"] for row in rows])
            yield [_run(row, blocks[row["id"]]) for row in rows]
            after = rows[-1]["id"]

    def backfill_names(self) -> list[str]:
        """Of those that have not completed."""
        unended = (row for row in self._all("backfill") if _word(row["status"]) != "completed")
        return [f"{row['pipeline_uuid']}/{row['name']}" for row in unended]

    def secret_names(self) -> list[str]:
        """Their values are never read."""
        table = self._tables.get("secret")
        return (
            []
            if table is None
            else sorted(self._connection.scalars(select(table.c.name).distinct()), key=str)
        )

    def _block_runs(self, run_ids: list[int]) -> dict[int, list[MageBlockRun]]:
        table, found = self._tables["block_run"], defaultdict(list)
        for row in self._rows(select(table).where(table.c.pipeline_run_id.in_(run_ids)).order_by(table.c.id)):
            error = _mapping(_mapping(row.get("metrics")).get("error"))
            found[row["pipeline_run_id"]].append(
                MageBlockRun(
                    block=row["block_uuid"] or "",
                    status=_word(row["status"]),
                    started_at=_utc(row.get("started_at")),
                    finished_at=_utc(row.get("completed_at") or row.get("updated_at")),
                    error=str(error.get("error") or error.get("message") or "") or None,
                )
            )
        return found

    def _tags(self) -> dict[int, list[str]]:
        names, found = {row["id"]: row["name"] for row in self._all("tag")}, defaultdict(list)
        for row in self._all("tag_association"):
            if row["taggable_type"] == "PipelineSchedule" and names.get(row["tag_id"]):
                found[row["taggable_id"]].append(names[row["tag_id"]])
        return found

    def _matchers(self) -> dict[int, list[dict[str, Any]]]:
        owners, found = defaultdict(list), defaultdict(list)
        for link in self._all(_MATCHER_LINKS):
            owners[link["event_matcher_id"]].append(link["pipeline_schedule_id"])
        for row in sorted(self._all("event_matcher"), key=lambda row: row["id"]):
            for trigger_id in owners[row["id"]]:
                found[trigger_id].append({"name": row["name"], "pattern": row["pattern"]})
        return found

    def _all(self, name: str) -> Sequence[RowMapping]:
        return self._rows(select(self._tables[name])) if name in self._tables else []

    def _rows(self, query: Any) -> Sequence[RowMapping]:
        result = self._connection.execute(query)
        try:
            return result.mappings().all()
        except (TypeError, ValueError) as error:
            raise TocsinError(f"Mage's database holds a time or JSON that is damaged: {error}") from None


def _run(row: RowMapping, blocks: list[MageBlockRun]) -> MageRun:
    created_at = _utc(row["created_at"] or row["execution_date"]) or _UNKNOWN_TIME
    started_at, variables = _utc(row.get("started_at")), _mapping(row["variables"])
    # A run that was cut short has no completed_at.
    finished_at = _utc(row.get("completed_at") or row.get("updated_at")) or created_at
    return MageRun(
        id=row["id"],
        source_key=_source_key(row),
        trigger_id=row["pipeline_schedule_id"],
        is_of_backfill=row.get("backfill_id") is not None,
        pipeline=row["pipeline_uuid"] or "",
        status=_word(row["status"]),
        execution_date=_utc(row["execution_date"]) or created_at,
        variables=variables,
        event=_mapping(variables.get("event")) | _mapping(row.get("event_variables")),
        missed_sla=bool(row.get("passed_sla")),
        created_at=created_at,
        started_at=started_at,
        finished_at=max(finished_at, started_at or created_at),
        blocks=blocks,
    )


def _source_key(row: RowMapping) -> str:
    """An id alone would not do: SQLite gives a deleted row's to the next, and two databases share them."""
    return f"mage:{row['pipeline_uuid']}:{row['id']}:{_utc(row['created_at']) or _UNKNOWN_TIME:%Y%m%dT%H%M%S}"


def _utc(time: datetime | None) -> datetime | None:
    return time and (time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC))


def _word(value: object) -> str:
    return str(value or "").lower()


def _mapping(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


@contextmanager
def connected(address: str) -> Iterator[Connection]:
    """Each statement stands alone, so that a running Mage never waits for the import."""
    url = _parsed(address.strip())
    engine = _sqlite(url) if url.get_backend_name() == "sqlite" else _postgres(url)
    event.listen(engine, "handle_error", partial(_reword, url))
    try:
        with engine.connect() as connection:
            if engine.name == "postgresql":
                connection.exec_driver_sql("SET default_transaction_read_only = on")
            yield connection
    finally:
        engine.dispose()


def _reword(url: URL, context: ExceptionContext) -> NoReturn:
    cause = " ".join(str(context.original_exception).split())
    for secret in filter(None, (url.password, *url.normalized_query.get("password", ()))):
        cause = cause.replace(secret, "***")
    raise TocsinError(f"Mage's database cannot be read: {cause}")


def _parsed(address: str) -> URL:
    if isfile(address):
        return URL.create("sqlite", database=address)
    try:
        url = make_url(address)
    except (ArgumentError, ValueError):
        raise InvalidError.at("DB_URL", f"neither a file nor a database URL; {_FORMS}") from None
    if url.get_backend_name() not in ("sqlite", "postgres", "postgresql"):
        raise InvalidError.at("DB_URL", f"only SQLite and PostgreSQL can be read; {_FORMS}")
    if address.partition("?")[0].count("@") > 1 and url.get_backend_name() != "sqlite":
        # The rest of the password would be taken for the host, looked up, and printed.
        raise InvalidError.at("DB_URL", "write an @ in the user or the password as %40")
    return url


def _sqlite(url: URL) -> Engine:
    file = Path(url.database or "").expanduser().absolute()
    if not isfile(file):
        raise InvalidError.at("DB_URL", f"there is no file {file}; an absolute path takes sqlite:////")
    return create_engine(
        "sqlite://",
        creator=lambda: sqlite3.connect(f"{file.as_uri()}?mode=ro", uri=True, timeout=30),
        json_deserializer=_load_json,
    )


def _postgres(url: URL) -> Engine:
    if find_spec("psycopg") is None:
        raise TocsinError("reading PostgreSQL takes a driver: pip install 'tocsin[postgres]'")
    return create_engine(
        url.set(drivername="postgresql+psycopg", query={"connect_timeout": "10", **url.query}),
        isolation_level="AUTOCOMMIT",
        json_deserializer=_load_json,
    )
