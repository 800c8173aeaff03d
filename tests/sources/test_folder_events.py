import os
import shutil
import threading

import pytest

from tests.support.waiting import until
from tocsin.sources.files import linux

pytestmark = pytest.mark.skipif(not linux.IS_LINUX, reason="File events are used on Linux only")


def test_a_subscription_follows_a_folder_that_comes_goes_and_comes_again(tmp_path, events):
    log = tmp_path / "table/_delta_log"
    woken = threading.Event()
    subscription = events.subscribe(str(log), woken.set)

    def wakes(change):
        subscription.rearm()
        events.catch_up()
        woken.clear()
        change()
        events.catch_up()
        return woken.is_set()

    for _ in range(2):
        assert not wakes((tmp_path / "unrelated").touch)
        assert wakes(log.parent.mkdir)
        assert wakes(log.mkdir)
        assert wakes((log / "0.json").touch)
        assert wakes(lambda: os.link(log / "0.json", log / "1.json"))
        assert not wakes((log / "0.json").read_text)
        assert wakes(lambda: shutil.rmtree(log.parent))
    subscription.close()
    assert not wakes(log.parent.mkdir)


def test_one_subscribers_failure_or_leaving_does_not_silence_another(tmp_path, events):
    woken = threading.Event()
    events.subscribe(str(tmp_path), lambda: 1 / 0)
    events.subscribe(str(tmp_path), woken.set)
    events.subscribe(str(tmp_path), woken.set).close()
    (tmp_path / "file").touch()
    until(woken.is_set)


def test_closing_ends_the_thread_and_leaves_subscriptions_harmless(tmp_path, events):
    threads = set(threading.enumerate())
    subscription = events.subscribe(str(tmp_path), lambda: None)
    assert subscription.rearm()
    events.close()
    assert not subscription.rearm()
    assert set(threading.enumerate()) <= threads
