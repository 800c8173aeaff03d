"""Printing. Users' text is shown as text: no markup or escape sequence in it takes effect."""

import json
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from functools import cache
from typing import TYPE_CHECKING, Any

import typer

if TYPE_CHECKING:
    from rich.console import Console
    from rich.text import Text

Data = dict[str, Any]  # An object in the API's JSON.

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_COLOUR = re.compile(r"\x1b\[[0-9;]*[mK]")
_GAP = 2
_SHORT = 24
_NARROWEST_PREVIEW = 12
_STYLES = {
    "green": ("active", "completed", "fired", "sent", "valid"),
    "red": ("failed", "error", "missed", "upstream_failed", "invalid", "abandoned", "missing"),
    "yellow": ("waiting", "queued", "skipped", "interrupted", "warning", "owed", "stale", "silent"),
    "cyan": ("running",),
}
_STYLE_OF = {word: style for style, words in _STYLES.items() for word in words}


@cache
def console(stderr: bool = False) -> "Console":
    from rich.console import Console

    stream = sys.stderr if stderr else sys.stdout
    is_terminal = stream.isatty()
    # A pipe has no width, and a wrapped line would spoil grep.
    return Console(
        stderr=stderr, markup=False, highlight=False, emoji=False, width=None if is_terminal else 100_000
    )


def text(value: object, style: str = "") -> "Text":
    from rich.text import Text

    return (
        value
        if isinstance(value, Text)
        else Text(_CONTROL.sub("\ufffd", "" if value is None else str(value)), style)
    )


def without_escapes(log: str) -> str:
    """A log's own colours are dropped, and it cannot move the cursor or retitle the terminal."""
    return _CONTROL.sub("\ufffd", _COLOUR.sub("", log))


def labelled_lines(terminal: "Console", label: str, lines: Iterable[str]) -> None:
    """As ready-made segments: laid out as text, a long log would take many times longer than its run."""
    from rich.segment import Segment, Segments
    from rich.style import Style

    start = Segment(text(label).plain, Style(dim=True))
    pieces = [piece for line in lines for piece in (start, Segment(f"{without_escapes(line)}\n"))]
    terminal.print(Segments(pieces), crop=False)


def style_of(word: str) -> str:
    return _STYLE_OF.get(word, "dim")


def status(word: str | None, extra: str = "") -> "Text":
    return text(f"{word or ''}{extra}", style_of(word or ""))


def say(*parts: object, stderr: bool = False) -> None:
    console(stderr).print(*map(text, parts), soft_wrap=True)


def print_json(data: object) -> None:
    print(json.dumps(data, indent=2, default=str))


def tell(data: Data, sentence: str, as_json: bool) -> None:
    """What a command has done: in a sentence, or as its result."""
    if as_json:
        print_json(data)
    else:
        say(sentence)


def table(
    headings: Sequence[str], rows: Iterable[Sequence[object]], when_empty: str = "", cut_last: bool = False
) -> None:
    """With `cut_last`, the last column is a preview that gets only the room that the others leave."""
    from rich.table import Table

    cells = [list(map(text, row)) for row in rows]
    if not cells:
        say(when_empty)
        return
    widths = [
        max(cell.cell_len for cell in column) for column in zip(map(text, headings), *cells, strict=True)
    ]
    if cut_last:
        width_left = console().width - sum(widths[:-1]) - _GAP * (len(widths) - 1)
        is_shown = width_left >= _NARROWEST_PREVIEW and any(row[-1] for row in cells)
        for row in cells:
            row[-1].truncate(max(width_left, _NARROWEST_PREVIEW), overflow="ellipsis")
        headings, widths = (
            (headings, [*widths[:-1], min(widths[-1], width_left)])
            if is_shown
            else (headings[:-1], widths[:-1])
        )
    # Dates and statuses stay whole for as long as the longer texts can fold instead.
    keeps_short_whole = sum(min(width, _SHORT) + _GAP for width in widths) - _GAP <= console().width
    grid = Table(box=None, pad_edge=False, header_style="bold", show_header=any(headings))
    for heading, width in zip(headings, widths, strict=True):
        grid.add_column(heading, overflow="fold", no_wrap=keeps_short_whole and width <= _SHORT)
    for row in cells:
        grid.add_row(*row[: len(headings)])
    with console().capture() as capture:
        console().print(grid)
    print("\n".join(line.rstrip() for line in capture.get().splitlines()))


def fields(values: Mapping[str, object]) -> None:
    table(
        ["", ""],
        [(text(name, "bold"), value) for name, value in values.items() if value not in (None, "", {}, [])],
    )


def label_of(trigger: Data) -> str:
    return f"{trigger['pipeline']}/{trigger['name']}"


def when(moment: str | None) -> str:
    """In this machine's zone, which is named."""
    return f"{datetime.fromisoformat(moment).astimezone():%Y-%m-%d %H:%M:%S %Z}" if moment else ""


def took(span: Mapping[str, Any]) -> str:
    from tocsin.rules.words import duration

    if not (span["started_at"] and span["finished_at"]):
        return ""
    seconds = (
        datetime.fromisoformat(span["finished_at"]) - datetime.fromisoformat(span["started_at"])
    ).total_seconds()
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else duration(seconds)


def confirm(question: str, yes: bool) -> None:
    """Ask a person at a terminal. A script has said what it wants by calling."""
    if not yes and sys.stdin.isatty():
        typer.confirm(question, abort=True, err=True)


def in_words(inputs: Data) -> str:
    """Counts by kind, as the API gives them."""
    from tocsin.rules import ledger  # On first use: `--help` does not wait for the model.

    return ledger.in_words(inputs)
