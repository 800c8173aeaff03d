"""The settings that an operator chooses: what is kept, how the server logs, and where it is reached."""

import re
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field

from tocsin.model.fields import Choice, Count, CountOrZero, Section

_MAX_DAYS = 36_500
# The path goes into a cookie and a page as it is.
_PUBLIC_URL = re.compile(r"https?://[^\s/?#]+(/(?!\.+(/|$))[A-Za-z0-9._~-]+)*/*", re.IGNORECASE)
# Behind a proxy that strips the prefix, these could not be told from a prefix.
_OWN_PATHS = re.compile(
    r"/(api(/(v1|2\.\d|pipelines|pipeline_\w+))?|assets|login|healthz|metrics"
    r"|triggers|pipelines|runs|backfills|alerts|audit|users|account|nodes)"
)


def path_prefix(public_url: str | None) -> str:
    """Empty, or a path with no slash at its end."""
    return urlsplit(public_url or "").path.rstrip("/")


def _public_url(url: str) -> str:
    if url and not _PUBLIC_URL.fullmatch(url):
        raise ValueError(
            "write an address such as https://example.com/tocsin, "
            "whose path has only letters, digits and . _ ~ -"
        )
    if _OWN_PATHS.fullmatch(prefix := path_prefix(url)):
        raise ValueError(f"{prefix} is one of Tocsin's own paths; choose another, such as /tocsin")
    return url


def _within_a_century(days: int) -> int:
    if days > _MAX_DAYS:
        raise ValueError(f"must be at most {_MAX_DAYS}")
    return days


PublicUrl = Annotated[str, AfterValidator(_public_url)]
Days = Annotated[Count, AfterValidator(_within_a_century)]


class LogFormat(Choice):
    TEXT = "text"
    JSON = "json"


class RetentionSettings(Section):
    mistaken_keys = dict.fromkeys(("age", "max_age"), "did you mean 'days'?") | {
        "count": "did you mean 'max_runs'?"
    }

    days: Days | None = None
    max_runs: Count | None = None  # Of each pipeline.
    record_days: Days = 400  # For the audit log, and the idempotency keys of pruned runs.
    delay_hours: Annotated[CountOrZero, Field(le=720)] = 24  # For a change that would delete much.

    @property
    def is_on(self) -> bool:
        return self.days is not None or self.max_runs is not None
