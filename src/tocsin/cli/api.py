"""Calling a server: the project's own, found by itself, or one named by --url."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import httpx

from tocsin.cli.output import Data, label_of
from tocsin.model.errors import Fault, InvalidError, NotFoundError, TocsinError, suggestion
from tocsin.project import layout, releases
from tocsin.project.server_file import running_server
from tocsin.project.settings import read_settings, require_settings
from tocsin.project.state_folder import state_folder

_PAGE = 500
_TIMEOUT = httpx.Timeout(60, connect=5)


def project_root(project: Path | None) -> Path:
    here = releases.absolute(project or Path())
    if here.is_dir() and not layout.is_project(here) and running_server(state_folder(here, None)):
        return here  # Its server runs a job file.
    return layout.find_project(project, "Go to one, or give --project, or --url and --token.")


class Api:
    def __init__(self, project: Path | None, url: str | None, token: str | None) -> None:
        self._project = project
        self._url = url
        self.token = _checked(token)
        self._may_work_offline = False

    @cached_property
    def root(self) -> Path:
        return project_root(self._project)

    def overrides(self, target: str | None = None) -> Data:
        return layout.overrides_for(self._project, target=target)

    @property
    def has_server(self) -> bool:
        return self._client is not None

    @property
    def address(self) -> str:
        """The server's, without any password in it."""
        with self._reaching() as client:
            return str(client.base_url.copy_with(userinfo=b"")).rstrip("/")

    def even_without_a_server(self) -> "Api":
        """If none is running, answer from the project's database."""
        self._may_work_offline = True
        return self

    def get(self, path: str, **query: Any) -> Data:
        return self.call("GET", path, params=_given(query))

    def post(self, path: str, body: Data | None = None) -> Data:
        return self.call("POST", path, content=json.dumps(_given(body or {})))

    def items(self, path: str, at_most: int | None = None, **query: Any) -> list[Data]:
        found: list[Data] = []
        for page in self.pages(path, limit=min(at_most or _PAGE, _PAGE), **query):
            found += page
            if at_most and len(found) >= at_most:
                break
        return found[:at_most]

    def pages(self, path: str, **query: Any) -> Iterator[list[Data]]:
        cursor = None
        while True:
            page = self.get(path, cursor=cursor, **query)
            yield page["items"]
            if not (cursor := page["next_cursor"]):
                return

    def call(self, method: str, path: str, **options: Any) -> Data:
        with self._response(method, path, options) as response:
            response.read()
            return _answer(response)

    def download(self, path: str, file: str, **query: Any) -> None:
        patient = httpx.Timeout(_TIMEOUT.connect, read=None)  # The server may have to fetch it first.
        with self._response("GET", path, {"params": _given(query), "timeout": patient}) as response:
            if not response.is_success:
                response.read()
                _answer(response)
            try:
                with open(file, "wb") as stream:
                    stream.writelines(response.iter_bytes())
            except OSError as error:
                raise TocsinError(f"cannot write {file}: {error.strerror}") from None

    def stream(self, path: str, **query: Any) -> Iterator[Data]:
        timeout = httpx.Timeout(_TIMEOUT.connect, read=None)
        with (
            self._reaching() as client,
            client.stream("GET", f"/api/v1{path}", params=_given(query), timeout=timeout) as response,
        ):
            if response.is_error:
                response.read()
                _answer(response)
            unfinished = b""
            for chunk in (
                response.iter_bytes()
            ):  # Not iter_lines: it also splits at separators that JSON text may hold.
                *lines, unfinished = (unfinished + chunk).split(b"\n")
                yield from map(json.loads, lines)

    def trigger(self, reference: str) -> Data:
        """By id, by `pipeline/name`, or by a name that is unique."""
        if reference.isascii() and reference.isdecimal():
            try:
                return self.get(f"/triggers/{reference}")
            except NotFoundError:
                if not self.items("/triggers", at_most=1, name=reference):  # A name may be a number too.
                    raise
        pipeline, slash, name = reference.partition("/")
        found = self.items("/triggers", pipeline=pipeline, name=name) if slash else []
        found = found or self.items("/triggers", name=reference)
        if len(found) > 1:
            raise InvalidError(
                [Fault((), f"several triggers have that name: {', '.join(map(label_of, found))}")]
            )
        if not found:
            known = [
                label_of(each) if slash else each["name"] for each in self.items("/triggers", at_most=2000)
            ]
            raise NotFoundError(f"no trigger is named '{reference}'{suggestion(reference, known)}")
        return found[0]

    @cached_property
    def _client(self) -> httpx.Client | None:
        if self._url:
            url, token = self._url, self.token or _checked(os.environ.get("TOCSIN_ADMIN_TOKEN"))
            if not token:
                raise InvalidError.at("--token", "with --url, give your token or the server's admin token")
        else:
            # While tocsin.yaml is broken the server runs on, and must still be within reach.
            settings = read_settings(self.root, {}, despite_slips=True)[0]
            address = running_server(
                state_folder(
                    self.root, settings.state_dir if settings else os.environ.get("TOCSIN_STATE_DIR")
                )
            )
            if address is None:
                require_settings(self.root, {}, despite_slips=True)
                return None
            url, token = address.url, self.token or address.token
        return httpx.Client(
            base_url=url if "://" in url else f"http://{url}",
            headers={"Authorization": f"Bearer {token}", "Content-Type": "application/json"},
            timeout=_TIMEOUT,
            trust_env=bool(self._url),  # No proxy stands between us and this machine.
            verify=url.startswith("https"),  # Loading certificates is slow.
        )

    @contextmanager
    def _response(self, method: str, path: str, options: Data) -> Iterator[httpx.Response]:
        route = f"/api/v1{path}"
        if self._client is None and self._may_work_offline:
            from tocsin.cli.offline import request_without_server

            yield request_without_server(self.root, self.overrides(), method, route, options, self.token)
        else:
            with self._reaching() as client, client.stream(method, route, **options) as response:
                yield response

    @contextmanager
    def _reaching(self) -> Iterator[httpx.Client]:
        try:
            if self._client is None:
                raise TocsinError(
                    f"no server is running for {self.root}; start one with `tocsin start`, or give --url"
                )
            yield self._client
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise TocsinError(f"cannot reach the server: {error or type(error).__name__}") from None


def _checked(token: str | None) -> str | None:
    """An empty one is refused: a script whose variable is unset must not become the admin."""
    if token is not None and not re.fullmatch(r"[!-~]+", token.strip()):
        raise InvalidError.at("--token", "is empty, or holds characters that no token has")
    return token and token.strip()


def _given(values: Data) -> Data:
    return {name: value for name, value in values.items() if value is not None}


def _answer(response: httpx.Response) -> Data:
    try:
        data: Data = response.json() if response.content else {}
        if response.is_success:
            return data
        message = data["error"]["message"]
        if offered := data["error"].get("yaml"):
            message += f". The entry would be:\n\n{offered.rstrip()}"
    except (ValueError, KeyError, TypeError):
        raise TocsinError(
            f"{response.url.host} answered {response.status_code}, and not as Tocsin does"
        ) from None
    if response.status_code == httpx.codes.BAD_REQUEST:
        raise InvalidError([Fault((), message)])
    raise (NotFoundError if response.status_code == httpx.codes.NOT_FOUND else TocsinError)(message)
