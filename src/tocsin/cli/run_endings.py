"""How a command that starts a run sees it through, and ends."""

from typing import TYPE_CHECKING

import typer

from tocsin.cli import output
from tocsin.cli.follow import answered, news_of, show_progress
from tocsin.cli.output import Data

if TYPE_CHECKING:
    from tocsin.cli.api import Api


def see_through(api: "Api", path: str, body: Data, wait: bool, as_json: bool) -> None:
    """Start a run and follow it. Ctrl-C cancels it."""

    def cancel(started: Data) -> None:
        api.post(f"/runs/{started['id']}/cancel")
        output.say(f"Cancelling run {started['id']}", stderr=True)

    with answered(lambda: api.post(path, body), cancel) as started:
        if wait:
            news = news_of(api, started["id"], since_retry=True)
            finish(show_progress(news, stderr=as_json), as_json)
        else:
            announce(started, as_json)


def finish(ended: Data, as_json: bool) -> None:
    if as_json:
        output.print_json(ended)
    if ended["status"] != "completed":
        raise typer.Exit(1)


def announce(shown: Data, as_json: bool) -> None:
    if as_json:
        output.print_json(shown)
    else:
        output.say(f"Run {shown['id']} of {shown['pipeline']} is", output.status(shown["status"]))
