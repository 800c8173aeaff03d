"""Searching logs and following them by cursor. The test writes the logs itself."""

from pathlib import Path

import pytest

from tests.support.project import command
from tests.support.site import Site, ok, refusal
from tocsin.executors.protocol import Finished
from tocsin.queries import log_search
from tocsin.queries.logs import LogChoice, chosen_attempts
from tocsin.runner import masking
from tocsin.runner.log_file import LogFile
from tocsin.runner.preview.trailer import trailer_for


@pytest.fixture
def site(project, rig_at):
    project.pipeline("etl")
    project.pipeline("payroll")
    project.pipeline("two", command("one", "true"), command("two", "true", ["one"]))
    return Site(rig_at())


def log_of(site, run_id, limit=10**8):
    context = site.rig.context
    return LogFile(context.files.log(chosen_attempts(context, LogChoice(run_id))[-1]), limit)


def ran(site, pipeline, text, error=None):
    run_id = site.rig.start_run(pipeline)
    (log := log_of(site, run_id)).write(text)
    log.close()
    site.rig.finish(run_id, error=error)
    return run_id


def search(client, grep, **query):
    return ok(client.get("/logs", params={"grep": grep} | query))


def lines(page):
    return [
        (each["run_id"], each["line"], each["before"] + each["match"] + each["after"])
        for each in page["items"]
    ]


def test_a_search_goes_by_pattern_filter_and_rights(site):
    old = ran(site, "etl", b"ok\n\x1b[31mERROR\x1b[0m disk 7\r\n\nerror \xff late", error="it broke")
    site.rig.advance("2027-06-03 09:00")
    new, hidden = ran(site, "etl", b"ERROR disk 8\n"), ran(site, "payroll", b"ERROR disk 9\n")

    def found(grep, client=site.admin, **query):
        return [each[:2] for each in lines(search(client, grep, **query))]

    assert found(r"^ERROR disk \d$") == [(hidden, 1), (new, 1), (old, 2)]
    assert found("error", ignore_case=True, status="failed") == [(old, 2), (old, 4)]
    assert found("disk", pipeline="etl", since="2027-06-03") == [(new, 1)]
    assert found("^$") == [(old, 3)]
    assert found("disk.", literal=True) == found(r"ok\s+ERROR") == found("disk", block="other") == []
    viewer = site.user("ada", {"etl": "CAN_VIEW"})
    assert found("disk", viewer) == [(new, 1), (old, 2)]
    assert search(viewer, "disk", pipeline="payroll", cursor=f"{hidden}.0.0.1")["runs_searched"] == 0


@pytest.mark.parametrize(("stopped", "seconds", "limit"), [("limit", 600, 2), ("time", 0, 100)])
def test_a_search_that_stops_early_says_so_and_goes_on_with_each_line_once(
    site, monkeypatch, stopped, seconds, limit
):
    edge = log_search._PIECE_BYTES
    text = b"hit 1\n" + b"miss\n" * 8000 + b"hit 2\nhit 3\n" + b"x" * (edge - 2) + b"hit 4" + b"x" * 999
    first, second = ran(site, "etl", text), ran(site, "etl", b"hit 5")
    monkeypatch.setattr(log_search, "SECONDS", seconds)
    pages = [search(site.admin, r"hit \d", limit=limit)]
    while cursor := pages[-1]["next_cursor"]:
        pages.append(search(site.admin, r"hit \d", limit=limit, cursor=cursor))

    assert [page["stopped"] for page in pages] == [stopped] * (len(pages) - 1) + [None]
    assert sum(page["runs_searched"] for page in pages) == 2
    assert [each for page in pages for each in lines(page)] == [
        (second, 1, "hit 5"),
        (first, 1, "hit 1"),
        (first, 8002, "hit 2"),
        (first, 8003, "hit 3"),
        (first, 8004, f"…{'x' * 120}hit 4{'x' * 240}…"),
    ]


def test_no_pattern_and_no_unreadable_log_holds_a_search_up(site):
    ran(site, "etl", b"a" * 100_000 + b"!")
    broken = site.rig.start_run("etl")
    Path(log_of(site, broken)._path).mkdir(parents=True)

    page = search(site.admin, "(a+)+$")
    assert (page["items"], page["unreadable"]) == ([], 1)
    assert "Is a directory" in page["error"]
    assert "The rest of this log is missing" in site.admin.get(f"/runs/{broken}/logs/download").text
    for grep, cause in {
        "(": "missing )",
        r"(a)\1": "invalid escape",
        "(.?){1000}": "too slow",
        "a" * 501: "500",
    }.items():
        code, message = refusal(site.admin.get("/logs", params={"grep": grep}))
        assert (code, cause in message) == (400, True), message


def test_news_gives_each_character_once_across_requests_blocks_and_a_cut(site):
    run_id, cursor = site.rig.start_run("two"), None

    def news():
        nonlocal cursor
        page = ok(site.admin.get(f"/runs/{run_id}/logs/news", params={"cursor": cursor or ""}))
        assert page["is_from_start"] == (cursor is None)
        cursor = page["cursor"]
        return [each.get("text", each.get("status")) for each in page["items"]] + ["done"] * page["is_done"]

    (log := log_of(site, run_id, limit=400)).write("café".encode()[:-1])
    assert (news(), news()) == (["caf"], [])
    log.write("é\n".encode()[1:])
    assert news() == ["é\n"]
    log.write(b"." * 1000)
    log.flush()
    assert "bytes left out here" in "".join(news() + news())
    log.write(b"end")
    log.close()
    site.rig.finish(run_id, "one")
    assert news() == ["end", "completed"]
    site.rig.finish(run_id, "two", error="it broke")
    assert news() == ["failed", "done"]
    assert refusal(site.admin.get(f"/runs/{run_id}/logs/news?cursor=abcd"))[0] == 400


def test_a_secret_that_is_learnt_later_is_masked_and_an_older_output_has_no_preview(site):
    def shown(output):
        process, _ = site.rig.executor.executing.pop((run_id := site.rig.start_run("etl"), "only"))
        site.rig.executor.report(Finished(process, output, None))
        site.rig.settle()
        return ok(site.admin.get(f"/runs/{run_id}/blocks/only/output"))

    trailer = trailer_for("Zq8-later-9fK2" + "." * 1980 + "Zq8-later-9fK2")
    masking.known.add(["Zq8-later-9fK2"])
    assert shown(b"K\x01." + trailer)["preview"]["text"] == "***" + "." * 1980 + "…"
    assert shown(b"K\x01.")["reason"] == "the output was stored without a preview"
    assert "not in this server's storage" in shown(None)["reason"]
