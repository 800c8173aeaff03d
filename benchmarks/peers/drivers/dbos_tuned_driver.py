"""DBOS with its schedules on a queue that it polls ten times a second, and not once."""

from drivers.dbos_driver import Peer as Dbos


class Peer(Dbos):
    name = "dbos_tuned"
    venv, install = Dbos.venv, Dbos.install

    def configure(self):
        super().configure()
        self.env.update(QUEUE_POLL_SECONDS="0.1")
