import pytest

from tests.support.answers import finish_with, items, shown
from tests.support.project import command, schedule, webhook
from tests.support.rig import at
from tocsin.executors.protocol import Exited
from tocsin.model.errors import ConflictError, InvalidError
from tocsin.model.requests import RetryRequest, RunOptions, TriggerFilter
from tocsin.operations import runs
from tocsin.operations.triggers import edit, enable
from tocsin.store.triggers import decisions


def step(name, *after, **keys):
    return command(name, "true", after, **keys)


def retried_blocks(rig, **request):
    rig.do(runs.retry, 1, RetryRequest(**request))
    ran = ""
    while rig.executing:
        ran += rig.executing[0][1]
        rig.finish(*rig.executing[0])
    assert rig.run(1).status == "completed"
    return ran


@pytest.fixture
def failed_at_c(project, rig_at):
    project.pipeline("etl", step("a"), step("b", "a"), step("c", "b"), step("d", "c"))
    rig = rig_at()
    rig.start_run("etl")
    rig.finish(1, "a")
    rig.finish(1, "b")
    rig.finish(1, "c", error="boom")
    return rig


def test_run_once_uses_a_disabled_triggers_settings_and_leaves_it_disabled(project, rig_at):
    project.pipeline("etl", variables={"a": 1, "b": 1, "c": 1})
    keys = {"status": "inactive", "variables": {"b": 2, "c": 2}, "settings": {"timeout": 5}}
    project.triggers("etl", schedule("job", "@hourly", **keys))
    rig = rig_at()

    rig.do(runs.run_once, rig.trigger("job").id, RunOptions(variables={"c": 3}))
    rig.advance("11:00")

    [run] = rig.runs()
    assert (run.origin, run.variables, run.timed_out) == ("manual", {"a": 1, "b": 2, "c": 3}, True)
    assert not rig.trigger("job").active


def test_run_once_does_not_use_up_a_once_trigger(project, rig_at):
    project.pipeline("etl")
    project.triggers("etl", schedule("job", "@once", start_time="2027-06-01 10:00"))
    rig = rig_at()
    rig.finish(rig.do(runs.run_once, rig.trigger("job").id, RunOptions()).id)
    rig.advance("10:00")
    assert rig.dates(origin="schedule") == [at("10:00")]


@pytest.mark.parametrize(
    ("wanted", "disabled"),
    [
        ({}, ["books", "hook", "shop"]),
        ({"search": "MONEY"}, ["books", "shop"]),
        ({"search": "money", "pipeline": "two"}, ["shop"]),
        ({"tag": "money"}, ["books"]),
        ({"type": "api"}, ["hook"]),
        ({"frequency": "@hourly"}, ["shop"]),
        ({"search": "%"}, []),
    ],
)
def test_disable_all_takes_just_the_active_triggers_that_match(project, rig_at, wanted, disabled):
    project.pipeline("one")
    project.pipeline("two")
    off = schedule("off", "@daily", status="inactive", tags=["money"])
    project.triggers("one", schedule("books", "@daily", tags=["money"]), webhook(), off)
    project.triggers("two", schedule("shop", "@hourly", description="Counts money"))
    rig = rig_at()

    changed = rig.do(enable.disable_matching, TriggerFilter(**wanted))
    rig.restart()

    assert [trigger.name for trigger in changed] == disabled
    assert {trigger.name for trigger in rig.triggers(status="inactive")} == {"off", *disabled}


def test_a_deleted_trigger_leaves_its_history_and_frees_its_name(project, rig_at):
    project.pipeline("etl")
    project.triggers("etl", schedule("job", "@hourly"))
    rig = rig_at("09:59")
    rig.advance("10:00")
    old = rig.trigger("job").id

    rig.do(edit.delete, old)
    rig.finish(1)
    rig.restart()
    rig.advance("12:00")

    assert rig.triggers() == []
    assert [(run.trigger_name, run.status) for run in rig.runs(trigger_id=old)] == [("job", "completed")]
    with rig.context.db.read() as connection:
        assert [each.run_id for each in decisions.page(connection, old, None, 10)] == [1]
    assert rig.do(edit.create, "etl", webhook("job")).id != old


