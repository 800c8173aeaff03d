"""Many rows in one statement come back as single statements would have stored them."""

from dataclasses import replace

import pytest

from tests.support.project import schedule
from tests.support.rig import at
from tocsin.model.trigger import Decision, Outcome
from tocsin.store.runs import runs
from tocsin.store.triggers import decisions, triggers

TEXTS = ["", "null", "007", "1e3", "true", '{"a": 1}', "it's :name; --", "back\\slash\n", "é 🔔", "%s"]


@pytest.fixture
def rig(on_each_database, project, rig_at):
    project.pipeline("etl")
    project.triggers("etl", schedule("one", "@hourly"), schedule("other", "@hourly"))
    return rig_at("09:30")


@pytest.mark.parametrize("texts", [TEXTS, ["007"] * 2, ["a\0b", "c"], ["a\0b"]])
def test_text_stays_text_whether_the_rows_differ_or_not(rig, texts):
    rig.start_run("etl")
    [model] = rig.runs()
    new = [replace(model, key=str(n), reason=text, variables={"text": text}) for n, text in enumerate(texts)]

    with rig.context.db.write() as connection:
        ids = runs.insert_all(connection, new)
        stored = [runs.get(connection, each) for each in ids]

    assert [replace(each, id=model.id) for each in stored] == [
        replace(each, reason=each.reason.replace("\0", "\N{REPLACEMENT CHARACTER}")) for each in new
    ]


def test_a_slot_that_has_its_run_is_left_out_and_the_others_are_stored(rig):
    rig.advance("10:00")
    earlier = rig.runs()[0]

    with rig.context.db.write() as connection:
        ids = runs.insert_all(connection, [earlier, replace(earlier, key="later")])

    assert ids == [None, rig.runs()[-1].id]
    assert len(rig.runs()) == 3


def test_a_trigger_that_was_written_since_it_was_read_keeps_its_cursor(rig):
    one, other = rig.triggers()

    with rig.context.db.write() as connection:
        triggers.save(connection, one)
        advanced = triggers.advance(connection, [replace(each, cursor=at("10:00")) for each in (one, other)])

    assert advanced == {other.id}
    assert [(each.cursor, each.version) for each in rig.triggers()] == [
        (one.cursor, one.version + 1),
        (at("10:00"), other.version + 1),
    ]


def test_each_decision_gets_the_id_of_its_own_row(rig):
    one, other = rig.triggers()
    skip, wait = Decision(Outcome.SKIPPED, "busy"), Decision(Outcome.WAITING, "full")
    made = [(other.id, skip), (one.id, wait), (other.id, skip), (one.id, skip)]

    with rig.context.db.write() as connection:
        ids = decisions.record(connection, made, rig.now)

    assert [(each.id, each.count) for each in rig.decisions("other")] == [(ids[0], 2)]
    assert [each.id for each in rig.decisions("one")] == [ids[1], ids[3]]
    assert ids[2] == ids[0]
