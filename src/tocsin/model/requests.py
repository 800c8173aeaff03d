"""What callers ask for."""

from datetime import datetime
from typing import Annotated, Any, Self, TypeVar

from pydantic import BeforeValidator, Field, model_validator
from pydantic.json_schema import SkipJsonSchema
from pydantic_core import from_json

from tocsin.model.errors import Fault, InvalidError
from tocsin.model.fields import Choice, JsonObject, OneOrMany, Section, Time, Variables
from tocsin.model.run import Origin, RunStatus
from tocsin.model.times import parse_end
from tocsin.model.trigger import TriggerStatus, TriggerType
from tocsin.model.validation import FieldError, require

MAX_FILTER_VALUES = 200

T = TypeVar("T")
RowId = Annotated[int, Field(ge=0, le=2**63 - 1, strict=True)]
AnyOf = Annotated[tuple[T, ...], Field(max_length=MAX_FILTER_VALUES), OneOrMany]


class ChildRequest(Section):
    pipeline: str
    variables: Variables = Field(default_factory=dict)


class RunOptions(Section):
    variables: Variables = Field(default_factory=dict)
    execution_date: Time | None = Field(
        default=None, description="Now, unless given. Without an offset it is in the trigger's zone, or UTC."
    )
    downstream: bool = Field(default=True, description="With false, the run sets off no `run_after` trigger.")


class RunRequest(RunOptions):
    pipeline: str


class RunFilter(Section):
    """A run must pass every filter. `since` and `until` are about its execution date, and are included."""

    pipeline: str | None = None
    trigger_id: RowId | None = None
    backfill_id: RowId | None = None
    parent_run_id: RowId | None = None
    status: RunStatus | None = None
    origin: Origin | None = None
    since: Time | None = Field(default=None, description="Without an offset it is in each run's own zone.")
    until: Annotated[datetime, BeforeValidator(parse_end)] | None = Field(
        default=None, description="A bare date includes all of that day."
    )

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        since, until = self.since, self.until
        if since and until and bool(since.tzinfo) == bool(until.tzinfo) and until < since:
            raise FieldError(Fault(("until",), "is before since"))
        return self


class RetryScope(Choice):
    FAILED = "failed"
    ALL = "all"


class RetryRequest(Section):
    blocks: RetryScope | None = Field(
        default=None, description="By default, the blocks that did not complete; all of a run that completed."
    )
    from_block: str | None = Field(default=None, description="Also run this block again, and all after it.")
    force: bool = Field(default=False, description="Retry it although a later run has superseded it.")


class AgainRequest(Section):
    variables: Variables = Field(default_factory=dict, description="These replace the old run's.")
    downstream: bool | None = Field(default=None, description="As for the old run, unless given.")


class DismissRequest(Section):
    waiting: bool = Field(default=False, description="Also drop the input that no run holds yet.")


class AlertTestRequest(Section):
    pipeline: str | None = None


class WebhookRequest(Section):
    pipeline_run: RunOptions = Field(default_factory=RunOptions)
    event: SkipJsonSchema[JsonObject] = Field(default_factory=dict)


class NewTrigger(Section):
    """Beside these stand the keys of an entry of triggers.yaml."""

    pipeline: str
    in_code: bool = False


class TriggerFilter(Section):
    """A trigger must pass every filter, by having any of its values. One without values passes all."""

    pipeline: AnyOf[str] = ()
    name: str | None = None
    type: AnyOf[TriggerType] = ()
    status: AnyOf[TriggerStatus] = ()
    frequency: AnyOf[str] = ()
    tag: AnyOf[str] = ()
    search: str | None = Field(default=None, description="Text in the pipeline, name, description or tags.")


def parsed_json(content: bytes) -> Any:
    """No content is `{}`."""
    try:
        return from_json(content.removeprefix(b"\xef\xbb\xbf").strip() or b"{}", allow_inf_nan=False)
    except ValueError as error:
        raise InvalidError.at("body", f"not valid JSON: {error}") from None


def as_event(body: Any) -> dict[str, Any]:
    """All of a sender's payload: none of its keys means anything to Tocsin."""
    return require(WebhookRequest, {"event": _as_object(body)}).event


def as_request(body: Any) -> WebhookRequest:
    """In Mage's form, where `pipeline_run` holds the run's options and the other keys are the event."""
    event = dict(_as_object(body))
    return require(WebhookRequest, {"pipeline_run": event.pop("pipeline_run", None), "event": event})


def _as_object(body: Any) -> dict[str, Any]:
    return body if isinstance(body, dict) else {"body": body}
