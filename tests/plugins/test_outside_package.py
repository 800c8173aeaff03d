"""An installed package adds one plugin of each kind. Its `local` must never replace Tocsin's."""

import json
import re
from datetime import UTC, datetime
from importlib import metadata

import pytest

from tests.support.live import Live, last_error
from tests.support.project import command, function, gated
from tests.support.waiting import until
from tocsin.executors import registry, secrets
from tocsin.model.errors import TocsinError
from tocsin.model.observations import FileInfo, WatchError
from tocsin.operations.validate.validation import validate
from tocsin.project import plugins
from tocsin.project.settings import require_settings
from tocsin.runner import masking
from tocsin.sources.files.remote import RemoteFolder

TABLE = "main.raw.orders"
VALUE = "k3pt-1n-the-s4fe"
STEPS = """
    import os, tocsin
    def read(name): print(tocsin.secret(name)); raise ValueError(tocsin.secret(name))
    def forks():
        if os.fork() == 0:
            print(len(tocsin.secret("crm")))
        else:
            os.wait()
"""


def forget_plugins():
    plugins._installed.cache_clear()
    plugins._loaded.cache_clear()


@pytest.fixture
def acme(installed, monkeypatch):
    monkeypatch.syspath_prepend(installed)
    monkeypatch.setenv("SAFE_TOKEN", "open-sesame")
    forget_plugins()
    yield
    forget_plugins()


@pytest.fixture
def safe(project):
    project.write("steps.py", STEPS)
    folder = project.write("safe/crm", VALUE).parent
    return {"name": "safe", "options": {"folder": str(folder), "token": "${SAFE_TOKEN}"}}


@pytest.fixture
def live(project, acme):
    opened = Live(project)
    yield opened
    opened.close()


def problems(project):
    found = validate(project.root, datetime.now(UTC)).problems
    return [f"{each.severity} {each.field}: {each.message}" for each in found]


def test_a_server_uses_one_of_each_and_a_broken_one_stops_nothing_else(project, installed, serve, safe):
    lines = project.write("orders.txt", "header\nfirst\n")
    (crate := project.root / "crates/inbox").mkdir(parents=True)
    tables = {
        TABLE: {"format": "lines", "location": "orders.txt", "options": {"header_lines": 1}},
        "main.raw.broken": {"format": "broken"},
        "main.raw.missing": {"format": "hudi"},
    }
    project.settings(
        executor_options={"yard": {"site": "Leeds"}},
        catalog={"tables": tables},
        storage={"crate://": {"base": str(crate.parent)}},
        secrets_from=safe,
        watch={"poll_seconds": 1},
    )
    say = command("say", 'echo "$TOCSIN_VAR_site, $TOCSIN_SECRET_CRM, ${#TOCSIN_SECRET_CRM}, [$SAFE_TOKEN]"')
    project.pipeline("etl", say, executor="Yard", resources={"cpu": 2}, secrets=["crm"])
    project.pipeline("stuck", executor="broken")
    sources = {
        "table": {"table_update": {"table_names": [TABLE]}},
        "files": {"file_arrival": {"url": "crate://inbox"}},
        "broken table": {"table_update": {"table_names": ["main.raw.broken"]}},
        "missing table": {"table_update": {"table_names": ["main.raw.missing"]}},
        "broken files": {"file_arrival": {"url": "broken://inbox"}},
    }
    project.triggers("etl", *({"name": name, "status": "active"} | keys for name, keys in sources.items()))
    server = serve(PYTHONPATH=str(installed), SAFE_TOKEN="open-sesame")

    def said_of(trigger):
        return json.dumps(server.trigger(trigger))

    stuck = server.start_run("stuck")
    cause = "cannot be imported from acme_without_its_library:{}: ModuleNotFoundError: No module named"
    until(lambda: cause.format("Yard") in (server.get(f"/runs/{stuck}")["reason"] or ""), "the reason")
    until(lambda: cause.format("Lines") in said_of("broken table"), "the table's error")
    until(lambda: cause.format("Crate") in said_of("broken files"), "the location's error")
    until(lambda: "the table format 'hudi' is not one of" in said_of("missing table"), "the absence")

    def fired(trigger):
        return server.items("/runs", trigger_id=server.trigger(trigger)["id"])

    def commit():  # Until the first poll is over, a new line may count as one that was there.
        lines.write_text(lines.read_text() + "more\n")
        return fired("table")

    project.write("draft", "a,b\n").rename(crate / "sales.csv")
    on_table, on_file = (server.ended(until(each)[-1]["id"]) for each in (commit, lambda: fired("files")))

    [change], [file] = on_table["event"]["tables"], on_file["event"]["files"]
    assert (change["name"], change["version"] > change["previous_version"] >= 1) == (TABLE, True)
    assert (file["url"], file["size"]) == ("crate://inbox/sales.csv", 4)
    assert {server.logs(run).strip() for run in (on_table, on_file)} == {"Leeds with 2 CPU, ***, 16, []"}
    assert VALUE not in server.log


