"""`env`, and the checks of all three keys."""

from datetime import UTC, datetime

import pytest

from tests.support.project import command, function
from tocsin.model.environment import Environment, environment_of
from tocsin.model.pipeline import Pipeline
from tocsin.model.validation import check
from tocsin.operations.validate.validation import validate


def test_variables_are_set_before_python_starts(live, monkeypatch):
    monkeypatch.setenv("PLACE", "a-place-of-the-server")
    live.project.write("lib/helper.py", "WORD = 'found'")
    live.project.write(
        "early.py",
        """
        import os, sys, time
        def tell(*_):
            import helper
            print(time.tzname[0], helper.WORD, sys.flags.optimize, os.environ["N"], len(os.environ["WHERE"]))
        """,
    )
    live.project.pipeline(
        "early",
        function("first", "early:tell"),
        function("second", "early:tell", ["first"], env={"N": 2}),
        env={"TZ": "JST-9", "PYTHONPATH": "lib", "PYTHONOPTIMIZE": 1, "N": True, "WHERE": "in ${PLACE}"},
        run_pipeline_in_one_process=True,
    )
    live.project.pipeline("plain", command("only", "echo ${N:-none}"))

    assert live.printed("early").splitlines() == ["JST found 1 true 24", "JST found 1 2 24"]
    assert live.printed("plain") == "none"
    stored = (live.root / ".tocsin").glob("tocsin.db*")
    assert not any(b"a-place-of-the-server" in each.read_bytes() for each in stored)


def test_a_doubled_dollar_is_not_filled_in(live, monkeypatch):
    monkeypatch.setenv("PLACE", "here")
    given = {"FORMAT": "$${UNSET} $${a:-b} ${PLACE} $$1"}
    live.project.pipeline("literal", command("only", 'echo "$FORMAT"'), env=given)

    assert live.printed("literal") == "${UNSET} ${a:-b} here $$1"


def test_secrets_are_masked_and_go_only_where_they_may(live, error_of, monkeypatch):
    monkeypatch.setenv("HARMLESS", "value-that-becomes-a-secret")
    monkeypatch.setenv("TOCSIN_WEBHOOK_SHOP", "key-of-a-webhook")
    given = {"DSN": "${WAREHOUSE_DSN}", "API_TOKEN": "${HARMLESS}", "OPS_HOOK_TOKEN": "its-own-t0ken"}
    live.project.pipeline(
        "given",
        command("only", 'echo $DSN $API_TOKEN; test "$OPS_HOOK_TOKEN" = its-own-t0ken', env=given),
        secrets=["WAREHOUSE_DSN"],
    )
    names = ["WAREHOUSE_DSN", "OPS_HOOK_TOKEN", "TOCSIN_WEBHOOK_SHOP", "UNSET"]

    assert live.printed("given") == "postgres://me:***@db/x ***"
    assert [error_of(env={"X": f"${{{name}}}"}, secrets=[]) for name in names] == [
        "env.X: WAREHOUSE_DSN is not given to this pipeline; add it to its `secrets`",
        "env.X: OPS_HOOK_TOKEN is not given to this pipeline; add it to its `secrets`",
        "env.X: TOCSIN_WEBHOOK_SHOP is Tocsin's own, and no block is given it",
        "env.X: the environment variable UNSET is not set where Tocsin runs",
    ]


def test_a_block_adds_to_its_pipeline():
    block = command("a", "true", requirements=["Py_Dantic<2", "rich"], env={"A": "block"})
    pipeline = Pipeline(
        blocks=[block], python="venv", requirements=["py-dantic[x]>=2", "r.txt"], env={"A": "all", "B": "all"}
    )

    assert environment_of(pipeline.blocks[0], pipeline) == Environment(
        "venv", ("Py_Dantic<2", "r.txt", "rich"), (("A", "block"), ("B", "all"))
    )


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"python": 3.10}, "takes a program, such as python3.12"),
        ({"requirements": "--index-url x"}, "takes no options"),
        ({"requirements": "a\nb"}, "must be one line"),
        ({"requirements": "pandas numpy"}, "must be a requirement"),
        ({"requirements": "a @ https://me:word@host/a.whl"}, "holds a password"),
        ({"env": ["A=b"]}, "must map names to values"),
        ({"env": {"A-B": "c"}}, "is not a variable's name"),
        ({"env": {"TOCSIN_DB": "c"}}, "are Tocsin's own"),
        ({"env": {"A": 1.10}}, "put it in quotes"),
        ({"env": {"A": "${B:-c}"}}, "not of the form ${NAME}"),
        ({"env": {"A": "\0"}}, "a character that no variable can"),
        ({"env": {"A": "x" * 100_000}}, "more than 100,000 bytes"),
    ],
)
def test_bad_values_are_named(keys, message):
    assert message in str(check(Pipeline, keys)[1][0])


def test_validate_refuses_what_an_executor_would_ignore(project):
    project.settings(max_memory="1GiB")
    project.pipeline(
        "etl",
        command("remote", "true", executor="ray", requirements="rich", python="/opt/only-there"),
        command("here", "true", python="nowhere", requirements="no.txt", resources={"memory": "2GiB"}),
        env={"A": "${UNSET}"},
    )
    problems = validate(project.root, datetime.now(UTC)).problems

    assert {(each.field, each.severity) for each in problems} == {
        ("blocks[0].requirements", "error"),
        ("blocks[1].python", "warning"),
        ("blocks[1].requirements", "warning"),
        ("blocks[1].resources", "warning"),
        ("env.A", "warning"),
    }


def test_and_so_does_a_run(error_of):
    assert error_of(executor="ray", requirements="rich").endswith("'ray' does not support `requirements`")
