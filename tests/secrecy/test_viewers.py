"""A secret that was put among a run's data reaches its blocks and its managers, and no one else."""

import json

import pytest

from tests.secrecy.test_planted import MARK, every_answer, planted
from tests.support.project import function, schedule, webhook
from tests.support.receivers import webhook_receiver
from tests.support.site import Site, ok
from tests.support.waiting import until
from tocsin.queries.secret_data import masked
from tocsin.runner import masking

CRM = planted("crm") + ":" + "x" * 100  # An item's name has no colon, and is shorter.
STEPS = """
    import tocsin
    def accounts(): return {tocsin.secret("crm"): 1, tocsin.secret("erp"): 2, "open": 3}
    def pull(account):
        tocsin.run_pipeline("child", {"login": tocsin.secret("crm")})
        raise ValueError(account)
    def check(login): assert login == tocsin.secret("crm")
"""


def test_a_viewer_reads_no_secret_in_variables_events_or_the_names_of_items(project, serve):
    project.write("steps.py", STEPS)
    project.pipeline("child", function("check", "steps:check"))
    blocks = (
        function("accounts", "steps:accounts", dynamic=True),
        function("pull", "steps:pull", ["accounts"]),
    )
    project.pipeline("etl", *blocks, variables={"db_password": planted("default"), "region": "eu"})
    keyed = {"key": "login", "limit": 1, "on_limit": "skip"}
    project.triggers(
        "etl",
        webhook(
            variables={"dsn": f"postgresql://etl:{planted('dsn')}@db/shop"},
            concurrency=keyed,
            settings={"allow_blocks_to_fail": True},  # Or the first item to fail would cancel the others.
        ),
        schedule("nightly", "@daily", status="inactive", variables={"api_key": planted("nightly")}),
    )
    with webhook_receiver() as receiver:
        project.settings(alerts={"urls": [f"json://{receiver.address}/"]})
        server = serve(TOCSIN_SECRET_CRM=CRM, TOCSIN_SECRET_ERP=planted("erp"))
        body = {"pipeline_run": {"variables": {"login": CRM}}, "api_key": planted("event"), "as": [{CRM: 1}]}
        url = server.trigger("hook")["url"]
        first = ok(server.anonymous.post(url, json=body))["pipeline_run"]["id"]
        server.anonymous.post(url, json=body)  # It is skipped, for a reason that names its key.
        run = server.ended(first)
        until(lambda: receiver.accepted, "the alert")
    dates = {"start_datetime": "2020-01-01", "end_datetime": "2020-01-01", "interval_type": "day"}
    draft = {"backfill": dates | {"interval_units": 1, "variables": {"token": planted("backfill")}}}
    ok(server.http.post(f"{server.url}/api/pipelines/etl/backfills", json=draft))
    server.post("/users", name="vera")
    for pipeline in ("etl", "child"):
        ok(server.http.put(f"/users/vera/grants/{pipeline}", json={"level": "CAN_VIEW"}))
    runs = server.items("/runs")
    server.http.headers["Authorization"] = f"Bearer {server.post('/users/vera/tokens')['token']}"
    found = every_answer(server, runs) | {"alerts": json.dumps(receiver.accepted).encode()}

    assert [place for place, content in found.items() if MARK.encode() in content] == []
    assert [each["status"] for each in runs if each["pipeline"] == "child"] == ["completed"] * 3
    assert [each["name"] for each in run["blocks"][1]["items"]] == ["pull:***", "pull:***_1", "pull:open"]
    assert run["variables"]["login"] == CRM
    assert server.get(f"/runs/{first}")["variables"] == {
        "db_password": "***",
        "region": "eu",
        "dsn": "postgresql://etl:***@db/shop",
        "login": "***",
    }


def test_whoever_may_only_run_reads_none_and_overwrites_none_with_stars(project, rig_at):
    project.pipeline("etl", variables={"password": planted("default")})
    matcher = {"event_type": "aws_event", "pattern": {"source": ["shop"]}}
    project.triggers("etl", webhook("hook", schedule_type="event", event_matchers=[matcher]))
    site = Site(rig := rig_at())
    runner, api = site.user("rita", {"etl": "CAN_MANAGE_RUN"}), "http://tocsin.test/api"
    dates = {"start_datetime": "2020-01-01", "end_datetime": "2020-01-01", "interval_type": "day"}
    draft = dates | {"interval_units": 1, "variables": {"token": planted("backfill"), "region": "eu"}}
    made = ok(runner.post(f"{api}/pipelines/etl/backfills", json={"backfill": draft}))["backfill"]
    made["variables"]["region"] = "us"
    answers = [
        ok(runner.put(f"{api}/backfills/{made['id']}", json={"backfill": made})),
        ok(runner.post(f"/triggers/{rig.trigger('hook').id}/run", json={})),
        ok(runner.post(f"{api}/events", json={"source": "shop"}))["pipeline_runs"][0],
    ]

    assert MARK not in json.dumps(answers)
    stored = ok(site.admin.get(f"/backfills/{made['id']}"))["request"]["variables"]
    assert stored == {"token": planted("backfill"), "region": "us"}


def test_data_that_is_no_secret_is_shown_as_it_is():
    data = {"date_key": "20270131", "key": "in/a.csv", "token_count": 1234567, "secret_scope": "shop"}
    data |= {"password": None, "has_token": True, "url": "https://shop:8443/a?b=c", "rows": [1.5, {"a": ""}]}
    assert masked(data) == data


@pytest.mark.parametrize("secret", ["48151623", 'q"u\\oté-d'])
def test_a_known_secret_is_found_as_a_number_and_as_text(secret):
    masking.known.add([secret])
    value = int(secret) if secret.isdecimal() else secret
    assert masked({"a": [value, f"<{value}>", 7]}) == {"a": ["***", "<***>", 7]}


def test_a_megabyte_of_half_addresses_is_screened_in_one_pass():
    assert masked(text := "://a:" * 200_000 + "password='" * 3 + " ").startswith(text[:1_000_000])


def test_a_fetched_secret_in_a_childs_variables_stays_hidden_on_a_server_that_never_fetched_it(
    project, serve
):
    steps = """
        import tocsin
        from tocsin.runner.secrets import mask  # As each vault's reader does.
        def fetch():
            mask(value := open("vault").read())
            tocsin.run_pipeline("child", {"login": ["as " + value]})
        def show(login): print(login)
    """
    project.write("steps.py", steps)
    project.write("vault", planted("vault"))
    project.pipeline("etl", function("fetch", "steps:fetch"))
    project.pipeline("child", function("show", "steps:show"))
    first = serve()
    assert first.run("etl")["status"] == "completed"
    first.kill()

    server = serve()
    server.post("/users", name="vera")
    ok(server.http.put("/users/vera/grants/child", json={"level": "CAN_VIEW"}))
    viewer = {"Authorization": f"Bearer {server.post('/users/vera/tokens')['token']}"}

    assert ok(server.http.get("/runs/2", headers=viewer))["variables"] == {"login": ["as ***"]}
    server.post("/runs/2/retry", blocks="all")
    assert server.logs(server.ended(2)) == "['as ***']\n" * 2
