"""Ctrl-C in a command that has set something going on the server."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tocsin.cli.output import Data


@contextmanager
def answered(request: Callable[[], Data], on_interrupt: Callable[[Data], None]) -> Iterator[Data]:
    """The server acts before it answers, so a first Ctrl-C waits for the answer. A second does not."""
    answer, put_off = None, []

    def put_it_off(number: int, _: object) -> None:
        put_off.append(number)
        signal.signal(signal.SIGINT, usual)

    usual = signal.signal(signal.SIGINT, put_it_off)
    try:
        try:
            answer = request()
        finally:
            signal.signal(signal.SIGINT, usual)
        for number in put_off:
            signal.raise_signal(number)
        yield answer
    except KeyboardInterrupt:
        if answer:
            on_interrupt(answer)
        raise
