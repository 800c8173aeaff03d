"""Python loads this by itself from PYTHONPATH. It kills a server at each commit point that is new to it.

A point is the function that opened a transaction, what the transaction wrote, and a side of its commit.
"""

import os
import re
import signal
import sqlite3
import sys
from functools import partial
from pathlib import Path

_WRITE = re.compile(r'\s*(INSERT|UPDATE|DELETE)(?: INTO| FROM)? "?(\w+)|\s*(CREATE)')


class _Doomed(sqlite3.Connection):
    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self._written = set()
        self.set_trace_callback(self._on_statement)

    def commit(self):
        written = ", ".join(sorted(self._written))
        if not (written and self.in_transaction):
            return super().commit()
        _die_if_new(f"before {_caller()}: {written}")
        super().commit()
        _die_if_new(f"after {_caller()}: {written}")
        return None

    def _on_statement(self, sql):
        if sql.startswith("BEGIN"):
            self._written.clear()
        elif write := _WRITE.match(sql):
            self._written.add(" ".join(filter(None, write.groups())).lower())


_LAYERS = ("tocsin.core.", "tocsin.engine.", "tocsin.operations.")


def _caller():
    frame = sys._getframe()
    while frame and not frame.f_globals["__name__"].startswith(_LAYERS):
        frame = frame.f_back
    return frame.f_code.co_qualname if frame else "the store"


def _die_if_new(point):
    if _points.exists() and point not in _points.read_text().splitlines():
        with _points.open("a") as file:
            print(point, file=file)
        os.kill(os.getpid(), signal.SIGKILL)


if _points := os.environ.pop("FAULT_COMMIT_POINTS", None):  # Not for the server's children.
    _points = Path(_points)
    sqlite3.connect = sqlite3.dbapi2.connect = partial(sqlite3.connect, factory=_Doomed)
