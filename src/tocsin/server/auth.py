"""Who may use the API."""

import hmac
import secrets
from datetime import datetime, timedelta
from typing import Annotated

from fastapi import Depends, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from tocsin.model.errors import UnauthorizedError
from tocsin.project.server_file import write_secret
from tocsin.services.node import Node

COOKIE = "tocsin_login"
LOGIN_LINK_LIFE = timedelta(minutes=15)

Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]


class Keys:
    def __init__(self, node: Node) -> None:
        self.token_file = node.state_folder / "admin-token"
        self.admin_token = node.settings.admin_token or self._stored_token()
        # Commands in the project folder use this one, so a token from the environment is never written down.
        self.command_token = secrets.token_urlsafe(32)
        self.cookie = hmac.new(self.admin_token.encode(), b"login cookie", "sha256").hexdigest()
        # The link is printed, and so may end up in a log: it works once, and not for long.
        self.login_code: str | None = secrets.token_urlsafe(16)
        self._login_ends_at = node.clock() + LOGIN_LINK_LIFE

    def accepts(self, token: str) -> bool:
        return _same(token, self.admin_token) | _same(token, self.command_token)

    def redeem(self, code: str, now: datetime) -> None:
        if not (self.login_code and _same(code, self.login_code) and now < self._login_ends_at):
            raise UnauthorizedError(
                "code: this link has been used or has expired; each start prints a new one"
            )
        self.login_code = None

    def _stored_token(self) -> str:
        token = self.token_file.read_text(encoding="utf-8").strip() if self.token_file.exists() else ""
        if not token:
            write_secret(self.token_file, (token := secrets.token_urlsafe(32)) + "\n")
        return token


async def require_admin(request: Request, bearer: Bearer) -> None:
    keys: Keys = request.app.state.keys
    if bearer and keys.accepts(bearer.credentials):
        return
    # The cookie only reads, so another site cannot make a browser change anything.
    if not bearer and request.method == "GET" and _same(request.cookies.get(COOKIE, ""), keys.cookie):
        return
    raise UnauthorizedError(
        "Authorization: " + ("wrong token" if bearer else "send `Authorization: Bearer <admin token>`")
    )


def _same(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), secret.encode())
