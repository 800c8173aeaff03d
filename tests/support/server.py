"""A real `tocsin start`, on a free loopback port."""

import json
import os
import signal
from contextlib import suppress

import httpx

from tests.support.launching import launch
from tests.support.project import clean_environment
from tests.support.waiting import until

ENDED = ("completed", "failed", "cancelled")


class Server:
    def __init__(self, project, log_file, *arguments, **environment):
        self.project = project
        self.log_file = log_file
        log_file.touch()
        words = ["start", project.root, "--port", "0", *arguments]
        self.process = launch(words, os.getcwd(), clean_environment(**environment), log_file, log_file)
        self._state = project.root / environment.get("TOCSIN_STATE_DIR", ".tocsin")
        try:
            self.url = until(self._announced, "the server's start")
        except BaseException:
            self.process.kill()
            raise
        self.token = (
            environment.get("TOCSIN_ADMIN_TOKEN") or (self._state / "admin-token").read_text().strip()
        )
        options = {"trust_env": False, "verify": False, "timeout": 60}
        self.anonymous = httpx.Client(base_url=self.url, **options)
        self.http = httpx.Client(
            base_url=f"{self.url}/api/v1", headers={"Authorization": f"Bearer {self.token}"}, **options
        )
        assert self.anonymous.get("/healthz").status_code == 200

    def _announced(self):
        assert self.process.poll() is None, self.log
        for file in self._state.glob("server*.json"):
            with suppress(FileNotFoundError):
                if (address := json.loads(file.read_text()))["pid"] == self.process.pid:
                    return address["url"]
        return None

    @property
    def log(self):
        return self.log_file.read_text()

    def get(self, path, **query):
        return _body(self.http.get(path, params=query))

    def items(self, path, **query):
        return self.get(path, **{"limit": 1000} | query)["items"]

    def post(self, path, **body):
        return _body(self.http.post(path, json=body))

    def patch(self, trigger, **changes):
        return _body(self.http.patch(f"/triggers/{trigger['id']}", json=changes))

    def trigger(self, name, **wanted):
        """The trigger, once it is listed with these values."""

        def listed():
            return [each for each in self.items("/triggers", name=name) if each | wanted == each]

        return until(listed, f"trigger {name} with {wanted}")[0]

    def start_run(self, pipeline, **variables):
        return self.post("/runs", pipeline=pipeline, variables=variables)["id"]

    def ended(self, run_id):
        return until(
            lambda: (run := self.get(f"/runs/{run_id}"))["status"] in ENDED and run, f"run {run_id}'s end"
        )

    def run(self, pipeline, **variables):
        return self.ended(self.start_run(pipeline, **variables))

    def logs(self, run, block=None):
        query = {"block": block} if block else {}
        return "".join(item["text"] for item in self.items(f"/runs/{run['id']}/logs", **query))

    def stop(self, signal_number=signal.SIGTERM):
        self.process.send_signal(signal_number)
        return self.process.wait()

    def kill(self):
        self.stop(signal.SIGKILL)

    def close(self):
        self.kill()
        self.http.close()
        self.anonymous.close()


def block_statuses(run):
    return {block["name"]: block["status"] for block in run["blocks"]}


def _body(response):
    assert response.is_success, f"{response.status_code}: {response.text}"
    return response.json()