def test_a_run_is_cancelled_only_once_its_processes_are_dead(project, rig_at):
    project.settings(concurrency=1)
    project.pipeline("etl")
    rig = rig_at()
    running, queued = rig.start_run("etl"), rig.start_run("etl")
    dying = []
    rig.executor.stop = dying.append

    assert rig.do(runs.cancel, queued).status == "cancelled"
    rig.do(runs.cancel, running)
    assert (rig.run(running).status, rig.run(running).reason) == ("running", "stopping: cancelled on request")
    rig.executor.report(Exited(*dying, "killed"))
    rig.settle()

    assert (rig.run(running).status, rig.run(queued).started_at, rig.alerts()) == ("cancelled", None, [])


def test_a_run_that_waits_for_a_retry_is_cancelled_at_once(project, rig_at):
    project.pipeline("etl", retry_config={"retries": 1})
    rig = rig_at()
    rig.finish(rig.start_run("etl"), error="boom")
    rig.do(runs.cancel, 1)
    assert (rig.run(1).status, rig.blocks(1)) == ("cancelled", {"only": "cancelled"})


@pytest.mark.parametrize(
    ("wanted", "ran"), [({}, "cd"), ({"blocks": "all"}, "abcd"), ({"from_block": "b"}, "bcd")]
)
def test_the_three_kinds_of_retry(failed_at_c, wanted, ran):
    assert retried_blocks(failed_at_c, **wanted) == ran
    assert [each.status for each in failed_at_c.run(1).blocks[2].attempts] == ["failed", "completed"]


def test_a_retry_takes_the_mended_pipeline(project, failed_at_c):
    project.pipeline("etl", step("a"), step("x", "a"), step("b", "x"), step("c", "b"))
    failed_at_c.sync()
    assert retried_blocks(failed_at_c) == "xbc"


def test_the_attempts_of_a_removed_block_stay_with_the_run(project, failed_at_c):
    project.pipeline("etl", step("a"), step("b", "a"), step("d", "b"))
    failed_at_c.sync()
    assert retried_blocks(failed_at_c) == "d"
    run = failed_at_c.run(1)
    removed = run.blocks[-1]

    assert (run.status, removed.name, removed.label, removed.status) == (
        "completed",
        "c",
        "removed",
        "excluded",
    )
    assert [each.status for each in removed.attempts] == ["failed"]


def test_the_attempts_of_an_item_that_is_not_returned_again_stay_with_the_run(project, rig_at):
    project.pipeline("etl", step("list", dynamic=True), step("each", "list"))
    rig = rig_at()
    finish_with(rig, rig.start_run("etl"), "list", items=items("old"))
    rig.finish(1, "each:old", error="boom")
    rig.do(runs.retry, 1, RetryRequest(blocks="all"))
    finish_with(rig, 1, "list", items=items("new"))
    rig.finish_all()
    block = shown(rig, 1, "each")

    assert block.status == "completed"
    assert [(each.name, each.attempts[0].error) for each in block.items] == [
        ("each:new", None),
        ("each:old", "boom"),
    ]


def test_a_retry_keeps_what_completed_after_an_excluded_block(project, rig_at):
    project.pipeline(
        "etl", step("a"), step("h", "a", run_if="ALL_FAILED"), step("b", "a", "h"), step("c", "b")
    )
    rig = rig_at()
    rig.start_run("etl")
    rig.finish(1, "a")
    rig.finish(1, "b")
    rig.finish(1, "c", error="boom")
    assert retried_blocks(rig) == "c"


def test_a_retry_drops_a_result_that_a_new_run_if_rules_out(project, failed_at_c):
    project.pipeline("etl", step("a"), step("b", "a", run_if="ALL_FAILED"), step("c", "a", "b"))
    failed_at_c.sync()
    assert retried_blocks(failed_at_c) == "c"
    assert failed_at_c.blocks(1)["b"] == "excluded"


def test_a_retried_run_that_fails_again_alerts_again(failed_at_c):
    failed_at_c.do(runs.retry, 1, RetryRequest())
    failed_at_c.finish(1, "c", error="again")
    assert len(failed_at_c.alerts()) == 2


def test_what_cannot_be_retried_or_cancelled_is_refused(failed_at_c):
    rig = failed_at_c
    with pytest.raises(ConflictError, match="already failed"):
        rig.do(runs.cancel, 1)
    with pytest.raises(InvalidError, match="from_block: no block is named 'z'"):
        rig.do(runs.retry, 1, RetryRequest(from_block="z"))
    rig.do(runs.retry, 1, RetryRequest())
    with pytest.raises(ConflictError, match="still running"):
        rig.do(runs.retry, 1, RetryRequest())
