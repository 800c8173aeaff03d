"""Following what a command has set going: its output as it comes, and Ctrl-C meanwhile."""

import re
import signal
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING, Any

from tocsin.cli import output
from tocsin.cli.output import Data
from tocsin.model.errors import TocsinError

if TYPE_CHECKING:
    from tocsin.cli.api import Api

_ENDED = ("completed", "failed", "cancelled")
_MARKS = {"completed": "✓", "failed": "✗"}
_LONGEST_LINE = 65536
_RECONNECT_SECONDS = 0.2
_TOLD_WAITS = re.compile("still in progress|^waiting for approval")
_CUT = re.compile(r"\n\[tocsin\] .*: max_log_bytes is ")


def news_of(api: "Api", run_id: int, **query: Any) -> Iterator[Data]:
    """A run's stream, through restarts of the server. If that is gone, it ends before the run has."""
    shown, ended, is_first = Counter[tuple[str, int]](), set[tuple[str, int]](), True
    while True:
        to_skip = shown.copy()  # Each stream starts at the logs' beginning.
        try:
            for item in api.stream(f"/runs/{run_id}/follow", **query):
                is_first = False
                if item["type"] == "run":
                    yield item
                    if item["run"]["status"] in _ENDED:
                        return
                elif (key := (item["block"], item.get("attempt") or item["number"])) in ended:
                    continue
                elif item["type"] == "attempt":
                    ended.add(key)
                    yield item
                else:
                    # Past its limit a log is rewritten, so its newest lines may come a second time.
                    skipped = 0 if _CUT.match(item["text"]) else min(to_skip[key], len(item["text"]))
                    to_skip[key] = skipped and to_skip[key] - skipped
                    if text := item["text"][skipped:]:
                        shown[key] += len(text)
                        yield item | {"text": text}
        except TocsinError:
            if is_first:
                raise
            return
        time.sleep(_RECONNECT_SECONDS)


class LogPrinter:
    """Puts the block's name before each line, so that parallel blocks can be told apart."""

    def __init__(self, with_names: bool = True, stderr: bool = False) -> None:
        self._with_names = with_names
        self._console = output.console(stderr)
        self._unfinished: dict[str, str] = {}

    def write(self, log: Data) -> None:
        if not self._with_names:
            print(log["text"], end="", flush=True)
            return
        name = log["block"] + (f" #{log['attempt']}" if log["attempt"] > 1 else "")
        *lines, rest = (self._unfinished.pop(name, "") + log["text"]).split("\n")
        if len(rest) > _LONGEST_LINE:
            lines.append(rest)
        elif rest:
            self._unfinished[name] = rest
        self._print(name, lines)

    def flush(self, block: str | None = None) -> None:
        for name in [name for name in self._unfinished if block in (None, name, name.rpartition(" #")[0])]:
            self._print(name, [self._unfinished.pop(name)])

    def _print(self, name: str, lines: list[str]) -> None:
        # Of a line that a progress bar redrew, the last drawing is what a terminal would show.
        shown = [line.rstrip("\r").rpartition("\r")[2] for line in lines]
        if self._console.is_terminal:
            output.labelled_lines(self._console, f"{name} | ", shown)
        else:
            print(
                "".join(f"{name} | {line}\n" for line in shown), end="", file=self._console.file, flush=True
            )


def show_progress(news: Iterable[Data], stderr: bool = False, title: str | None = None) -> Data:
    """Returns the run as it ended. For an item of the type `prompt`, the screen is left to its `lend`."""
    console, logs = output.console(stderr), LogPrinter(stderr=stderr)
    run: Data | None = None
    last_error = None
    with console.status("Starting") if console.is_terminal else nullcontext() as spinner:
        for item in news:
            if item["type"] == "log":
                logs.write(item)
            elif item["type"] == "prompt":
                logs.flush()
                if spinner:
                    spinner.stop()
                item["lend"]()
                if spinner:
                    spinner.start()
            elif item["type"] == "attempt":
                logs.flush(item["block"])
                _report(item, stderr)
                last_error = item["error"] if item["status"] == "failed" else last_error
            else:
                run = item["run"]
                if spinner:
                    spinner.update(output.text(_standing(item["run"])))
                elif _TOLD_WAITS.search(item["run"]["reason"] or ""):
                    output.say(_standing(item["run"]), stderr=stderr)
    if run is None or run["status"] not in _ENDED:
        raise TocsinError("the server stopped before the run ended; the run goes on at its next start")
    for block in run["blocks"]:  # These leave no attempt to report.
        if block["status"] in ("excluded", "condition_failed", "skipped") and not (
            block["watches"] or block["attempts"]
        ):
            output.say(output.text("-", "dim"), block["name"], output.status(block["status"]), stderr=stderr)
    ending = output.text("").append(output.status(run["status"]))
    if run["started_at"]:
        ending.append(f" in {output.took(run)}")
    if run["reason"]:
        ending.append(output.text(f": {run['reason']}".removesuffix(f": {last_error}")))  # Shown just above.
    output.say(title or f"Run {run['id']} of {run['pipeline']}", ending, stderr=stderr)
    return run


def _report(attempt: Data, stderr: bool) -> None:
    word = output.status(attempt["status"])
    mark = output.text(_MARKS.get(attempt["status"], "-"), str(word.style))
    cause = f": {attempt['error']}" if attempt["error"] and attempt["status"] != "cancelled" else ""
    output.say(mark, attempt["block"], word, f"in {output.took(attempt)}{cause}", stderr=stderr)


def _standing(run: Data) -> str:
    blocks = [each for block in run["blocks"] for each in block["items"] or [block]]
    done = sum(block["status"] in ("completed", "skipped") for block in blocks)
    busy = [block["name"] for block in blocks if block["status"] in ("running", "waiting")]
    doing = run["reason"] or ", ".join(busy[:5]) or run["status"]
    return f"Run {run['id']}: {doing} ({done}/{len(blocks)} blocks)"


@contextmanager
def answered(request: Callable[[], Data], on_interrupt: Callable[[Data], None]) -> Iterator[Data]:
    """The server acts before it answers, so a first Ctrl-C waits for the answer. A second does not."""
    answer, put_off = None, []

    def put_it_off(number: int, _: object) -> None:
        put_off.append(number)
        signal.signal(signal.SIGINT, usual)

    usual = signal.signal(signal.SIGINT, put_it_off)
    try:
        try:
            answer = request()
        finally:
            signal.signal(signal.SIGINT, usual)
        for number in put_off:
            signal.raise_signal(number)
        yield answer
    except KeyboardInterrupt:
        if answer:
            on_interrupt(answer)
        raise
