"""A connection that gives up on a database that hangs.

TCP cannot tell: the machine of a stopped or stuck server still acknowledges all that is sent. Nor can a
time limit on statements, since a migration may take minutes. So a long silence is checked with a new
connection, which a server that is only busy answers.
"""

import time
from collections.abc import Generator, Mapping
from typing import Any, Self

import psycopg

_ASK_AFTER_SECONDS = 3  # Longer than a wait for a lock.


class WatchfulConnection(psycopg.Connection[Any]):
    _options: Mapping[str, Any]

    @classmethod
    def open(cls, options: Mapping[str, Any]) -> Self:
        connection = cls.connect(**options)
        info = connection.info  # The URL may name several hosts.
        connection._options = {**options, "host": info.host, "hostaddr": info.hostaddr, "port": info.port}
        return connection

    def wait(self, gen: Generator[Any, Any, Any], *arguments: Any, **keywords: Any) -> Any:
        return super().wait(self._watched(gen), *arguments, **keywords)

    def _watched(self, exchange: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
        """The driver resumes an exchange several times a second, with nothing ready if nothing has come."""
        ready, heard_at = None, time.monotonic()
        while True:
            try:
                wanted = exchange.send(ready)
            except StopIteration as done:
                return done.value
            if ready := (yield wanted):
                heard_at = time.monotonic()
            elif time.monotonic() - heard_at > _ASK_AFTER_SECONDS:
                self._require_signs_of_life()
                heard_at = time.monotonic()

    def _require_signs_of_life(self) -> None:
        try:
            psycopg.connect(**self._options).close()
        except psycopg.errors.ConnectionTimeout:
            self.pgconn.finish()
            raise psycopg.OperationalError("it has stopped answering") from None
        except psycopg.OperationalError:
            pass  # A refusal, such as for too many connections, is an answer.
