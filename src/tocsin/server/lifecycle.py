"""What signals do to a server. SIGTERM and SIGINT drain it, or hurry a drain. SIGHUP restarts it."""

import logging
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from queue import SimpleQueue
from typing import Any

from tocsin.engine.engine import Engine
from tocsin.model.errors import TocsinError
from tocsin.project.server_file import ServerAddress, announce
from tocsin.runner import masking
from tocsin.server import restart
from tocsin.server.restart import Verdict

log = logging.getLogger(__name__)


class Lifecycle:
    """Signals that come before `begin` wait for it."""

    def __init__(self) -> None:
        self.signals: SimpleQueue[int] = SimpleQueue()
        self.ending: Future[None] = Future()  # The engine has drained, and requests may end.
        self.restarts = self.keeps_blocks = False
        self.stops = 0
        self._had_terminal = os.isatty(2)
        self._is_restarting = False
        self._deciding = threading.Lock()
        for number in restart.SIGNALS:
            signal.signal(number, lambda number, _: self.signals.put(number))

    def begin(
        self, engine: Engine, address: ServerAddress, check: Callable[[], Verdict], fingerprint: str
    ) -> None:
        self._engine, self._address, self._check, self._fingerprint = engine, address, check, fingerprint
        announce(engine.context.state_folder, address)
        _in_background(self._obey)

    def _obey(self) -> None:
        while True:
            number = self.signals.get()
            has_hung_up = self._had_terminal and not os.isatty(2)
            with self._deciding:
                if number != signal.SIGHUP or (has_hung_up and not self.stops):
                    self._stop()
                elif not (self.stops or self._is_restarting):
                    self._is_restarting = True
                    _in_background(self._restart)

    def _stop(self) -> None:
        self.stops += 1
        if self.restarts:
            return  # It is too late for this process, so the next one is told.
        if self.stops > 1:
            self._engine.hurry()
        else:
            self._engine.begin_drain()
            _in_background(self._drain)

    def _drain(self) -> None:
        try:
            self._engine.finish_drain(lambda text: log.info("%s. Signal again to stop them now", text))
        finally:
            self.ending.set_result(None)

    def _restart(self) -> None:
        try:
            verdict = self._check()
        except TocsinError as error:
            refusal = masking.known.text(f"the new version would not start, so this one goes on: {error}")
            log.error("Not restarting: %s", refusal)
            with self._deciding:
                self._is_restarting = False
                self._announce(refusals=self._address.refusals + 1, news=refusal)
            return
        keeps_blocks = verdict.fingerprint == self._fingerprint
        how = (
            "running blocks go on"
            if keeps_blocks
            else "it cannot take over running blocks, so they end first"
        )
        with self._deciding:
            if self.stops:
                return
            log.info("Restarting as Tocsin %s; %s", verdict.version, how)
            self._engine.begin_drain(is_restart=True, keeps_blocks=keeps_blocks)
        self._engine.finish_drain(self._tell)
        with self._deciding:
            if self.stops:
                return
            self.restarts, self.keeps_blocks = True, keeps_blocks
        try:
            self._engine.stop_side_loops()
        finally:
            self.ending.set_result(None)

    def _tell(self, news: str) -> None:
        if not self.stops:
            log.info("%s", news)
            self._announce(news=news)

    def _announce(self, **changes: Any) -> None:
        self._address = replace(self._address, **changes)
        with suppress(OSError):  # A full disk must not hold up a restart.
            announce(self._engine.context.state_folder, self._address)


def _in_background(work: Callable[[], None]) -> None:
    threading.Thread(target=work, name="tocsin-lifecycle", daemon=True).start()
