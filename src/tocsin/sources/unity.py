"""Asking a Unity Catalog server, with its answers and its failures remembered for a few seconds."""

import re
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar
from urllib.parse import quote

import httpx
from pydantic import BaseModel, ValidationError

from tocsin.model.catalog import UnitySettings, privilege_spelling
from tocsin.model.observations import WatchError
from tocsin.sources.object_stores import filled_in

API_PATH = "/api/2.1/unity-catalog"
CACHE_SECONDS = 10.0
MAX_ANSWER_BYTES = 16 * 1024 * 1024
MAX_PAGES = 100


class _Answer(BaseModel):
    next_page_token: str | None = None


class Securable(_Answer):
    name: str
    owner: str | None = None


class Volume(Securable):
    storage_location: str


class _TableDependency(BaseModel):
    table_full_name: str


class _Dependency(BaseModel):
    table: _TableDependency | None = None


class _Dependencies(BaseModel):
    dependencies: list[_Dependency] | None = None


class Table(Securable):
    table_type: str | None = None
    data_source_format: str | None = None
    storage_location: str | None = None
    view_dependencies: _Dependencies | None = None

    @property
    def sources(self) -> list[str]:
        listed = self.view_dependencies.dependencies if self.view_dependencies else None
        return [dependency.table.table_full_name for dependency in listed or () if dependency.table]


class ExternalLocation(Securable):
    url: str


class _ExternalLocations(_Answer):
    external_locations: list[ExternalLocation] | None = None


class _Assignment(BaseModel):
    principal: str
    privileges: list[str] | None = None


class _Permissions(_Answer):
    privilege_assignments: list[_Assignment] | None = None


A = TypeVar("A", bound=_Answer)
_MODEL_OF_KIND: dict[str, type[Securable]] = {"table": Table, "volume": Volume}


@dataclass
class _Memory:
    lock: threading.Lock = field(default_factory=threading.Lock)
    expires: float = float("-inf")
    pages: list[Any] = field(default_factory=list)
    failure: str | None = None


class Unity:
    def __init__(self, settings: UnitySettings, clock: Callable[[], float], timeout: float) -> None:
        self._settings, self._clock, self._timeout = settings, clock, timeout
        self._memories: dict[str, _Memory] = {}
        self._outage = _Memory()

    def table(self, name: str) -> Table | None:
        return next(iter(self._pages(_path("tables", name), Table)), None)

    def volume(self, name: str) -> Volume | None:
        return next(iter(self._pages(_path("volumes", name), Volume)), None)

    def external_locations(self) -> list[ExternalLocation]:
        pages = self._pages("external-locations", _ExternalLocations)
        return [location for page in pages for location in page.external_locations or ()]

    def owner_of(self, kind: str, name: str) -> str | None:
        pages = self._pages(_path(f"{kind}s", name), _MODEL_OF_KIND.get(kind, Securable))
        return pages[0].owner if pages else None

    def granted(self, principal: str, kind: str, name: str) -> set[str]:
        return {
            privilege_spelling(privilege)
            for page in self._pages(_path(f"permissions/{kind}", name), _Permissions)
            for assignment in page.privilege_assignments or ()
            if assignment.principal == principal
            for privilege in assignment.privileges or ()
        }

    def iceberg_properties(self, catalog: str) -> dict[str, str]:
        """For the server's own Iceberg REST catalog."""
        token = {"token": self._settings.token} if self._settings.token else {}
        return {"type": "rest", "uri": f"{self._base_url()}/iceberg", "warehouse": catalog, **token}

    def _pages(self, path: str, model: type[A]) -> list[A]:
        """No pages if there is no such thing. Threads that want the same path share one request."""
        memory = self._memories.setdefault(path, _Memory())
        with memory.lock:
            if self._clock() >= memory.expires:
                try:
                    memory.pages, memory.failure = self._fetch_pages(path, model), None
                except WatchError as error:
                    memory.failure = str(error)
                memory.expires = self._clock() + CACHE_SECONDS
            if memory.failure:
                raise WatchError(memory.failure)
            return memory.pages

    def _fetch_pages(self, path: str, model: type[A]) -> list[A]:
        pages: list[A] = []
        query: dict[str, str] = {}
        for _ in range(MAX_PAGES):
            status, body = self._get(path, query)
            # Any web server answers 404 to a wrong address; Unity's own has an error code.
            if status == 404 and b'"error_code"' in body:
                return []
            if status != 200:
                raise WatchError(_refusal(status, path))
            try:
                pages.append(model.model_validate_json(body))
            except ValidationError:
                raise WatchError(
                    f"Unity Catalog's answer for {path} does not fit its API; check catalog.unity.url"
                ) from None
            if not (token := pages[-1].next_page_token):
                return pages
            query = {"page_token": token}
        raise WatchError(f"Unity Catalog's answer for {path} has more than {MAX_PAGES} pages")

    def _get(self, path: str, query: dict[str, str]) -> tuple[int, bytes]:
        # One wait for a server that is down is enough, however many names are wanted.
        if self._clock() < self._outage.expires:
            raise WatchError(self._outage.failure)
        try:
            return self._request(path, query)
        except httpx.TimeoutException:
            failure = f"Unity Catalog did not answer in {self._timeout:g} s; check the server"
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError):
            failure = "Unity Catalog cannot be reached; check the server and catalog.unity.url"
        self._outage = _Memory(expires=self._clock() + CACHE_SECONDS, failure=failure)
        raise WatchError(failure)

    def _request(self, path: str, query: dict[str, str]) -> tuple[int, bytes]:
        url, body = f"{self._base_url()}/{path}", bytearray()
        deadline = time.monotonic() + self._timeout
        with self._client.stream("GET", url, params=query, headers=self._headers()) as response:
            for chunk in response.iter_bytes():
                body += chunk
                if len(body) > MAX_ANSWER_BYTES:
                    raise WatchError(
                        f"Unity Catalog's answer for {path} is too large; check catalog.unity.url"
                    )
                if time.monotonic() > deadline:
                    raise httpx.ReadTimeout("the answer trickles")
            return response.status_code, bytes(body)

    @cached_property
    def _client(self) -> httpx.Client:
        return httpx.Client(timeout=self._timeout)

    def _base_url(self) -> str:
        return (
            filled_in(self._settings.url, "catalog.unity.url").rstrip("/").removesuffix(API_PATH) + API_PATH
        )

    def _headers(self) -> dict[str, str]:
        token = filled_in(self._settings.token or "", "catalog.unity.token").strip()
        if not re.fullmatch(r"[!-~]*", token):
            raise WatchError("catalog.unity.token holds a space or a character that no token has")
        return {"Authorization": f"Bearer {token}"} if token else {}


def _path(collection: str, name: str) -> str:
    return f"{collection}/{quote(name, safe='')}"


def _refusal(status: int, path: str) -> str:
    if status == 401:
        return "Unity Catalog refused the token; check catalog.unity.token"
    if status == 403:
        return f"Unity Catalog does not let the token read {path}; grant its user access"
    advice = "check the server" if status >= 500 or status == 429 else "check catalog.unity.url"
    return f"Unity Catalog answered {status} for {path}; {advice}"
