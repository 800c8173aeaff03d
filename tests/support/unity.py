"""A stand-in for a Unity Catalog server, with the routes and fields of its OpenAPI document (api/all.yaml).

That document describes no errors, so those have the shape that the reference server gives them.
"""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit
from uuid import uuid4

import pytest

__all__ = ["unity"]

BASE = "/api/2.1/unity-catalog/"
TOKEN = "stand-in-secret-token"
PAGE_LENGTH = 2


def _error(status, code, message):
    return status, {"error_code": code, "message": message, "details": [{"reason": code}]}


class UnityStandIn:
    def __init__(self):
        self.securables = {kind: {} for kind in ("catalog", "schema", "table", "volume", "external_location")}
        self.grants = {}
        self.iceberg_tables = {}
        self.requests = []
        self.hangs = self.hangs_up = False
        self.canned = None  # A status and bytes to answer every request with.
        self._closing = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), self._handler())
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    @property
    def settings(self):
        """The `catalog.unity` setting."""
        return {"url": self.url, "token": TOKEN}

    def close(self):
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()

    def _add(self, kind, full_name, /, **fields):
        catalog, schema, name = full_name.split(".")
        self.securables["catalog"].setdefault(catalog, {"name": catalog, "owner": "admin"})
        self.securables["schema"].setdefault(
            f"{catalog}.{schema}", {"name": schema, "catalog_name": catalog, "owner": "admin"}
        )
        place = {"name": name, "catalog_name": catalog, "schema_name": schema}
        self.securables[kind][full_name] = {**place, "owner": "admin", f"{kind}_id": str(uuid4()), **fields}

    def add_table(self, name, location, table_type="EXTERNAL", data_source_format="DELTA", reads=()):
        dependencies = {"dependencies": [{"table": {"table_full_name": source}} for source in reads]}
        self._add(
            "table",
            name,
            table_type=table_type,
            data_source_format=data_source_format,
            storage_location=location,
            view_dependencies=dependencies if reads else None,
        )

    def add_view(self, name, *reads, table_type="VIEW"):
        self.add_table(name, None, table_type, None, reads)

    def add_iceberg_table(self, name, writer):
        self.add_table(name, str(writer.folder), "MANAGED", "ICEBERG")
        catalog, schema, table = name.split(".")
        self.iceberg_tables[f"iceberg/v1/catalogs/{catalog}/namespaces/{schema}/tables/{table}"] = writer

    def add_volume(self, name, location):
        self._add("volume", name, full_name=name, volume_type="EXTERNAL", storage_location=location)

    def add_external_location(self, name, url):
        self.securables["external_location"][name] = {"name": name, "url": url, "owner": "admin"}

    def grant(self, principal, kind, name, *privileges):
        """Replaces what the principal holds there."""
        self.grants.setdefault((kind, name), {})[principal] = list(privileges)

    def _answer(self, path, query):
        match path.split("/"):
            case [("catalogs" | "schemas" | "tables" | "volumes") as collection, name]:
                if found := self.securables[collection[:-1]].get(name):
                    return 200, found
            case ["permissions", kind, name] if name in self.securables[kind]:
                held = self.grants.get((kind, name), {}).items()
                assignments = [{"principal": who, "privileges": privileges} for who, privileges in held]
                return 200, {"privilege_assignments": assignments}
            case ["external-locations"]:
                every = list(self.securables["external_location"].values())
                start = int(query.get("page_token", 0))
                end = start + PAGE_LENGTH
                token = str(end) if end < len(every) else None
                return 200, {"external_locations": every[start:end], "next_page_token": token}
            case ["iceberg", "v1", "config"]:
                return 200, {"defaults": {}, "overrides": {"prefix": f"catalogs/{query['warehouse']}"}}
            case _ if path in self.iceberg_tables:
                table = self.iceberg_tables[path].table
                metadata = json.loads(table.metadata.model_dump_json())
                return 200, {"metadata-location": table.metadata_location, "metadata": metadata}
        return _error(404, "NOT_FOUND", f"Not found: {path}")

    def _respond(self, target, authorization):
        url = urlsplit(target)
        if self.canned:
            return self.canned
        if not url.path.startswith(BASE):
            return 404, b"Status: 404\nDescription: Not Found\n"
        if authorization == f"Bearer {TOKEN}":
            status, body = self._answer(unquote(url.path.removeprefix(BASE)), dict(parse_qsl(url.query)))
        else:
            status, body = _error(401, "UNAUTHENTICATED", f"Invalid access token: {authorization}")
        return status, json.dumps(body).encode()

    def _handler(self):
        stand_in = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                stand_in.requests.append(self.path)
                if stand_in.hangs:
                    stand_in._closing.wait()
                if stand_in.hangs or stand_in.hangs_up:
                    return
                status, body = stand_in._respond(self.path, self.headers["Authorization"])
                self.send_response(status)
                self.send_header("Content-Type", "application/json")
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                with suppress(ConnectionError):
                    self.wfile.write(body)

            def log_message(self, *_):
                pass

        return Handler


@pytest.fixture
def unity():
    stand_in = UnityStandIn()
    yield stand_in
    stand_in.close()
