"""The preview that a worker left with a block's output."""

from pydantic import Field, ValidationError

from tocsin.core.context import Context
from tocsin.core.run_lifecycle import require_run
from tocsin.model.errors import NotFoundError, suggestion
from tocsin.model.run import Attempt, BlockStatus
from tocsin.queries.views import View
from tocsin.runner import masking
from tocsin.runner.preview import trailer
from tocsin.runner.preview.text import CUT
from tocsin.store import pipelines
from tocsin.store.runs import attempts

_ITEMS_NAMED = 3


class PreviewColumn(View):
    name: str
    type: str
    is_index: bool = Field(description="It is a level of a pandas index.")


class Preview(View):
    type: str = Field(description="Such as `dict` or `pandas.DataFrame`.")
    length: int | None = Field(default=None, description="A frame's rows, or the value's `len`.")
    is_cut: bool = Field(default=False, description="The value has more than is shown.")
    text: str | None = Field(default=None, description="The start of a value that is no frame.")
    column_count: int | None = None
    columns: list[PreviewColumn] | None = Field(default=None, description="A frame's first columns.")
    rows: list[list[str | None]] | None = Field(default=None, description="Its first rows, as text.")


class OutputView(View):
    run_id: int
    block: str
    attempt: int
    preview: Preview | None
    reason: str | None = Field(description="Why there is no preview.")


def output_view(context: Context, run_id: int, block: str, number: int | None) -> OutputView:
    attempt, preview, reason = completed_attempt(context, run_id, block, number), None, None
    if not (end := context.files.end_of_output(attempt, trailer.MAX_BYTES)):
        reason = "the output is not in this server's storage: it was deleted, the run was imported, or "
        reason += "another node keeps it"
    elif (preview := _preview_in(end)) is None:
        reason = "the output was stored without a preview"
    return OutputView(run_id=run_id, block=block, attempt=attempt.number, preview=preview, reason=reason)


def completed_attempt(context: Context, run_id: int, block: str, number: int | None) -> Attempt:
    """That one, or the one that stands."""
    with context.db.read() as connection:
        run = require_run(connection, run_id, with_event=False)
        tried, blocks = attempts.of_run(connection, run_id), pipelines.graph(connection, run.graph_id).by_name
    own = [each for each in tried if each.block == block]
    chosen = [each for each in own if (each.number == number if number else not each.superseded)]
    if completed := [each for each in chosen if each.status is BlockStatus.COMPLETED]:
        return completed[-1]
    names = dict.fromkeys(each.block for each in tried)
    if items := [name for name in names if name.startswith(f"{block}:")][:_ITEMS_NAMED]:
        raise NotFoundError(f"block: '{block}' runs once for each item; name one, such as {', '.join(items)}")
    if not own and block not in blocks:
        hint = suggestion(block, {*blocks, *names})
        raise NotFoundError(f"block: run {run_id} has no block {block!r:.100}{hint}")
    if number and not chosen:
        raise NotFoundError(f"attempt: block '{block}' has no attempt {number} in run {run_id}")
    which = f"attempt {number} of block" if number else "block"
    raise NotFoundError(f"{which} '{block}' has not completed in run {run_id}, so it has no output")


def _preview_in(end: bytes) -> Preview | None:
    """Masked once more, for the secrets that have become known since."""
    try:
        preview = Preview.model_validate_json(trailer.json_in(end) or b"")
    except ValidationError:
        return None
    preview.text = preview.text and _masked(preview.text)
    preview.rows = preview.rows and [[cell and _masked(cell) for cell in row] for row in preview.rows]
    for column in preview.columns or ():
        column.name, column.type = _masked(column.name), _masked(column.type)
    return preview


def _masked(text: str) -> str:
    """What stands before a cut may be the start of a secret."""
    *cut, last = masking.known.text(text).split(CUT)
    starts = (masking.MaskedStream(masking.known).feed(each.encode()).decode(errors="ignore") for each in cut)
    return CUT.join([*starts, last])
