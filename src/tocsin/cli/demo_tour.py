"""What `tocsin demo` does once its server is up: it shows a run, starts a backfill, and says what to try."""

import logging
import os
import shlex
import sys
import threading
from datetime import timedelta
from shutil import which

from tocsin.cli import output
from tocsin.cli.following import LogPrinter, show_progress
from tocsin.cli.stand_in import follow_here
from tocsin.model.backfill import BackfillRequest
from tocsin.model.errors import TocsinError
from tocsin.model.requests import RunRequest
from tocsin.services import backfill_operations, run_operations
from tocsin.services.node import Node
from tocsin.store import backfills, runs

log = logging.getLogger(__name__)

_PIPELINE = "orders"
_THINGS_TO_TRY = (
    ("triggers", "what fires, and when next"),
    ("runs", "the history, with last week's backfill"),
    ("run orders --var orders_per_channel:=5000", "a run of your own"),
    ("triggers show webhook", "a curl line that starts one"),
)


def begin_tour(node: Node) -> None:
    threading.Thread(target=_tour, args=[node], name="tocsin-demo", daemon=True).start()


def _tour(node: Node) -> None:
    try:
        print()
        run = run_operations.start_manual(node, RunRequest(pipeline=_PIPELINE))
        show_progress(follow_here(node, run.id))
        _show_children(node, run.id)
        _backfill_last_week(node)
    except TocsinError as error:
        log.warning("The demo's first run did not go as planned: %s", error)
    command = "tocsin" if which("tocsin") else shlex.quote(os.path.abspath(sys.argv[0]))
    output.say(
        f"\nIt goes on every minute until Ctrl-C. In another terminal:\n  cd {shlex.quote(str(node.root))}"
    )
    for arguments, purpose in _THINGS_TO_TRY:
        output.say(f"  {command} {arguments}  ", output.text(f"# {purpose}", "dim"))
    print(flush=True)


def _show_children(node: Node, run_id: int) -> None:
    with node.db.read() as connection:
        children = runs.children(connection, [run_id])
    for child in children:
        output.say(f"\nIts child, run {child.id} of {child.pipeline}, printed:")
        printer = LogPrinter(with_names=False)
        for item in follow_here(node, child.id):
            if item["type"] == "log":
                printer.write(item)


def _backfill_last_week(node: Node) -> None:
    with node.db.read() as connection:
        if backfills.page(connection, _PIPELINE, None, 1):
            return
    today = node.clock().date()
    week = {"start_datetime": today - timedelta(days=7), "end_datetime": today - timedelta(days=1)}
    request = {"pipeline": _PIPELINE, "name": "last week", "interval_type": "day", "concurrency": 2}
    backfill_operations.start(node, BackfillRequest.model_validate(request | week))
