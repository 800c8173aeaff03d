"""A preview follows its output's pickles, where no unpickler looks. So it goes wherever the output goes."""

from __future__ import annotations

import json
import pickle
from typing import Any

from tocsin.runner.channel import Message
from tocsin.runner.preview import frames
from tocsin.runner.preview.text import Writer, type_name

MAX_BYTES = 128 * 1024
NONE = pickle.dumps(None, protocol=5)  # What most blocks return. It needs no preview.
_MARK = b"tocsin-preview-1"
_LENGTH_BYTES = 4
_TEXT_LENGTH = 2000


def trailer_for(value: Any) -> bytes:
    """If the value cannot be shown, it still names its type."""
    if value is None:
        return b""
    for details in (_details, lambda _: {}):
        try:
            data = _encoded({"type": type_name(value), **details(value)})
        except BaseException as error:
            # A panic in polars is no Exception. The others stop the block, and must get through.
            if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
                raise
            continue
        if len(trailer := data + len(data).to_bytes(_LENGTH_BYTES, "big") + _MARK) <= MAX_BYTES:
            return trailer
    return b""


def with_preview(value: Any) -> bytes:
    """The output of a block that no worker executes."""
    return pickle.dumps(value, protocol=5) + trailer_for(value)


def json_in(end: bytes) -> bytes | None:
    """The preview in the last MAX_BYTES of a stored output, if it has one."""
    if end == NONE:
        return b'{"type": "NoneType", "text": "None"}'
    if not end.endswith(_MARK):
        return None
    stop = len(end) - len(_MARK) - _LENGTH_BYTES
    return end[max(0, stop - int.from_bytes(end[stop : stop + _LENGTH_BYTES], "big")) : stop]


def _details(value: Any) -> Message:
    if frame := frames.preview_of(value):
        return frame
    writer = Writer(_TEXT_LENGTH)
    return {"text": writer.whole(value), "length": writer.length_of(value), "is_cut": writer.is_cut}


def _encoded(preview: Message) -> bytes:
    return json.dumps(preview, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")
