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

from tocsin.engine.dispatcher.drain import Drain
from tocsin.engine.engine import Engine
from tocsin.project.server_file import ServerAddress, announce
from tocsin.runner import masking
from tocsin.server import restart
from tocsin.server.restart import Verdict

log = logging.getLogger(__name__)


class Lifecycle:
    """Signals that come before `begin` wait for it."""

    def __init__(self) -> None:
        self._signals: SimpleQueue[int] = SimpleQueue()
        self.ending: Future[None] = Future()  # The engine has drained, and requests may end.
        self.restarts = self.keeps_blocks = False
        self.stops = 0
        self.is_to_stop = False  # Even before `begin`.
        self.verdict: Verdict | None = None
        self._was_in_foreground = _is_in_foreground()
        self._is_restarting = False
        self._deciding = threading.Lock()
        for number in restart.SIGNALS:
            signal.signal(number, lambda number, _: self.on_signal(number))

    def on_signal(self, number: int) -> None:
        if number == signal.SIGHUP and self._was_in_foreground and not os.isatty(2):
            self._was_in_foreground = False  # Its terminal was closed, which a shell may pass on again.
            number = signal.SIGTERM
        self.is_to_stop |= number != signal.SIGHUP
        self._signals.put(number)

    def begin(
        self, engine: Engine, address: ServerAddress, check: Callable[[], Verdict], fingerprint: str
    ) -> None:
        self._engine, self._address, self._check, self._fingerprint = engine, address, check, fingerprint
        if address.restarts:
            self._announce()
        else:
            announce(engine.context.state_folder, address)
        _in_background(self._obey)

    def _obey(self) -> None:
        while True:
            number = self._signals.get()
            with self._deciding:
                if number != signal.SIGHUP:
                    self._stop()
                elif self.stops:
                    self._refuse("the server is stopping")
                elif not self._is_restarting:
                    self._is_restarting = True
                    _in_background(self._restart)

    def _stop(self) -> None:
        self.stops += 1
        if self.restarts:
            return  # It is too late for this process, so the next one is told.
        if self.stops > 1:
            self._engine.hurry(self._last_drain)
            return
        if self._is_restarting:
            self._refuse("the server is stopping")
        self._last_drain: Drain = self._engine.begin_drain()
        _in_background(self._drain)

    def _drain(self) -> None:
        try:
            self._engine.finish_drain(
                self._last_drain, lambda text: log.info("%s. Signal again to stop them now", text)
            )
        finally:
            self.ending.set_result(None)

    def _restart(self) -> None:
        try:
            self.verdict = self._check_and_drain()
        except Exception as error:
            with self._deciding:
                if not self.stops:
                    self._engine.call_off_drain()
                self._is_restarting = False
                self._refuse(f"the new version would not start, so this one goes on: {error}")
            return
        with self._deciding:
            if self.stops:
                return
            self.restarts = True
        try:
            self._engine.stop_side_loops()
        finally:
            self.ending.set_result(None)

    def _check_and_drain(self) -> Verdict:
        """After a wait it checks again, since another deploy may have come meanwhile."""
        while True:
            verdict = self._check()
            self.keeps_blocks = verdict.fingerprint == self._fingerprint
            how = "go on" if self.keeps_blocks else "must end first, as it cannot take them over"
            with self._deciding:
                if self.stops:
                    return verdict
                log.info("Restarting as Tocsin %s; running blocks %s", verdict.version, how)
                drain = self._engine.begin_drain(is_restart=True, keeps_blocks=self.keeps_blocks)
            if not self._engine.finish_drain(drain, self._tell) or self.stops:
                return verdict

    def _refuse(self, why: str) -> None:
        log.error("Not restarting: %s", why)
        self._announce(refusals=self._address.refusals + 1, news=masking.known.text(why))

    def _tell(self, news: str) -> None:
        if not self.stops:
            log.info("%s", news)
            self._announce(news=news)

    def _announce(self, **changes: Any) -> None:
        self._address = replace(self._address, **changes)
        with suppress(OSError):  # A full disk must not hold up a restart.
            announce(self._engine.context.state_folder, self._address)


def _is_in_foreground() -> bool:
    with suppress(OSError):
        return os.tcgetpgrp(2) == os.getpgrp()
    return False


def _in_background(work: Callable[[], None]) -> None:
    threading.Thread(target=work, name="tocsin-lifecycle", daemon=True).start()
