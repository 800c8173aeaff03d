"""What a person on duty does through the API: retry or dismiss some failed runs, and read what is owed."""

import threading
from concurrent.futures import CancelledError
from contextlib import suppress
from itertools import cycle

import httpx

_PIPELINES = ("files", "rows")  # Each has one trigger.
_LOOK_EVERY = 1
_GIVE_UP_SECONDS = 2
_MOST_TRIES = 100
_TREATMENTS = (None, "retry", None, "dismiss", "retry")
# A request that got no answer may still arrive. Without `blocks`, it would run a completed run again.
_BODIES = {"retry": {"blocks": "failed"}, "dismiss": None}


class Operator:
    def __init__(self, stage, is_abandoned=None):
        self._stage = stage
        self._is_abandoned = is_abandoned or threading.Event()

    def tend(self, is_over):
        """Each failed run is dealt with once, or left as it is."""
        seen, treatments = set(), {pipeline: cycle(_TREATMENTS) for pipeline in _PIPELINES}
        while not is_over.wait(_LOOK_EVERY):
            for run in reversed(self._items("/runs?status=failed")):
                if (pipeline := run["pipeline"].partition("-")[0]) in _PIPELINES and run["id"] not in seen:
                    seen.add(run["id"])
                    if action := next(treatments[pipeline]):
                        (self._stage.folder / "mended" / str(run["id"])).touch()
                        answer = self._ask("POST", f"/runs/{run['id']}/{action}", _BODIES[action])
                        self._stage.note(action, run=run["id"], status=answer.status_code)

    def sees_the_baseline(self):
        """Rows from before the first look at the table are promised to no run."""
        return "a change in" in (self._trigger("rows")["waiting_for"] or "")

    def sees_the_name(self, ending):
        return any(
            ending in (each["name"][-len(ending) :], each["pipeline"][-len(ending) :])
            for each in self._items("/triggers?")
        )

    def note_what_is_owed(self):
        for pipeline in _PIPELINES:
            for each in self._items(f"/triggers/{self._trigger(pipeline)['id']}/inputs?state=owed"):
                self._stage.note("owed", kind=each["kind"], run=each["run_id"], details=each["details"])

    def _trigger(self, pipeline):
        return next(each for each in self._items("/triggers?") if each["pipeline"].startswith(pipeline))

    def _items(self, query):
        return self._ask("GET", f"{query}&limit=1000").raise_for_status().json()["items"]

    def _ask(self, method, path, body=None):
        """The first answer other than 503, from any node."""
        tries = 0
        while tries < _MOST_TRIES:
            servers = list(self._stage.servers.values())
            tries += bool(servers)
            for server in servers:
                with suppress(httpx.TransportError):
                    answer = self._stage.http.request(
                        method,
                        f"{server.url}/api/v1{path}",
                        json=body,
                        headers={"Authorization": f"Bearer {server.token}"},
                        timeout=tries * _GIVE_UP_SECONDS,
                    )
                    if answer.status_code != 503:
                        return answer
            if self._is_abandoned.wait(_LOOK_EVERY):
                raise CancelledError
        raise AssertionError(f"no node answers {method} {path}")
