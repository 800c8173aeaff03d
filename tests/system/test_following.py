"""A command follows a run through a restart of the server."""

from types import SimpleNamespace

import pytest

from tocsin.cli import follow
from tocsin.model.errors import TocsinError

FIRST_ENDED = {"type": "attempt", "block": "first", "number": 1}


def log(block, text):
    return {"type": "log", "block": block, "attempt": 1, "text": text}


def run(status):
    return {"type": "run", "run": {"status": status}}


@pytest.fixture
def followed(monkeypatch):
    monkeypatch.setattr(follow, "_RECONNECT_SECONDS", 0)

    def through(*streams):
        left = list(streams)

        def stream(path):
            if not left:
                raise TocsinError("cannot reach the server")
            return left.pop(0)

        return list(follow.news_of(SimpleNamespace(stream=stream), 1))

    return through


def test_no_line_is_lost_or_repeated(followed):
    before = [log("first", "a\n"), FIRST_ENDED, log("second", "b\n"), log("second", "c"), run("running")]
    after = [log("first", "a\n"), FIRST_ENDED, log("second", "b"), log("second", "\ncd\n"), run("completed")]
    assert followed(before, [], after) == [*before, log("second", "d\n"), run("completed")]


def test_a_log_past_its_limit_goes_on_with_its_newest_lines(followed):
    tail = log("first", "\n[tocsin] 9 bytes left out here: max_log_bytes is 4\nz\n")
    news = followed([log("first", "a\n" * 99)], [log("first", "a\n"), tail, log("first", "end\n")])
    assert news[1:] == [tail, log("first", "end\n")]


def test_it_ends_with_a_server_that_stays_away(followed):
    assert followed([run("running")]) == [run("running")]
    with pytest.raises(TocsinError, match="cannot reach"):
        followed()
