"""The blocks of the project under test. Each execution writes what it does to a journal of its own making."""

import json
import os
import secrets
import sqlite3
import subprocess
import time
from contextlib import closing
from pathlib import Path

VERSION = 0  # A deploy appends a higher one, here and in release.py.
_BEAT_SECONDS = 0.5
# In which block the runs that are given files or rows fail, in the order in which a pipeline's runs begin.
_FAILS_IN = (None, "second", "first", None, "first", "first", None, "second", None)


def first(**keywords):
    return _execute("first", None, **keywords)


def second(given, **keywords):
    return _execute("second", given, **keywords)


def _execute(block, given, folder, pipeline_uuid, pipeline_run_id, event, seconds, long_block=None, **_):
    folder, execution = Path(folder), secrets.token_hex(8)

    def note(what, **more):
        entry = {"what": what, "at": time.time(), "execution": execution, **more}
        with (folder / "journal.jsonl").open("ab", buffering=0) as journal:
            journal.write(json.dumps(entry).encode() + b"\n")

    # A long block outlasts a lease. It is long only once, or few would ever finish.
    has_begun = folder / "begun" / str(pipeline_run_id)
    is_long = block == long_block and not has_begun.exists()
    if is_long:
        has_begun.touch()
    node = os.environ["FAULT_NODE"]
    read = _read(folder, event)
    note("start", run=pipeline_run_id, block=block, node=node, given=given and given[0], read=read)
    fails = read and block == _failing_block(folder, pipeline_uuid.partition("-")[0], str(pipeline_run_id))
    helper = subprocess.Popen(["sleep", "3600"])  # An orphan, unless it is killed with an interrupted block.
    end_at = time.monotonic() + (30 if is_long else seconds)
    try:
        while time.monotonic() < end_at and not (folder / "calm").exists():
            time.sleep(_BEAT_SECONDS)
            note("beat", long_on=node if is_long else None)
        print(execution * 20)
    finally:
        helper.kill()
        helper.wait()
    if fails:
        raise RuntimeError("it fails by design")
    import release  # As late as can be.

    note("end", versions=[VERSION, release.VERSION])
    return execution, "x" * (5000 if pipeline_run_id % 2 else 0)  # A large output goes to a file.


def _read(folder, event):
    """The rows, and the deliveries of files, which their sizes tell apart."""
    read = [f"file {each['path']} of {each['size']} bytes" for each in event.get("files", ())]
    for table in event.get("tables", ()):
        with closing(sqlite3.connect(folder / "orders.db", timeout=60)) as database:
            query = "SELECT id FROM orders WHERE id > :previous_cursor AND id <= :cursor ORDER BY id"
            read += [f"row {number}" for [number] in database.execute(query, table)]
    return read


def _failing_block(folder, pipeline, run):
    begun = folder / "begun" / pipeline
    with begun.open("a") as file:
        file.write(f"{run}\n")
    place = list(dict.fromkeys(begun.read_text().split())).index(run)
    return None if (folder / "mended" / run).exists() else _FAILS_IN[place % len(_FAILS_IN)]