def test_an_executor_holds_blocks_back_takes_new_options_and_fails_alone(project, live, monkeypatch):
    monkeypatch.setattr(registry, "RETRY_SECONDS", 0.1)
    project.settings(executor_options={"yard": {"site": "Leeds"}})
    project.pipeline("long", gated("long"), executor="yard")
    project.pipeline("near", gated("near"))
    project.pipeline("etl", command("say", "echo $TOCSIN_VAR_site"), executor="yard")
    long, near = live.start("long"), live.start("near")
    project.wait_for_file("long.started")
    project.wait_for_file("near.started")
    held = live.start()
    until(lambda: live.get(held).reason == "waiting: Leeds is full", "the reason")

    project.settings(executor_options={"yard": {"site": "York"}})
    assert live.log(live.ended(held)) == "York with 1 CPU\n"
    exploded = live.run(variables={"explode": True})
    assert last_error(exploded, "say") == "the executor 'yard' failed: RuntimeError; see the server's log"

    project.write("long.go", "")
    project.write("near.go", "")
    for run in map(live.ended, (long, near)):
        assert [attempt.status for attempt in run.blocks[0].attempts] == ["completed"]
    assert live.printed() == "York with 1 CPU"


def test_a_stored_secret_is_masked_and_given_only_as_listed(project, live, safe, monkeypatch):
    project.settings(secrets_from=safe)
    project.write("safe/CRM", "another-secret")
    project.pipeline("etl", function("read", "steps:read"))
    project.pipeline("listing", function("read", "steps:read"), secrets=["erp"])
    project.pipeline("forking", function("forks", "steps:forks"), secrets=["crm"])
    project.pipeline("other", function("read", "steps:read"), secrets=["crm"])

    def error(pipeline, name):
        return last_error(live.run(pipeline, variables={"name": name}), "read")

    assert "is not given to this pipeline" in error("listing", "crm")
    monkeypatch.setenv("TOCSIN_SECRET_ERP", "known-only-to-the-server")
    (project.root / "safe/erp.asked").unlink()
    assert error("listing", "erp") == "ValueError: ***"
    assert list(project.root.glob("safe/*.asked")) == []
    run = live.run(variables={"name": "crm"})
    assert (last_error(run, "read"), live.log(run).splitlines()[0]) == ("ValueError: ***", "***")
    assert VALUE not in live.log(run)
    assert error("other", "CRM") == "ValueError: ***"
    assert not (project.root / "safe/CRM.asked").exists()
    assert live.printed("forking") == str(len(VALUE))
    assert error("etl", "absent").endswith("set TOCSIN_SECRET_ABSENT where Tocsin starts, or add it to safe")
    assert (
        error("etl", "guarded")
        == "the secret 'guarded' cannot be read from safe: PermissionError: *** was refused"
    )


