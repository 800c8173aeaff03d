"""`tocsin runs output`."""

from typing import TYPE_CHECKING, Annotated
from urllib.parse import quote

import typer

from tocsin.cli import output
from tocsin.cli.options import Json, with_api
from tocsin.cli.output import Data
from tocsin.cli.run_choice import RunId
from tocsin.model.errors import TocsinError

if TYPE_CHECKING:
    from tocsin.cli.api import Api


@with_api
def show_output(
    api: "Api",
    run_id: RunId,
    block: Annotated[str, typer.Argument(metavar="BLOCK", help="A block, or one item as BLOCK:ITEM.")],
    attempt: Annotated[
        int | None, typer.Option(min=1, help="An earlier attempt's.", show_default="the one that stands")
    ] = None,
    as_json: Json = False,
) -> None:
    """Preview what a block returned: a frame's schema and first rows, or the start of any other value."""
    path = f"/runs/{run_id}/blocks/{quote(block, safe='')}/output"
    shown = api.even_without_a_server().get(path, attempt=attempt)
    if as_json:
        output.print_json(shown)
    elif (preview := shown["preview"]) is None:
        raise TocsinError(shown["reason"])
    elif preview["columns"] is not None:
        _print_frame(preview)
    else:
        length = "" if preview["length"] is None else f" of length {preview['length']:,}"
        output.say(output.text(preview["type"] + length, "bold"))
        output.say("It cannot be shown." if preview["text"] is None else preview["text"])


def _print_frame(preview: Data) -> None:
    from tocsin.rules.words import counted

    size = f"{counted(preview['length'], 'row')}, {counted(preview['column_count'], 'column')}"
    output.say(output.text(f"{preview['type']}: {size}", "bold"))
    columns = preview["columns"]
    names = [f"{each['name']} (index)".lstrip() if each["is_index"] else each["name"] for each in columns]
    types = [output.text(each["type"], "dim") for each in columns]
    rows = [[output.text("null", "dim") if cell is None else cell for cell in row] for row in preview["rows"]]
    # In a narrow terminal a wide frame would have no room for any cell, so it goes on below.
    for start, end in _parts([names, list(map(str, types)), *rows], output.console().width):
        print()
        headings = [output.text(name).plain for name in names[start:end]]
        output.table(headings, [row[start:end] for row in (types, *rows)])
    if preview["is_cut"]:
        own = sum(not each["is_index"] for each in columns)
        output.say(f"\nShown: the first {counted(len(rows), 'row')} of {counted(own, 'column')}.")


def _parts(rows: list[list[object]] | list[list[str]], room: int) -> list[tuple[int, int]]:
    """The ranges of columns that fit side by side."""
    widths = [2 + max(output.text(cell).cell_len for cell in column) for column in zip(*rows, strict=True)]
    starts = [0] if widths else []
    for position in range(1, len(widths)):
        if sum(widths[starts[-1] : position + 1]) > room:
            starts.append(position)
    return list(zip(starts, [*starts[1:], len(widths)], strict=False))
