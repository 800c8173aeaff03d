"""Requests that are still waiting when the server exits, as they do while the database is away."""

from asyncio import CancelledError

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tocsin.server.errors import error_response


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
