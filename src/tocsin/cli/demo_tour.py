"""`tocsin demo`: its project, and once its server is up a run, a backfill, and what to try."""

import logging
import os
import shlex
import sys
import threading
import time
from contextlib import closing
from datetime import UTC, timedelta
from pathlib import Path
from shutil import which

from tocsin.cli import output
from tocsin.cli.demo_week import play_week
from tocsin.cli.follow import LogPrinter, show_progress
from tocsin.cli.offline import follow_here
from tocsin.core.context import Context, utc_now
from tocsin.engine.loader.loader import ProjectSync
from tocsin.model.backfill import BackfillRequest
from tocsin.model.errors import TocsinError
from tocsin.model.requests import RunRequest
from tocsin.operations.backfills import start
from tocsin.operations.runs import start_manual
from tocsin.project import templates
from tocsin.project.layout import find_project
from tocsin.project.settings import require_settings
from tocsin.rules import settling
from tocsin.store.runs import backfills, runs

log = logging.getLogger(__name__)

_PIPELINE = "orders"
_THINGS_TO_TRY = (
    ("triggers", "what fires, and when next"),
    ("runs", "the history, with last week's backfill"),
    ("status", "last week's failures, downtime and late data"),
    ("repair", "puts all of them right"),
    ("run orders --var orders_per_channel:=5000", "a run of your own"),
    ("triggers show webhook", "a curl line that starts one"),
)


def make_demo(folder: Path) -> None:
    """With a bad week behind it, and as if at the start of the day. Its server then runs the day so far."""
    now = utc_now()
    midnights = [
        moment.replace(hour=0, minute=0, second=0, microsecond=0) for moment in (now, now.astimezone())
    ]
    dawn = min(midnights).astimezone(UTC) - timedelta(seconds=1)
    templates.require_room(folder, "demo")
    templates.create_project(folder, "demo_week")
    output.say("Running last week's nights, with their outages...")
    try:
        play_week(root := find_project(folder), now, dawn)
    finally:  # Only now, or the other schedules would have missed that week.
        templates.create_project(folder, "demo")
    time.sleep(settling.SECONDS)  # Fresher files would be taken for a deployment that is still under way.
    with closing(Context(root, require_settings(root, {}), clock=lambda: dawn)) as context:
        ProjectSync(context).load_all(dawn)


def begin_tour(context: Context) -> None:
    threading.Thread(target=_tour, args=[context], name="tocsin-demo", daemon=True).start()


def _tour(context: Context) -> None:
    try:
        print()
        run = start_manual(context, RunRequest(pipeline=_PIPELINE))
        show_progress(follow_here(context, run.id))
        _show_children(context, run.id)
        _backfill_last_week(context)
    except TocsinError as error:
        log.warning("The demo's first run did not go as planned: %s", error)
    command = "tocsin" if which("tocsin") else shlex.quote(os.path.abspath(sys.argv[0]))
    output.say(
        f"\nIt is catching up on today's schedules (some of `rates` fail on purpose), and runs until Ctrl-C."
        f"\nOpen the link above. In another terminal:\n  cd {shlex.quote(str(context.root))}"
    )
    for arguments, purpose in _THINGS_TO_TRY:
        output.say(f"  {command} {arguments}  ", output.text(f"# {purpose}", "dim"))
    output.say("  cp market.csv landing/  ", output.text("# a file that starts one", "dim"))
    print(flush=True)


def _show_children(context: Context, run_id: int) -> None:
    with context.db.read() as connection:
        children = runs.children(connection, [run_id])
    for child in children:
        output.say(f"\nIts child, run {child.id} of {child.pipeline}, printed:")
        printer = LogPrinter(with_names=False)
        for item in follow_here(context, child.id):
            if item["type"] == "log":
                printer.write(item)


def _backfill_last_week(context: Context) -> None:
    with context.db.read() as connection:
        if backfills.page(connection, _PIPELINE, None, 1):
            return
    today = context.clock().date()
    week = {"start_datetime": today - timedelta(days=7), "end_datetime": today - timedelta(days=1)}
    request = {"pipeline": _PIPELINE, "name": "last week", "interval_type": "day", "concurrency": 2}
    start(context, BackfillRequest.model_validate(request | week))
