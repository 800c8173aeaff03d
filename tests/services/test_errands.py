"""API requests that the dispatcher stores. Each waits in a thread, and the test takes the steps."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import event

from tests.support.project import webhook
from tests.support.rig import Rig
from tests.support.waiting import PATIENCE_SECONDS, until
from tocsin.core import errands, recording
from tocsin.model.errors import UnauthorizedError, UnavailableError
from tocsin.model.requests import RunOptions
from tocsin.operations import runs

TOO_MUCH = {"text": "x" * 100_000}


@pytest.fixture
def rig(project, monkeypatch):
    monkeypatch.setattr(errands, "PATIENCE_SECONDS", PATIENCE_SECONDS)
    project.pipeline("etl")
    project.triggers("etl", webhook())
    opened = Rig(project, "10:00")
    opened.context.errands.are_taken = True
    yield opened
    opened.close()


@pytest.fixture
def ask(rig):
    def offer(token=None, key=None, **variables):
        hook, offered = rig.trigger("hook"), rig.context.errands._offered
        before, options = len(offered), RunOptions(variables=variables)
        answer = threads.submit(
            runs.start_by_api, rig.context, hook.id, token or hook.token, options, {}, key
        )
        until(lambda: len(offered) > before)
        return answer

    with ThreadPoolExecutor(8) as threads:
        yield offer


def fill_the_disk(rig, is_full=True):
    with rig.context.db.write() as connection:
        connection.exec_driver_sql(f"PRAGMA max_page_count = {1 if is_full else 2**30}")


def test_one_commit_stores_the_requests_and_starts_their_runs(rig, ask):
    first, wrong, repeat, second = ask(key="a"), ask(token="wrong"), ask(key="a"), ask()
    at_commit = []
    event.listen(rig.context.db._backend._writer, "commit", lambda _: at_commit.append(first.done()))

    rig.dispatcher.step(rig.now)

    assert at_commit == [False]
    assert [each.result().id for each in (first, repeat, second)] == [1, 1, 2]
    assert isinstance(wrong.exception(), UnauthorizedError)
    assert rig.executing == [(1, "only"), (2, "only")]


def test_a_request_that_fails_midway_leaves_nothing_and_spoils_nothing(rig, ask, monkeypatch):
    def fail_once(*_):
        monkeypatch.setattr(recording, "record", record)
        raise ZeroDivisionError

    record = recording.record
    monkeypatch.setattr(recording, "record", fail_once)
    unlucky, lucky = ask(turn=1), ask(turn=2)

    rig.settle()

    assert isinstance(unlucky.exception(), ZeroDivisionError)
    assert [(run.id, run.variables) for run in rig.runs()] == [(lucky.result().id, {"turn": 2})]


def test_a_full_disk_refuses_all_that_shared_the_commit_and_the_next_request_runs(rig, ask):
    fill_the_disk(rig)
    answers = [ask(), ask(**TOO_MUCH)]
    with pytest.raises(UnavailableError, match="full"):
        rig.dispatcher.step(rig.now)

    assert [type(each.exception()) for each in answers] == [UnavailableError] * 2
    assert rig.runs() == []
    fill_the_disk(rig, is_full=False)
    later = ask()
    rig.settle()
    assert rig.executing == [(later.result().id, "only")]


def test_a_request_that_finds_the_disk_full_costs_no_block_its_life(rig, ask):
    running = rig.start_run("etl")
    fill_the_disk(rig)
    answer = ask(**TOO_MUCH)
    with pytest.raises(UnavailableError):
        rig.dispatcher.step(rig.now)

    assert isinstance(answer.exception(), UnavailableError)
    assert rig.executing == [(running, "only")]


def test_a_request_is_stored_once_though_the_dispatcher_stalls(rig, ask, monkeypatch):
    monkeypatch.setattr(errands, "PATIENCE_SECONDS", 0)

    run = ask().result()
    rig.settle()

    assert [each.id for each in rig.runs()] == [run.id]
    assert rig.executing == [(run.id, "only")]
