import pytest

from tests.support.answers import executing, finish_with, items, shown
from tests.support.project import command, webhook
from tocsin.model.requests import RetryRequest
from tocsin.operations import runs


@pytest.fixture
def running(project, rig_at):
    def start(*blocks):
        project.pipeline("etl", *blocks)
        project.triggers("etl", webhook(settings={"allow_blocks_to_fail": True}))
        rig = rig_at("09:00")
        rig.call()
        return rig

    return start


FAN = (
    command("list", "x", dynamic=True),
    command("fetch", "x", ["list"]),
    command("clean", "x", ["fetch"], reduce_output=True),
    command("sum", "x", ["clean"]),
)


def sources(rig, name):
    return [source["block"] for source in rig.job(1, name)["inputs"]]


def test_items_move_on_by_themselves_and_neither_a_crash_nor_a_retry_repeats_a_finished_one(running):
    rig = running(*FAN)
    assert shown(rig, 1, "fetch").items is None
    finish_with(rig, 1, "list", items=items("eu", "us", "jp"))
    rig.finish(1, "fetch:us")
    rig.restart()
    assert executing(rig) == ["clean:us", "fetch:eu", "fetch:jp"]
    rig.finish(1, "fetch:eu", error="boom")
    rig.finish_all()

    assert rig.run(1).reason == "block 'fetch:eu' failed: boom"
    assert list(rig.blocks(1).values()) == ["completed", "failed", "upstream_failed", "upstream_failed"]
    assert [item.status for item in shown(rig, 1, "fetch").items] == ["failed", "completed", "completed"]
    rig.do(runs.retry, 1, RetryRequest())
    for name in ("fetch:eu", "clean:eu"):
        assert executing(rig) == [name]
        rig.finish(1, name)
    assert sources(rig, "sum") == ["clean:eu", "clean:us", "clean:jp"]


@pytest.mark.usefixtures("on_each_database")
def test_retrying_from_the_dynamic_block_takes_its_new_items(running):
    rig = running(*FAN)
    finish_with(rig, 1, "list", items=items("eu", "us"))
    rig.finish_all()
    rig.do(runs.retry, 1, RetryRequest(from_block="list"))
    finish_with(rig, 1, "list", items=items("us", "jp"))

    assert {item.name: len(item.attempts) for item in shown(rig, 1, "fetch").items} == {
        "fetch:us": 2,
        "fetch:jp": 1,
        "fetch:eu": 1,  # Its history stays.
    }


def test_unrelated_dynamic_blocks_multiply_and_branches_of_one_join_by_item(running):
    rig = running(
        command("days", "x", dynamic=True),
        command("shops", "x", dynamic=True),
        command("rates", "x", ["days"]),
        command("sales", "x", ["days", "shops", "rates"]),
    )
    finish_with(rig, 1, "shops", items=items("a", "b"))
    finish_with(rig, 1, "days", items=items(0, 1))
    rig.finish(1, "rates:1")

    assert executing(rig) == ["rates:0", "sales:1:a", "sales:1:b"]
    assert sources(rig, "sales:1:b") == ["days", "shops", "rates:1"]
    assert rig.job(1, "sales:1:b")["built_ins"]["dynamic_block_index"] == 3


def test_an_item_can_have_items_and_a_retry_keeps_those_of_its_siblings(running):
    rig = running(
        command("folders", "x", dynamic=True),
        command("files", "x", ["folders"], dynamic=True),
        command("read", "x", ["files"], reduce_output=True),
        command("sum", "x", ["read"]),
    )
    finish_with(rig, 1, "folders", items=items("a", "b", "empty"))
    finish_with(rig, 1, "files:b", items=items(0, 1))
    finish_with(rig, 1, "files:empty", items=[])
    rig.finish(1, "files:a", error="boom")
    rig.finish_all()
    rig.do(runs.retry, 1, RetryRequest())
    finish_with(rig, 1, "files:a", items=items(0))

    assert executing(rig) == ["read:a:0"]
    rig.finish(1, "read:a:0")
    assert sources(rig, "sum") == ["read:a:0", "read:b:0", "read:b:1"]


def test_with_no_items_what_follows_still_waits_for_everything_before_it(running):
    rig = running(FAN[0], command("setup", "x"), command("fetch", "x", ["list", "setup"]), *FAN[2:])
    finish_with(rig, 1, "list", items=[])
    assert executing(rig) == ["setup"]
    rig.finish(1, "setup")

    assert (executing(rig), sources(rig, "sum")) == (["sum"], [])
    assert (shown(rig, 1, "fetch").status, shown(rig, 1, "fetch").items) == ("completed", [])


def test_a_condition_on_items_filters_what_is_gathered(running):
    rig = running(FAN[0], command("wanted", "x", ["list"]), FAN[1] | {"conditions": "wanted"}, *FAN[2:])
    finish_with(rig, 1, "list", items=items("eu", "us"))
    finish_with(rig, 1, "wanted:eu", outcome=False)
    finish_with(rig, 1, "wanted:us", outcome=True)
    rig.finish(1, "fetch:us")
    rig.finish(1, "clean:us")
    assert sources(rig, "sum") == ["clean:us"]


def test_items_that_multiply_past_the_limit_start_nothing(running):
    rig = running(
        command("a", "x", dynamic=True),
        command("b", "x", dynamic=True),
        command("pair", "x", ["a", "b"]),
        command("after", "x", ["pair"]),
    )
    finish_with(rig, 1, "a", items=items(*range(101)))
    finish_with(rig, 1, "b", items=items(*range(100)))

    assert rig.run(1).reason == "block 'pair' failed: the items of a and b multiply to more than 10,000"
    assert list(rig.blocks(1).values()) == ["completed", "completed", "failed", "upstream_failed"]
