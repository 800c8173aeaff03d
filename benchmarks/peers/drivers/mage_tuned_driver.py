"""Mage with its two speed settings on: a 1 s scheduler loop, and one process a run. Not the default."""

from typing import ClassVar

from drivers.mage_driver import Peer as Mage


class Peer(Mage):
    name, poll_cycle = "mage_tuned", 1
    venv, install = Mage.venv, Mage.install
    pipeline_options: ClassVar = {"run_pipeline_in_one_process": True}

    def configure(self):
        super().configure()
        self.env.update(SCHEDULER_TRIGGER_INTERVAL="1")
