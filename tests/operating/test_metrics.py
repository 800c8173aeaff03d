"""What /metrics says, and to whom."""

import re
from datetime import timedelta
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.project import schedule
from tests.support.site import Site, ok
from tocsin.queries import metrics

URL = "http://tocsin.test/metrics"
ROOT = Path(__file__).parents[2]


def scrape(client):
    response = client.get(URL)
    assert response.status_code == 200, response.text
    return {
        (
            sample.name.removeprefix("tocsin_"),
            *(value for _, value in sorted(sample.labels.items())),
        ): sample.value
        for family in text_string_to_metric_families(response.text)
        for sample in family.samples
    }


@pytest.mark.usefixtures("on_postgres")
def test_the_figures_follow_what_happens(project, rig_at):
    project.settings(concurrency=1)
    project.pipeline("etl")
    project.pipeline("quiet")
    project.write("pipelines/broken/metadata.yaml", "blocks: 3")
    lost = {"name": "lost", "file_arrival": {"url": "absent/"}}
    project.triggers("etl", schedule("hourly", "@hourly", sla=5), schedule("bad", "nonsense"), lost)
    rig = rig_at()
    rig.restart("11:00:20")
    site = Site(rig)
    rig.start_run("etl")
    rig.advance(timedelta(seconds=12))
    assert (
        scrape(site.admin).items()
        >= {
            ("queued_runs", "etl"): 1,
            ("queue_wait_seconds", "etl"): 12,
            ("running_runs", "etl"): 1,
            ("trigger_errors", "etl"): 2,
            ("pipeline_errors", "broken"): 1,
            ("decisions_total", "missed", "etl"): 1,
            ("decisions_total", "fired", "etl"): 1,
            ("sla_misses_total", "etl"): 1,
            ("runs_ended_total", "etl", "failed"): 0,
            ("scheduler_lag_seconds",): 0,
            ("database_up",): 1,
            ("nodes", "live"): 1,
        }.items()
    )
    rig.finish(1, error="no")
    rig.finish(2)
    ended_at = rig.now.timestamp()
    ok(site.admin.post("/project/hold"))
    rig.now += timedelta(hours=1)
    figures = scrape(site.admin)
    assert (
        figures.items()
        >= {
            ("queued_runs", "etl"): 0,
            ("runs_ended_total", "etl", "failed"): 1,
            ("runs_ended_total", "etl", "completed"): 1,
            ("run_duration_seconds_sum", "etl"): 12,
            ("run_duration_seconds_bucket", "10.0", "etl"): 1,
            ("run_duration_seconds_bucket", "60.0", "etl"): 2,
            ("run_lateness_seconds_sum", "etl"): 20 + 12,
            ("last_success_timestamp_seconds", "etl"): ended_at,
            ("scheduler_lag_seconds",): 32,
            ("held",): 1,
        }.items()
    )
    viewer = site.user("ada", {"quiet": "CAN_VIEW"})
    assert {"etl", "broken", "quiet"} & {label for key in scrape(viewer) for label in key} == {"quiet"}
    assert sum("quiet" in key for key in figures) == 40
    assert site.client().get(URL).status_code == 401

    served = set(re.findall(r"# TYPE (tocsin_\w+)", site.admin.get(URL).text))
    assert set(re.findall(r"`(tocsin_\w+)`", (ROOT / "docs/monitoring.md").read_text())) == served
    assert set(re.findall(r"tocsin_(\w+)", (ROOT / "deploy/alerts.yml").read_text())) <= {
        k[0] for k in figures
    }


def test_pipelines_past_the_limit_share_one_label(project, rig_at, monkeypatch):
    monkeypatch.setattr("tocsin.core.metrics.MAX_PIPELINES", 1)
    monkeypatch.setattr(metrics, "MAX_PIPELINES", 1)
    for name in "abc":
        project.pipeline(name)
    rig = rig_at()
    site = Site(rig)
    before = scrape(site.admin)
    for name in "bcbc":
        rig.start_run(name)
    rig.finish(1)
    figures = scrape(site.admin)
    assert (figures["running_runs", "(other)"], figures["runs_ended_total", "(other)", "completed"]) == (3, 1)
    assert figures.keys() - before.keys() == {("running_runs", "(other)")}

    (project.root / ".tocsin/tocsin.db").unlink()
    figures = scrape(site.admin)
    assert (figures[("database_up",)], figures["runs_ended_total", "(other)", "completed"]) == (0, 1)
