"""Answers that are large enough to be worth compressing."""

import gzip

from fastapi import Request, Response

from tocsin.server.ui import takes_gzip

_WORTH_COMPRESSING = 100_000  # Bytes. A full calendar or grid is megabytes, and shrinks to a twelfth.


def json_answer(request: Request, text: str) -> Response:
    body, headers = text.encode(), {"Vary": "Accept-Encoding"}
    if len(body) > _WORTH_COMPRESSING and takes_gzip(request):
        body, headers["Content-Encoding"] = gzip.compress(body, compresslevel=1), "gzip"
    return Response(body, media_type="application/json", headers=headers)
