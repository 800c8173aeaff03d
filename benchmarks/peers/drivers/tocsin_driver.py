"""`tocsin start` on the very project that the Mage driver writes.

It installs the checkout in $TOCSIN_SOURCE, by default this one.
"""

import os
import subprocess
from urllib.parse import urlsplit

from common import HERE
from drivers.mage_driver import Peer as Mage


class Peer(Mage):
    name, start_budget, poll_cycle = "tocsin", 5, 0
    requirements = (os.path.abspath(os.environ.get("TOCSIN_SOURCE", HERE.parents[1])),)

    @classmethod
    def install(cls):
        """Always measure the checkout as it is now: run the install phase first."""
        if cls.is_installed():
            subprocess.run(
                [
                    "uv",
                    "pip",
                    "install",
                    "-q",
                    "--compile-bytecode",
                    "--reinstall-package",
                    "tocsin",
                    "-p",
                    cls.venv() / "bin" / "python",
                    *cls.requirements,
                ],
                check=True,
            )
        return super().install()

    @classmethod
    def prepare(cls, phase):
        super().prepare(phase)
        if phase.startswith("frames"):  # Its blocks then run in Mage's environment.
            Mage.prepare(phase)

    def configure(self):
        self.env["TOCSIN_ADMIN_TOKEN"] = token = "bench-admin-token-0123456789abcdef"
        self.headers = {"Authorization": f"Bearer {token}"}
        self.env["TOCSIN_START_HELD"] = "false"
        if self.database:
            self.env["TOCSIN_DB"] = self.database
        if self.frame_rows:  # The very pandas that Mage uses.
            self.env["TOCSIN_PYTHON"] = str(Mage.venv())
        if not (self.work / "proj").exists():
            self.write_pipeline()

    def start(self):
        self.spawn("tocsin", "start", "proj", "--port", str(self.port))

    def ready(self):
        [api] = [t for t in self.http("/api/v1/triggers?limit=100")["items"] if t["name"] == "api"]
        self.path = urlsplit(api["url"]).path
        return True

    def trigger(self, key):
        self.http(self.path, {"pipeline_run": {"variables": {"key": key}}})

    def states(self):
        runs = self.http("/api/v1/runs?limit=100")["items"]
        return [[run["variables"].get("key") or run["execution_date"], run["status"]] for run in runs]
