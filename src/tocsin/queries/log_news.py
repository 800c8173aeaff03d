"""Following a run's logs by short requests. The cursor holds a follower's places, so any node can go on."""

import base64
import binascii
import zlib

from pydantic import Field, TypeAdapter, ValidationError

from tocsin.core.context import Context
from tocsin.model.errors import InvalidError
from tocsin.queries.logs import Follower, LogChoice, Places
from tocsin.queries.views import AttemptEnd, LogView, View

_PLACES = TypeAdapter(Places)
_MAX_CURSOR_BYTES = 4 * 2**20  # Unpacked.


class LogNews(View):
    items: list[LogView | AttemptEnd]
    cursor: str = Field(description="Pass it to get what comes after these.")
    is_from_start: bool = Field(description="These replace whatever earlier answers gave.")
    is_behind: bool = Field(description="More is there already.")
    is_done: bool = Field(description="The run has ended, and this was the last of its logs.")


def log_news(context: Context, choice: LogChoice, cursor: str | None) -> LogNews:
    follower = Follower(context, choice)
    items, is_from_start = follower.poll_logs(_places_in(cursor) if cursor else None)
    return LogNews(
        items=items,
        cursor=base64.urlsafe_b64encode(zlib.compress(_PLACES.dump_json(follower.places))).decode(),
        is_from_start=is_from_start,
        is_behind=follower.is_behind,
        is_done=follower.is_done,
    )


def _places_in(cursor: str) -> Places:
    try:
        packed = base64.urlsafe_b64decode(cursor.encode())
        return _PLACES.validate_json(zlib.decompressobj().decompress(packed, _MAX_CURSOR_BYTES))
    except (binascii.Error, zlib.error, ValidationError):
        raise InvalidError.at("cursor", "not a cursor that this list gave out") from None
