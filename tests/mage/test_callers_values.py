"""A caller's value never becomes SQL."""

import duckdb
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.bundle import job, parameters, task, write_jobs
from tests.support.live import last_error
from tests.support.project import webhook
from tocsin.model.requests import RunOptions
from tocsin.operations import runs
from tocsin.runner.errors import BlockError
from tocsin.runner.mage import sql_template
from tocsin.runner.mage.templating import Templates
from tocsin.store.triggers import triggers

CODE = "0 OR true"


def filled(text, v):
    callers = {"v": v, "event": {"deep": [v], "ids": [1, 2], "note": "some words"}}
    own = {"own": "a = 'b'", "clauses": {CODE: "a > 1"}, "parts": []}
    inputs = {"handed_on": f"n = {v}", "built": "a < 2"}
    return sql_template.fill_in(Templates(), "q.sql", text, callers | own, inputs, callers)


@pytest.mark.parametrize(
    "template",
    [
        "{{ v }}",
        "{{ v | upper }}",
        "{{ 'n = ' ~ v }}",
        "{{ own + v }}",
        "{{ 'n = %s' | format(v) }}",
        "{{ absent | default(v) }}",
        "{{ 'x' | int(v) }}",
        "{{ variables('v') }}",
        "{{ variables('v' ~ '') }}",
        "{{ event.deep[0] }}",
        "{{ event.get('deep') | join }}",
        "{{ event }}",
        "{{ (v | literal)[1:-1] }}",
        "'{{ v | literal }}'",
        "'{{ [v] | string }}'",
        '"{{ v | identifier }}"',
        "{% set a = v %}{% set b = a.lower() %}{{ b }}",
        "{% set a %}n = {{ v }}{% endset %}{{ a }}",
        "{% with a = v %}{{ a }}{% endwith %}",
        "{% set n = namespace(a='') %}{% set n.a = v %}{{ n.a }}",
        "{% set _ = parts.append(v) %}{{ parts | join }}",
        "{% for a in event.deep %}{{ a }}{% endfor %}",
        "{% for a in event.deep recursive %}{{ a }}{% endfor %}",
        "{% macro m(a) %}{{ a }}{% endmacro %}{{ m(v) }}",
        "{% macro m() %}{{ v }}{% endmacro %}{{ m() }}",
        "{% macro m() %}{{ caller() }}{% endmacro %}{% call m() %}{{ v }}{% endcall %}",
        "{% filter lower %}{{ v }}{% endfilter %}",
        "{{ block_output('handed_on') }}",
        "{{ block_output(parse=lambda data, given: given['v'].replace('0', '1')) }}",
        "DO $$ SELECT {{ v }} $$",
        "/* /* */ it's */ {{ v }}",
    ],
)
def test_no_way_into_a_template_makes_it_sql(template):
    with pytest.raises(BlockError, match=r"\| literal"):
        filled(template, CODE)


@pytest.mark.parametrize("value", ["", "1or.5", "1, secret", "a;b", "1--", "a\n", "2027-01-31", ["a"]])
def test_what_is_not_plain(value):
    with pytest.raises(BlockError, match="'v' holds a caller's value"):
        filled("SELECT {{ v }}", value)


@pytest.mark.parametrize(
    ("template", "value", "sql"),
    [
        ("{{ v }}", "-1.5", "-1.5"),
        ("{{ v }}", True, "True"),
        ("{{ v }}", "sales.orders", "sales.orders"),
        ("5-{{ v }}", -1, "5- -1"),
        ("orders_{{ v }}", "2027q1", "orders_2027q1"),
        ("{{ 'n = ' ~ v }}", 5, "n = 5"),
        ("{{ event.ids | join(', ') }}{{ event.absent }}", CODE, "1, 2"),
        ("{{ own }} AND '{{ v }}'", CODE, f"a = 'b' AND '{CODE}'"),
        ("{% set a = variables('own') ~ ' AND 1' %}{{ a }} '{{ v }}'", CODE, f"a = 'b' AND 1 '{CODE}'"),
        ("{{ own if v else 'a b' }} {{ clauses[v] }} {{ clauses.get(v) }}", CODE, "a = 'b' a > 1 a > 1"),
        ("{{ 'n = ' ~ (v | literal) }} {{ v | int }}", CODE, f"n = '{CODE}' 0"),
        ("{{ v.split(' ') | map('literal') | join(',') }}", "a b", "'a','b'"),
        ("('{{ v | join(\"','\") }}')", ["a b", "c"], "('a b','c')"),
        ("1{{ event.absent or '' }}", CODE, "1"),
        ("{{ block_output('built') }}", CODE, "a < 2"),
    ],
)
def test_what_cannot_be_sql_passes(template, value, sql):
    assert filled(template, value) == sql


DUCKDB = duckdb.connect()


@given(st.text("'\"\\;-/*$\n\0{}a1 ,", min_size=1))
def test_in_quotes_and_comments_it_changes_nothing_else(value):
    query = "SELECT /* /* a */ '{{ v }}' */ 1, -- {{ v }}\n 2, '{{ v }}'"
    text = value.replace("\0", "")
    assert DUCKDB.execute(filled(query, text)).fetchall() == [(1, 2, text)]
    assert DUCKDB.execute(filled("SELECT 1 -- {{ v }}\n + 1", value)).fetchall() == [(2,)]


def test_whose_value_it_is_in_real_runs(project, block, live):
    project.write("io_config.yaml", {"default": {"DUCKDB_DATABASE": ":memory:"}})
    project.write("transformers/query.sql", "SELECT {{ n }}{{ more }} AS n")
    options = {"data_provider": "duckdb", "use_raw_sql": True}
    query = {"uuid": "query", "type": "transformer", "language": "sql", "configuration": options}
    project.pipeline("etl", query, variables={"n": "1 + 1"})
    project.triggers("etl", webhook(variables={"n": "2 + 2"}))
    project.pipeline("declares", {"uuid": "call", "run_pipeline": "etl", "variables": {"n": "3 + 3"}})
    code = "import tocsin\ntocsin.run_pipeline('etl', {'n': kwargs['n']})"
    project.pipeline("hands_on", block("call", code), variables={"n": "4 + 4"})

    def call(event, **variables):
        with live.context.db.read() as connection:
            [hook] = triggers.of_pipeline(connection, "etl")
        started = runs.start_by_api(
            live.context, hook.id, hook.token, RunOptions(variables=variables), event, None
        )
        return live.ended(started.id)

    own = [
        live.run(),
        call({}),
        call({"n": CODE}),
        call({}, n="5"),
        live.run("declares"),
        live.run("hands_on"),
    ]
    assert [run.status for run in own] == ["completed"] * 6
    for run in (call({}, n=CODE), call({"more": " OR true"})):
        assert "holds a caller's value" in last_error(run, "query")
    assert "holds a caller's value" in last_error(live.run("hands_on", variables={"n": CODE}), "call")


def test_in_a_task_command_it_does_not_become_part_of_a_script(project, live):
    project.settings(task_commands={"etl.t": ["sh", "-c", "echo {{job.parameters.n}}"]})
    write_jobs(project, etl=job(task("t", sql_task={}), parameters=parameters(n="a; echo b")))
    assert live.printed() == "a\nb"
    assert live.printed(variables={"n": "2027-01-31"}) == "2027-01-31"
    assert "holds a caller's value" in last_error(live.run(variables={"n": "a; touch made"}), "t")
    assert not (project.root / "made").exists()
