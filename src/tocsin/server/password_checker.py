"""The one way that a password is checked: within the limits on attempts, and on threads of its own."""

import asyncio
import math
from concurrent.futures import ThreadPoolExecutor

from fastapi import Request

from tocsin.core.context import Context
from tocsin.model.access import User
from tocsin.model.errors import TooManyAttemptsError
from tocsin.operations.access import authentication
from tocsin.rules.access.login_limits import LoginLimits

MAX_WAITING = 32
_THREADS = 2  # A check takes 64 MiB.


class PasswordChecker:
    """Use it on the event loop only. A flood of logins takes no thread that another request needs."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._limits = LoginLimits()
        self._threads = ThreadPoolExecutor(_THREADS, "tocsin-password")
        self._waiting = 0

    async def check(self, name: str, password: str, address: str) -> User | None:
        if self._waiting >= MAX_WAITING:
            raise TooManyAttemptsError(1)
        if wait := self._limits.admit(name, address, self._context.clock()):
            raise TooManyAttemptsError(math.ceil(wait.total_seconds()))
        self._waiting += 1
        try:
            user = await asyncio.wrap_future(
                self._threads.submit(authentication.by_password, self._context, name, password)
            )
        finally:
            self._waiting -= 1
        if user:
            self._limits.forgive(name, address)
        return user


async def user_with_password(request: Request, name: str, password: str) -> User | None:
    checker: PasswordChecker = request.app.state.password_checker
    return await checker.check(name, password, address_of(request))


def address_of(request: Request) -> str:
    # Behind a proxy the address is text from a header, of any length.
    return request.client.host[:64] if request.client else ""
