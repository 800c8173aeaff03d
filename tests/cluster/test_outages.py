"""After an outage of the database, no node is taken for dead before it has had time to renew its lease."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from tests.cluster.test_observing import observed
from tests.cluster.test_sharing import tries
from tests.data_triggers.test_files import watching
from tests.support.project import Project, schedule
from tests.support.rig import at
from tests.support.site import Site, refusal
from tests.support.waiting import PATIENCE_SECONDS
from tocsin.core.context import Context
from tocsin.engine.alerts import notifier
from tocsin.engine.alerts.sender import AlertSender
from tocsin.engine.lease import RENEW_EVERY
from tocsin.engine.loader.loader import ProjectSync
from tocsin.model.errors import UnavailableError
from tocsin.store import alerts, project_state
from tocsin.store.db.database import Database, location_of

COMPLETED, RESUMED = [["completed"]], [["interrupted", "running"]]


@pytest.fixture
def busy_nodes(project, cluster):
    """Three nodes, each executing a run."""
    project.settings(concurrency=3)
    project.pipeline("etl")
    nodes = [cluster.start() for _ in range(3)]
    for rig in nodes:
        rig.start_run("etl")
    cluster.settle()
    assert [each.executing for each in nodes] == [[(run_id, "only")] for run_id in (1, 2, 3)]
    return nodes


def finish_unheard(*nodes):
    for rig in nodes:
        rig.executor.finish(*rig.executing[0])


@pytest.mark.parametrize("seconds", [8, 13, 17, 300])
def test_the_first_node_back_leaves_the_others_their_finished_blocks(cluster, busy_nodes, seconds):
    first, *late = busy_nodes
    finish_unheard(*busy_nodes)
    cluster.outage(seconds)

    cluster.thaw(first)
    cluster.advance(9)
    for rig in late:
        cluster.thaw(rig)

    assert [tries(first, run_id) for run_id in (1, 2, 3)] == [COMPLETED] * 3


def test_an_outage_that_outlasts_only_what_was_left_of_another_nodes_lease(cluster, busy_nodes):
    first, late, _ = busy_nodes
    finish_unheard(late)
    cluster.freeze(late)
    cluster.advance(7)
    term = first.lease.term
    cluster.outage(9)

    cluster.thaw(first)
    cluster.advance(6)
    cluster.thaw(late)

    assert (first.lease.term, tries(first, 2)) == (term, COMPLETED)


def test_a_second_outage_begins_the_grace_anew(cluster, busy_nodes):
    first, late, _ = busy_nodes
    finish_unheard(late)
    for _ in range(2):
        cluster.outage(17)
        cluster.thaw(first)
        cluster.advance(3)
    cluster.advance(6)
    cluster.thaw(late)
    assert tries(first, 2) == COMPLETED


def test_a_node_that_stops_as_the_first_back_hands_over_its_own_run_and_no_other(cluster, busy_nodes):
    stopping, second, late = busy_nodes
    finish_unheard(second, late)
    cluster.outage(17)

    stopping.lease.end()
    cluster.thaw(second)
    assert second.executing == [(1, "only")]
    cluster.thaw(late)
    assert tries(second, 3) == COMPLETED


@pytest.mark.parametrize(("death", "outage", "seconds"), [(0, 17, 15), (6, 7, 15), (14, 60, 5)])
def test_a_dead_nodes_run_resumes_soon_after_an_outage(cluster, busy_nodes, death, outage, seconds):
    first, dying, _ = busy_nodes
    cluster.crash(dying)
    cluster.advance(death)
    cluster.outage(outage)

    cluster.thaw(first)
    cluster.advance(seconds)

    assert tries(first, 2) == RESUMED


def test_a_node_that_was_away_alone_gives_a_dead_one_no_more_time(cluster, busy_nodes):
    _, away, dying = busy_nodes
    cluster.crash(dying)
    cluster.freeze(away)
    cluster.advance(14)
    cluster.thaw(away)
    cluster.advance(4)
    assert tries(away, 3) == RESUMED


def test_a_node_that_starts_just_after_an_outage_takes_no_run_and_no_slot_for_missed(project, cluster):
    project.pipeline("etl")
    project.pipeline("tick")
    project.triggers("tick", schedule("often", "* * * * * */15", settings={"catch_up": "none"}))
    late = cluster.start()
    late.start_run("etl")
    finish_unheard(late)
    cluster.outage(17)

    def renew_in_the_end(seconds):
        cluster.advance(seconds)
        if cluster.now >= at("09:00:25"):
            late.lease.step(cluster.now)

    fresh = cluster.start(sleep=renew_in_the_end)
    cluster.thaw(late)

    assert (tries(fresh), fresh.dates(pipeline="tick")) == (COMPLETED, [at("09:00:15")])


def test_a_node_that_starts_after_all_have_died_goes_on_within_10_seconds(project, cluster):
    project.pipeline("etl")
    project.pipeline("tick")
    project.triggers("tick", schedule("often", "* * * * * */15", settings={"catch_up": "none"}))
    dying = cluster.start()
    dying.start_run("etl")
    cluster.crash(dying)
    cluster.advance(22)

    fresh = cluster.start()

    assert (cluster.now, tries(fresh)) == (at("09:00:32"), RESUMED)
    assert fresh.dates(pipeline="tick") == [at("09:00:30")]
    assert "the scheduler was not running" in fresh.decisions("often")[0].reason


def test_a_start_after_a_stop_does_not_wait(project, cluster):
    project.pipeline("etl")
    cluster.stop(cluster.start())
    cluster.advance(60)
    cluster.start()
    assert cluster.now == at("09:01")


def test_a_source_stays_with_its_observer_unless_that_one_stays_away(project, cluster):
    project.pipeline("load")
    project.triggers("load", watching())
    project.write("landing/baseline.csv", "x")
    observer, first = cluster.start(), cluster.start()
    cluster.outage(17)
    cluster.thaw(first)
    cluster.advance(9)
    cluster.thaw(observer)
    assert observed(cluster) == [0, 1]

    cluster.outage(17)
    cluster.thaw(first)
    cluster.advance(13)
    assert observed(cluster) == [1]


def test_an_alert_that_went_out_as_an_outage_began_is_not_sent_again(project, cluster, postgres, monkeypatch):
    project.settings(alerts={"urls": "json://127.0.0.1:9"})
    project.pipeline("etl")
    late, first = cluster.start(), cluster.start()
    late.finish(late.start_run("etl"), error="boom")
    with late.context.db.read() as connection:
        [destination] = alerts.next_due(connection)
    monkeypatch.setattr(notifier, "send", lambda *_: postgres.stop())
    sender, other, served = AlertSender(late.context), AlertSender(first.context), []
    with pytest.raises(UnavailableError):
        sender.deliver_next(destination, cluster.now)
    cluster.outage(70)
    postgres.start()
    monkeypatch.setattr(other, "_serve", served.append)

    cluster.thaw(first)
    other.step(cluster.now)
    cluster.thaw(late)
    sender.step(cluster.now)
    cluster.advance(10)
    other.step(cluster.now)

    assert (served, other._busy) == ([], set())


def copy_with(folder, interval):
    project = Project(folder / interval)
    project.pipeline("etl")
    project.triggers("etl", schedule("nightly", interval))
    return project


@pytest.mark.parametrize("is_offered_before", [True, False])
def test_an_outage_is_no_rollback(cluster, tmp_path, is_offered_before):
    old = cluster.start(copy_with(tmp_path, "@daily"))
    new = cluster.start(copy_with(tmp_path, "@hourly"))
    if is_offered_before:
        cluster.start(old.project)
    cluster.outage(17)

    for rig in [each for each in cluster.frozen if each is not new]:
        cluster.thaw(rig)
    if not is_offered_before:
        cluster.start(old.project)
    cluster.advance(3)
    cluster.sync()

    assert old.trigger("nightly").definition.schedule_interval == "@hourly"


def test_a_command_just_after_an_outage_does_not_redefine_what_servers_run(project, cluster, tmp_path):
    project.pipeline("added")
    server, laptop = cluster.start(), copy_with(tmp_path, "@daily")
    cluster.outage(17)
    with closing(Context(laptop.root, server.context.settings, clock=server.context.clock)) as node:
        ProjectSync(node, with_triggers=False).load_all(cluster.now)
    cluster.thaw(server)
    assert server.run(server.start_run("added")).status == "running"


def test_a_writer_keeps_the_lock_if_its_silence_was_the_databases(
    on_postgres, postgres, monkeypatch, tmp_path
):
    monkeypatch.setattr("tocsin.store.db.postgres.SILENCE_SECONDS", 3)
    location, has_turn = location_of(on_postgres, tmp_path), threading.Event()

    def write(database):
        with database.write():
            has_turn.set()

    with closing(Database(location)) as holder, closing(Database(location)) as other:
        with ThreadPoolExecutor() as threads, holder.write() as connection:
            threads.submit(write, other)
            with postgres.frozen():
                writing = threads.submit(project_state.put, connection, "written", "yes")
                time.sleep(3.5)  # The length of the fault.
            writing.result()
            other.evict_frozen()
        assert has_turn.wait(PATIENCE_SECONDS)
        with other.read() as connection:
            assert project_state.get(connection, "written") == "yes"


def test_a_node_is_unhealthy_from_its_first_renewal_after_a_newer_one_has_migrated(busy_nodes, monkeypatch):
    rig = busy_nodes[0]
    site = Site(rig)
    assert site.admin.get("http://tocsin.test/healthz").status_code == 200
    monkeypatch.setattr("tocsin.store.db.migrate.REVISIONS", ["0001"])  # As if this node were that old.
    rig.lease.step(rig.now + RENEW_EVERY)

    code, message = refusal(site.admin.get("http://tocsin.test/healthz"))
    assert (code, message.endswith("upgrade this node")) == (503, True)
