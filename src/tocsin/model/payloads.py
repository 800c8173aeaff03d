"""A request's body as data."""

from typing import Any

from pydantic_core import from_json

from tocsin.model.errors import InvalidError
from tocsin.model.requests import WebhookRequest
from tocsin.model.validation import require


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