def test_a_stored_secret_in_an_output_is_masked_after_a_restart(project, live, safe, monkeypatch):
    project.settings(secrets_from=safe)
    steps = """
        import os, tocsin
        def log_in(): return {"session": tocsin.secret("crm"), "rows": "." * 100_000}
        def hand_on(login): return login["session"]
        def pull(session): raise ValueError(f"{len(session)} {session}")
    """
    live.chain(steps, "log_in", "hand_on", "pull")
    run = live.run()
    live.close()
    monkeypatch.setattr(masking, "known", masking.Mask())
    run = live.retry(run)

    assert last_error(run, "pull") == f"ValueError: {len(VALUE)} ***"
    assert VALUE not in live.log(run)


def test_a_stored_secret_does_not_become_a_runs_variable(project, live, safe):
    project.settings(secrets_from=safe)
    project.pipeline("child")
    code = (
        "import tocsin\ndef call(): tocsin.run_pipeline('child', {'login': ['as ' + tocsin.secret('crm')]})"
    )
    live.chain(code, "call")

    assert "the variable 'login' holds the secret 'crm'" in live.run().reason


def test_an_empty_variable_does_not_hide_a_stored_secret(project, live, safe, monkeypatch):
    monkeypatch.setenv("TOCSIN_SECRET_CRM", "")
    project.settings(secrets_from=safe)
    project.pipeline("etl", command("say", "echo ${#TOCSIN_SECRET_CRM}"), secrets=["crm"])

    assert live.printed() == str(len(VALUE))


def test_no_variable_that_opens_the_store_reaches_a_block(project, live, safe, monkeypatch):
    monkeypatch.setenv("SAFE_PLACE", safe["options"]["folder"])
    project.settings(secrets_from=safe | {"options": safe["options"] | {"folder": "${SAFE_PLACE}"}})
    project.pipeline(
        "etl", command("say", 'echo "[$SAFE_PLACE$SAFE_TOKEN] ${#TOCSIN_SECRET_CRM}"'), secrets=["crm"]
    )

    assert live.printed() == f"[] {len(VALUE)}"


def test_the_server_itself_refuses_a_secret_that_is_not_listed(project, live, safe):
    project.settings(secrets_from=safe)
    project.write(
        "asks.py", "from tocsin.runner import calls\ndef ask(): print(calls.ask(secret='crm')['value'])"
    )
    project.pipeline("etl", function("ask", "asks:ask"), secrets=[])

    assert live.printed() == "None"


def test_a_slow_store_holds_up_only_the_block_that_asks(project, live, safe, monkeypatch):
    project.settings(secrets_from=safe)
    project.write("safe/slow", "")
    project.pipeline("etl", function("read", "steps:read"))
    waiting = live.start(variables={"name": "slow"})
    until((project.root / "safe/slow.asked").exists, "the request")

    assert last_error(live.run(variables={"name": "crm"}), "read") == "ValueError: ***"
    monkeypatch.setattr(secrets, "TIMEOUT_SECONDS", 0.1)
    assert last_error(live.run(variables={"name": "slow"}), "read").endswith("there was no answer in 0.1 s")
    assert live.get(waiting).status == "running"
    project.write("safe/slow", "worth-the-wait")
    assert last_error(live.ended(waiting), "read") == "ValueError: ***"


def test_validate_checks_the_options_of_each_kind(project, acme):
    project.settings(
        executor_options={"yard": {"sit": "Leeds"}, "ray": {"address": "head:6379"}},
        catalog={"tables": {TABLE: {"format": "lines", "options": {"header_lines": "many"}}}},
        storage={"crate://a": {"base": "${UNSET}", "colour": "red"}},
        secrets_from={"name": "safe", "options": {"folder": "safe"}},
    )
    project.pipeline("etl", command("a", "true", executor="broken"))
    project.triggers("etl", {"name": "files", "file_arrival": {"url": "crate://b:22/in"}})

    assert sorted(problems(project)) == [
        "error blocks[0].executor: the executor 'broken' cannot be imported from"
        " acme_without_its_library:Yard: ModuleNotFoundError: No module named 'absent_library'",
        f"error catalog.tables.{TABLE}.options.header_lines: must be a whole number",
        "error executor_options.ray.address: unknown key",
        "error executor_options.yard.sit: unknown key; did you mean 'site'?",
        "error executor_options.yard.site: is required",
        "error secrets_from.options.token: is required",
        "error storage.crate://a.colour: unknown key",
        "error triggers[0].file_arrival.url: the file source 'crate' has wrong options: base: is required",
        "warning storage.crate://a.base: the environment variable UNSET is not set",
    ]


