"""What the API answers when it has acted on several runs. These shapes are public."""

from pydantic import Field

from tocsin.model.requests import BulkAction
from tocsin.model.run import RunStatus
from tocsin.queries.views import View


class BulkResult(View):
    id: int
    pipeline: str | None = None
    status: RunStatus | None = None
    ok: bool = Field(description="It was acted on, or in a dry run would be.")
    reason: str | None = Field(description="Why not. For a dismissal, what the run owed.")


class BulkOutcome(View):
    action: BulkAction
    dry_run: bool
    count: int = Field(description="The results that are `ok`.")
    results: list[BulkResult]
