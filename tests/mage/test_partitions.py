"""Which run's output `get_variable` reads."""

from datetime import UTC, datetime

import pytest

from tests.support.live import last_error
from tests.support.project import schedule
from tests.support.waiting import until
from tocsin.model.backfill import BackfillRequest
from tocsin.model.requests import RunOptions
from tocsin.operations import backfills
from tocsin.operations.runs import run_once
from tocsin.store.runs import runs

IMPORTS = """
from mage_ai.data_preparation.variable_manager import get_variable
from mage_ai.orchestration.triggers.api import trigger_pipeline
"""
MAKE = (
    "assert not kwargs.get('fails')\nprint(kwargs['execution_partition'])\nreturn kwargs['pipeline_run_id']"
)
READ = """
for partition in kwargs['partitions']:
    try:
        print(get_variable('source', 'make', 'output_0', partition=partition))
    except Exception as error:
        print(error)
"""


def day(number):
    return datetime(2024, 1, number, tzinfo=UTC)


@pytest.fixture
def read(project, block, live):
    project.pipeline("source", block("make", MAKE))
    project.pipeline("etl", block("read", IMPORTS + READ))

    def read(*partitions, **request):
        return live.printed(variables={"partitions": partitions}, **request).splitlines()

    return read


def test_the_partition_of_every_kind_of_run_finds_it(project, block, live, read):
    def sources():
        with live.context.db.read() as connection:
            return runs.matching(connection, runs.RunFilter(pipeline="source"), None, 100)

    project.triggers(
        "source", schedule("once", "@once"), schedule("yearly", "0 0 1 1 *", timezone="Asia/Tokyo")
    )
    project.settings(start_held=False)
    project.pipeline("parent", block("call", IMPORTS + "trigger_pipeline('source', check_status=True)"))
    live.run("parent")
    live.run("source")
    live.run("source", execution_date=day(1))
    until(lambda: any(run.trigger_name == "once" for run in sources()))
    yearly = 3 - next(run.trigger_id for run in sources() if run.trigger_name == "once")
    run_once(live.context, yearly, RunOptions())
    days = {"start_datetime": "2024-01-01", "end_datetime": "2024-01-02"}
    for request in (
        {"pipeline": "source", "interval_type": "day", "timezone": "UTC"},
        {"trigger_id": yearly},
    ):
        backfills.start(live.context, BackfillRequest(**days, **request))
    until(lambda: len(sources()) == 8)

    partitions = {live.log(live.ended(run.id)).strip(): str(run.id) for run in sources()}
    assert len(partitions) == 8
    assert f"{yearly}/20231231T150000" in partitions
    assert read(*partitions) == list(partitions.values())


def test_a_partition_is_read_or_the_call_fails(live, read):
    live.run("source", execution_date=day(1))
    again = live.run("source", execution_date=day(1))
    live.run("source", execution_date=day(2), variables={"fails": True})
    for region in "ab":
        live.run("source", execution_date=day(3), variables={"region": region})
    assert read(*(f"0/2024010{number}T000000_000000" for number in range(1, 5)), "7/20240101T000000", "") == [
        str(again.id),
        "block 'make' of 'source' has not completed in the partition 0/20240102T000000_000000",
        "runs 4 and 5 of 'source' have the partition 0/20240103T000000_000000, and different variables",
        "no run of 'source' has the partition 0/20240104T000000_000000",
        "no run of 'source' has the partition 7/20240101T000000",
        "'' is not a partition: one looks like 7/20270131T060000, as in kwargs['execution_partition']",
    ]


def test_a_runs_own_partition_is_never_another_runs(project, block, live):
    own = "print(get_variable('etl', 'make', 'output_0', partition=kwargs['execution_partition']))"
    project.pipeline("etl", block("make", MAKE), block("read", IMPORTS + own, ["make"]))
    for run_id in "12":
        assert live.printed(block="read", execution_date=day(1), variables={"n": run_id}) == run_id
    project.pipeline("etl", block("read", IMPORTS + own), block("make", MAKE, ["read"]))
    assert "has not completed in the partition" in last_error(live.run(execution_date=day(1)), "read")


def test_a_parent_reads_each_of_its_children(project, block, live, read):
    body = """
children = [trigger_pipeline('source', variables={'n': n}, check_status=True, verbose=False) for n in (1, 2)]
print([get_variable('source', 'make', 'output_0', partition=each.execution_partition) for each in children])
print(children[0].execution_partition)
"""
    project.pipeline("parent", block("call", IMPORTS + body))
    assert live.printed("parent").splitlines() == ["[2, 3]", live.log(live.get(2)).strip()]


def test_without_a_partition_the_run_of_the_same_date_comes_before_the_newest(live, read):
    for number in (1, 2):
        live.run("source", execution_date=day(number))
    assert read(None, execution_date=day(1)) == ["1"]
    assert read(None, execution_date=day(3)) == ["2"]


def test_a_child_reads_its_parent_and_not_the_run_before(project, block, live, read):
    before = live.run("source")
    call = "trigger_pipeline('etl', variables={'partitions': [None]}, check_status=True)"
    project.pipeline("source", block("make", MAKE), block("call", IMPORTS + call, ["make"]))
    parent = live.run("source")
    assert live.log(live.get(parent.id + 1)).strip() == str(parent.id) != str(before.id)


def test_no_argument_that_chooses_the_data_is_ignored(project, block, live):
    other = project.write("../other/metadata.yaml", "project_type: standalone\n").parent
    body = f"""
from datetime import datetime
from mage_ai.data_preparation import variable_manager as m
from mage_ai.orchestration.run_status_checker import check_status
print(get_variable('etl', 'rows', 'output_0', sample=True, sample_count=2, raise_exception=True))
print(m.get_global_variables('etl', repo_path='/home/src/shop'))
print(m.get_global_variables('etl', repo_path=kwargs['repo_path']))
for call in (
    lambda: get_variable('etl', 'rows', 'output_0', read_chunks=[1]),
    lambda: get_variable('etl', 'rows', 'output_0', partiton='1/20240101T000000'),
    lambda: check_status('etl', datetime.now(), repo_path='{other}'),
    lambda: trigger_pipeline('etl', repo_path='{other}'),
    lambda: m.get_global_variables('etl', repo_path='{other}'),
    lambda: m.set_global_variable('etl', 'a', 1, repo_path='{other}'),
    lambda: m.delete_global_variable('etl', 'a', repo_path='{other}'),
):
    try:
        print(call())
    except Exception as error:
        print(error)
"""
    project.pipeline("etl", block("rows", "return [[1, 2, 3]]"), block("read", IMPORTS + body, ["rows"]))
    assert live.printed().splitlines() == [
        "[1, 2]",
        "{}",
        "{}",
        "get_variable cannot choose by read_chunks: it reads a whole output",
        "get_variable cannot choose by partiton: it reads a whole output",
        *[f"repo_path names another project, {other}; a block reaches only its own"] * 5,
    ]