@pytest.mark.parametrize(
    ("settings", "meant"),
    [
        ({"executor": "yrad"}, "yard"),
        ({"executor_options": {"yrad": {}}}, "yard"),
        ({"catalog": {"tables": {TABLE: {"format": "dleta", "location": "lake"}}}}, "delta"),
        ({"storage": {"crat://": {}}}, "crate"),
        ({"secrets_from": {"name": "saef"}}, "safe"),
    ],
)
def test_a_misspelt_name_refuses_the_settings(project, acme, settings, meant):
    project.settings(**settings)

    with pytest.raises(TocsinError, match=f"did you mean '{meant}'"):
        require_settings(project.root, {})


def test_names_that_nothing_answers_to_are_errors_where_they_stand(project, acme):
    project.settings(secrets_from={"name": "vault"})
    project.pipeline("etl", command("a", "true", executor="rya"))
    project.triggers("etl", {"name": "files", "file_arrival": {"url": "crat://in"}})

    assert problems(project) == [
        "error blocks[0].executor: the executor 'rya' is not one of broken, local, ray, yard;"
        " did you mean 'ray'?",
        "error file_arrival.url: crat:// is not supported: the file source 'crat' is not one of"
        " abfs, abfss, az, broken, crate, gs, s3, s3a; did you mean 'crate'?",
        "error secrets_from.name: the secret store 'vault' is not one of broken, environment, safe;"
        " install its package where the server runs, and restart",
    ]
    project.settings(storage_url="crate://logs")
    assert "error storage_url: must be a folder, or a URL in S3, Azure or Google Cloud Storage" in problems(
        project
    )


def test_a_tag_that_would_pass_for_a_digest_is_refused(acme, monkeypatch):
    listed = [FileInfo("a.csv", 1, 1, 1, "2027-06-01 09:00")]
    monkeypatch.setattr(plugins.load(plugins.Kind.FILE_SOURCE, "crate"), "files", lambda _: listed)

    with pytest.raises(WatchError, match="a tag with a space"):
        list(RemoteFolder("crate://in", {"base": "."}, []).poll(datetime.now(UTC), full=True))


def test_an_installation_without_tocsins_own_entry_points_says_to_reinstall(acme, tmp_path, monkeypatch):
    monkeypatch.setattr(metadata, "distribution", lambda _: metadata.PathDistribution(tmp_path))

    with pytest.raises(plugins.PluginError, match="own entry points are missing; reinstall"):
        plugins.load(plugins.Kind.EXECUTOR, "local")


def test_starting_imports_no_plugin_that_is_not_used(project, installed, serve):
    project.settings(
        storage={"s3://lake": {"region": "eu-west-1"}, "crate://": {"base": "."}},
        catalog={
            "tables": {TABLE: {"format": "iceberg", "catalog": "lake"}},
            "iceberg_catalogs": {"lake": {}},
        },
    )
    project.pipeline("etl")
    server = serve(PYTHONPATH=str(installed), PYTHONVERBOSE="1")
    assert server.run("etl")["status"] == "completed"

    imported = set(re.findall(r"^import '([\w.]+)'", server.log, re.MULTILINE))
    assert "tocsin.executors.local.executor" in imported
    assert imported.isdisjoint({"acme", "ray", "tocsin.executors.ray", "pyiceberg", "obstore"})
