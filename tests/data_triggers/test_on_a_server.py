"""Data triggers from end to end: a real server, real events, real stores and real blocks."""

import json
from datetime import datetime
from zoneinfo import ZoneInfo

from tests.support.lake import Delta
from tests.support.project import function
from tests.support.waiting import until

# Without events, nothing in these tests would be noticed in time.
NO_RESCANS = {"rescan_seconds": 3600}
RECORDER = """
    import json

    def record(event, pipeline_uuid):
        contents = [open(file["url"]).read() for file in event.get("files", []) if file["url"][0] == "/"]
        with open(f"{pipeline_uuid}.seen", "a") as seen:
            print(json.dumps(event | {"contents": contents}), file=seen)
"""


def recording(project, *pipelines):
    project.write("recorder.py", RECORDER)
    for name in pipelines:
        project.pipeline(name, function("record", "recorder:record"))


def seen(project, pipeline, runs):
    path = project.root / f"{pipeline}.seen"
    until(lambda: path.exists() and path.read_text().count("\n") >= runs, f"{runs} runs of {pipeline}")
    return [json.loads(line) for line in path.read_text().splitlines()]


def watching(server, name):
    return until(lambda: (trigger := server.trigger(name))["waiting_for"] and trigger, f"{name} has looked")


def test_uploads_to_a_volume_two_silver_tables_and_a_new_york_morning(project, serve):
    orders, customers = Delta(project.root / "lake/orders"), Delta(project.root / "lake/customers")
    orders.append()
    customers.append()
    (project.root / "landing").mkdir()
    tables = {
        f"main.silver.{name}": {"format": "delta", "location": f"lake/{name}"}
        for name in ("orders", "customers")
    }
    project.settings(watch=NO_RESCANS, catalog={"volumes": {"main.raw.landing": "landing"}, "tables": tables})
    recording(project, "vendors", "gold", "finance")
    project.write(
        "pipelines/vendors/triggers.yaml",
        {"trigger": {"file_arrival": {"url": "/Volumes/main/raw/landing/"}}},
    )
    both = {"table_names": list(tables), "condition": "ALL_UPDATED"}
    project.write("pipelines/gold/triggers.yaml", {"trigger": {"table_update": both}})
    mornings = {"quartz_cron_expression": "0 0 6 ? * MON-FRI", "timezone_id": "America/New_York"}
    project.write("pipelines/finance/triggers.yaml", {"schedule": mornings})
    server = serve()
    assert watching(server, "vendors")["type"] == "file_arrival"
    assert watching(server, "gold")["type"] == "table_update"

    with (project.root / "landing/slow.csv").open("w") as upload:
        upload.write("first half, ")
        upload.flush()
        project.write("landing/acme/quick.csv", "whole")
        assert [run["contents"] for run in seen(project, "vendors", 1)] == [["whole"]]
        upload.write("second half")
    assert [run["contents"] for run in seen(project, "vendors", 2)] == [
        ["whole"],
        ["first half, second half"],
    ]

    orders.append()
    server.trigger("gold", waiting_for="waiting for a change in main.silver.customers")
    assert server.items("/runs", pipeline="gold") == []
    customers.append()
    [run] = seen(project, "gold", 1)
    assert [(table["name"], table["version"]) for table in run["tables"]] == [
        (name, 1) for name in sorted(tables)
    ]

    morning = datetime.fromisoformat(server.trigger("finance")["next_at"]).astimezone(
        ZoneInfo("America/New_York")
    )
    assert (morning.hour, morning.minute, morning.weekday() < 5) == (6, 0, True)


def test_each_file_is_in_exactly_one_run_although_the_server_is_killed(project, serve):
    (project.root / "landing").mkdir()
    project.pipeline("load")
    project.triggers("load", {"name": "files", "file_arrival": {"url": "landing", "max_files_per_run": 40}})
    names = [f"{number % 7}/{number}.csv" for number in range(300)]
    server = serve()
    watching(server, "files")
    for name in names[:150]:
        project.write(f"landing/{name}", "x")
    until(lambda: server.items("/runs"))
    server.kill()
    for name in names[150:]:
        project.write(f"landing/{name}", "x")
    server = serve()

    def handed():
        runs = [server.get(f"/runs/{run['id']}") for run in server.items("/runs")]
        return sorted(file["path"] for run in runs for file in run["event"]["files"])

    until(lambda: len(handed()) >= len(names))
    assert handed() == sorted(names)


def test_buckets_fire_and_bad_credentials_stay_secret(project, serve, minio, azurite, gcs):
    buckets = {"s3": minio, "azure": azurite, "google": gcs}
    lake = Delta("orders", minio)
    lake.append()
    storage = {bucket.url: dict(bucket.options) for bucket in buckets.values()}
    storage[f"{minio.url}/locked"] = minio.options | {"secret_access_key": "${WRONG_SECRET}"}
    catalog = {"tables": {"main.silver.orders": {"location": lake.location}}}
    project.settings(storage=storage, catalog=catalog, watch={"poll_seconds": 0.2})
    recording(project, "gold", "locked", *buckets)
    for name, bucket in buckets.items():
        bucket.put("in/old.csv")
        project.triggers(name, {"name": name, "file_arrival": {"url": f"{bucket.url}/in/"}})
    project.triggers("locked", {"name": "locked", "file_arrival": {"url": f"{minio.url}/locked"}})
    project.triggers("gold", {"name": "gold", "table_update": {"table_names": ["main.silver.orders"]}})
    server = serve(WRONG_SECRET="hunter2-hunter2")

    for name, bucket in buckets.items():
        watching(server, name)
        bucket.put("in/sub/a b.csv", b"12345")
        [run] = seen(project, name, 1)
        assert [(file["path"], file["url"], file["size"]) for file in run["files"]] == [
            ("sub/a b.csv", f"{bucket.url}/in/sub/a b.csv", 5)
        ]
    watching(server, "gold")
    lake.append()
    assert seen(project, "gold", 1)[0]["tables"][0]["version"] == 1

    locked = until(lambda: (trigger := server.trigger("locked"))["error"] and trigger)
    alerts = server.items("/alerts")
    assert [alert["pipeline"] for alert in alerts] == ["locked"]
    everything = json.dumps([locked, alerts, server.items(f"/triggers/{locked['id']}/decisions"), server.log])
    assert "hunter2" not in everything
    assert minio.options["secret_access_key"] not in everything
