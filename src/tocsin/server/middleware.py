"""What stands around every route: the path prefix of `public_url`, and answering at an exit."""

from asyncio import CancelledError
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tocsin.core.context import Context
from tocsin.model.operating import path_prefix
from tocsin.server.errors import error_response

_SLASH_REDIRECT = 307


class PathPrefix:
    """Routes see paths without the prefix, so commands and probes that come directly need not know it."""

    def __init__(self, app: ASGIApp, context: Context) -> None:
        self._app = app
        self._context = context

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        public_url = self._context.settings.public_url
        if not public_url or scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        prefix = path_prefix(public_url)

        async def send_with_prefix(message: Message) -> None:
            # The router's redirect for a trailing slash names the host and the path that it saw.
            if message.get("status") == _SLASH_REDIRECT:
                headers = MutableHeaders(scope=message)
                target = urlsplit(headers["Location"])
                headers["Location"] = target._replace(
                    scheme="", netloc="", path=prefix + target.path
                ).geturl()
            await send(message)

        await self._app(_without(prefix, scope) if prefix else scope, receive, send_with_prefix)


def _without(prefix: str, scope: Scope) -> Scope:
    # A browser sends the cookie with the longest path first, and the last of a name counts here. That
    # would be the login of a Tocsin at the host's root, or one from before the prefix was set.
    headers = [
        (name, b";".join(reversed(value.split(b";"))) if name == b"cookie" else value)
        for name, value in scope["headers"]
    ]
    changes: dict[str, object] = {"headers": headers, "root_path": prefix}
    if f"{scope['path']}/".startswith(f"{prefix}/"):
        changes["path"] = scope["path"].removeprefix(prefix) or "/"
        changes["raw_path"] = scope["raw_path"].removeprefix(prefix.encode()) or b"/"
    return {**scope, **changes}


class LastAnswers:
    """uvicorn cancels them, and would answer each with 500 and log a traceback."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        has_begun = False

        async def send_and_note(message: Message) -> None:
            nonlocal has_begun
            has_begun = True
            await send(message)

        try:
            await self._app(scope, receive, send_and_note)
        except CancelledError:
            if not has_begun:
                answer = error_response(503, "the server is stopping", {"Retry-After": "5"})
                await answer(scope, receive, send)
