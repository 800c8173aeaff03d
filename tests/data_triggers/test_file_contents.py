"""A file fires when it is whole, and again only with other content."""

import os
import shutil
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import select

from tests.data_triggers.test_awkward_moments import catch_up_with_the_disk
from tests.data_triggers.test_files import RESCAN, drop, handed, landing, watching
from tests.support.object_stores import s3_client
from tests.support.waiting import until
from tocsin.model.observations import FileInfo
from tocsin.operations.triggers import edit
from tocsin.sources.files import digest_backlog, digests, linux, whole_files
from tocsin.sources.files.digests import ReadError, Reading
from tocsin.sources.files.local import LocalFolder
from tocsin.sources.files.remote import RemoteFolder
from tocsin.store.schema.watch_tables import seen_files

__all__ = ["landing"]

SECOND = timedelta(seconds=1)
OLD_TIME = (1_700_000_000, 1_700_000_000)
LARGE = 200  # With `slow_reading`.


@pytest.fixture
def slow_reading(monkeypatch):
    """Ten bytes a look."""
    monkeypatch.setattr(digests, "BYTES_PER_POLL", 10)
    monkeypatch.setattr(LocalFolder, "reading", Reading("sha256", chunk_bytes=10, overhead_bytes=0))


@pytest.fixture
def unreadable(monkeypatch):
    def refuse(*_):
        raise ReadError(is_lasting=True)

    return lambda: monkeypatch.setattr(LocalFolder, "read", refuse)


@pytest.fixture(params=["events", "polling"])
def noticed_by(request, monkeypatch):
    if request.param == "polling":
        monkeypatch.setattr(linux, "sees_every_write", lambda folder: False)


def deliver(file, content):
    """Always with the same time, as from an archive."""
    before = file.stat().st_ctime_ns if file.exists() else 0
    file.write_text(content)
    until(lambda: os.utime(file, OLD_TIME) or file.stat().st_ctime_ns > before)


def look_and_finish(rig):
    rig.poll()
    rig.finish_all()


def sizes(rig, **wanted):
    return [[file["size"] for file in rig.run(run.id).event["files"]] for run in rig.runs(**wanted)]


def stored(rig):
    with rig.context.db.read() as connection:
        rows = connection.execute(select(*(seen_files.c[name] for name in FileInfo._fields)))
        return {row.path: FileInfo._make(row) for row in rows}


def look_until(rig, condition):
    """One turn at a time, to act in the middle of the reading."""
    for watched in rig.watcher._poller._by_key.values():
        watched.full_at, watched.is_woken = None, False
        rig.watcher._poller.wake(watched.key)
    while not condition():
        assert rig.turn()


@pytest.fixture
def reads(monkeypatch):
    """The path of each chunk that is read, local or remote."""
    paths = []
    for kind in (LocalFolder, RemoteFolder):

        def read(self, file, start, end, real=kind.read):
            paths.append(file.path)
            return real(self, file, start, end)

        monkeypatch.setattr(kind, "read", read)
    return paths


@pytest.mark.parametrize("is_deleted_first", [False, True])
@pytest.mark.parametrize("is_down", [False, True])
def test_each_change_of_content_fires_whatever_the_size_and_time(
    project, landing, rig_at, noticed_by, is_deleted_first, is_down
):
    project.triggers("load", watching())
    rig = rig_at()
    counts = []

    for content in "AABBA":
        if is_down:
            rig.close()
        if is_deleted_first:
            (landing / "a.csv").unlink(missing_ok=True)
        deliver(landing / "a.csv", content)
        if is_down:
            rig.start()
        look_and_finish(rig)
        counts.append(len(rig.runs()))

    assert counts == [1, 1, 2, 2, 3]


def copy_of_the_folder(file):
    away = file.parent.rename(file.parent.with_name("away"))
    shutil.copytree(away, file.parent, copy_function=shutil.copy)


def sync_through_a_temporary_name(file):
    shutil.copy(file, file.with_name(".a.csv")).replace(file)


@pytest.mark.parametrize("is_in_baseline", [False, True])
@pytest.mark.parametrize(
    "repeat",
    [
        lambda file: os.utime(file, (1, 1)),
        lambda file: file.chmod(0o600),
        lambda file: file.write_text("old"),
        sync_through_a_temporary_name,
        copy_of_the_folder,
    ],
)
def test_the_same_content_again_starts_nothing_and_a_correction_then_does(
    project, landing, rig_at, noticed_by, is_in_baseline, repeat
):
    file = landing / "a.csv"
    project.triggers("load", watching())
    if is_in_baseline:
        deliver(file, "old")
    rig = rig_at()
    if not is_in_baseline:
        deliver(file, "old")
    look_and_finish(rig)
    earlier = len(rig.runs())

    repeat(file)
    look_and_finish(rig)
    assert len(rig.runs()) == earlier == 1 - is_in_baseline

    deliver(file, "new")
    rig.poll()
    assert handed(rig)[earlier:] == [["a.csv"]]


@pytest.mark.parametrize("is_seen_gone", [False, True])
@pytest.mark.parametrize("on_change", [False, True])
def test_a_file_that_is_deleted_and_delivered_again_fires_only_with_other_content(
    project, landing, rig_at, on_change, is_seen_gone
):
    project.triggers("load", watching(on_change=on_change))
    rig = rig_at()
    counts = []

    for content in "AAB":
        deliver(landing / "a.csv", content)
        look_and_finish(rig)
        counts.append(len(rig.runs()))
        (landing / "a.csv").unlink()
        if is_seen_gone:
            rig.poll()

    assert counts == [1, 1, 2]
    assert [each.reason for each in rig.decisions("files") if each.outcome == "skipped"] == [
        "files came again with the same content; to load one again, give it another name"
    ]


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_a_file_that_was_stored_without_a_tag_gets_one_and_starts_nothing(
    request, project, landing, rig_at, database
):
    if database == "postgres":
        project.settings(db=request.getfixturevalue("postgres_url"))
    for name in ("touched", "corrected", "_SUCCESS"):
        deliver(landing / name, "old")
    project.triggers("load", watching(), watching("marked", marker="_SUCCESS", include="waits"))
    rig = rig_at()
    drop(rig, "waits")
    rig.finish_all()
    with rig.context.db.write() as connection:
        connection.execute(seen_files.update().values(tag=""))
    decisions = rig.decisions("files")

    rig.restart()
    assert (len(rig.runs()), rig.decisions("files")) == (1, decisions)

    rig.close()
    (landing / "touched").touch()
    deliver(landing / "corrected", "new")
    rig.start()
    assert handed(rig) == [["waits"], ["corrected"]]


def test_a_touch_does_not_make_an_old_file_news_to_a_later_trigger(project, landing, rig_at):
    project.triggers("load", watching())
    rig = rig_at("2020-01-01 00:00")
    drop(rig, "a.csv")
    arrived_ns = stored(rig)["a.csv"].arrived_ns
    catch_up_with_the_disk(rig)

    drop(rig, "a.csv")

    assert stored(rig)["a.csv"].arrived_ns == arrived_ns < stored(rig)["a.csv"].modified_ns


def test_a_paused_trigger_is_spared_repeats_of_files_that_only_it_takes(project, landing, rig_at):
    deliver(landing / "a.csv", "old")
    project.triggers("load", watching("neighbour", include="*.json"))
    rig = rig_at()
    paused = rig.do(edit.create, "load", watching())
    rig.do(edit.edit, paused.id, {"status": "inactive"})

    drop(rig, "a.csv", "b.csv", content="old")
    rig.do(edit.edit, paused.id, {"status": "active"})

    assert handed(rig) == [["b.csv"]]


@pytest.mark.parametrize("on_change", [False, True])
@pytest.mark.parametrize(
    "content", ["a" * LARGE, "b" * LARGE, "longer" * LARGE], ids=["same", "other", "longer"]
)
def test_a_waiting_file_that_is_written_again_is_handed_over_once_as_it_is_now(
    project, landing, rig_at, slow_reading, on_change, content
):
    project.triggers("load", watching(on_change=on_change, wait_after_last_change_seconds=30))
    rig = rig_at()
    drop(rig, "a.csv", content="a" * LARGE)
    with (landing / "a.csv").open("w") as file:
        rig.poll()
        file.write(content)
    rig.poll()

    rig.advance(2 * RESCAN)

    assert sizes(rig) == [[len(content)]]


@pytest.mark.parametrize("again", ["touched", "written", "made anew"])
def test_a_marker_releases_files_each_time_but_not_when_only_its_mode_is_set(project, landing, rig_at, again):
    project.triggers("load", watching(marker="_SUCCESS"))
    rig = rig_at()
    marker = landing / "_SUCCESS"
    drop(rig, "a.csv", content="old")
    deliver(marker, "")
    look_and_finish(rig)
    until(
        lambda: (
            drop(rig, "a.csv", content="new") or stored(rig)["a.csv"].arrived_ns > marker.stat().st_ctime_ns
        )
    )
    marker.chmod(0o600)
    rig.poll()
    assert len(rig.runs()) == 1

    if again == "made anew":
        marker.unlink()
        rig.poll()
    marker.touch() if again == "touched" else deliver(marker, "")
    rig.poll()

    assert handed(rig) == [["a.csv"], ["a.csv"]]


def test_a_marker_waits_for_the_files_before_it_that_are_still_compared(
    project, landing, rig_at, slow_reading
):
    project.write("landing/large.csv", "a" * LARGE)
    project.triggers("load", watching(marker="_SUCCESS"))
    rig = rig_at()

    project.write("landing/large.csv", "b" * LARGE)
    project.write("landing/small.csv", "x")
    drop(rig, "_SUCCESS", content="")

    assert handed(rig) == [["large.csv", "small.csv"]]


def test_a_large_file_holds_up_no_other(project, landing, rig_at, slow_reading, reads):
    project.write("landing/large.csv", "a" * 10 * LARGE)
    project.write("landing/known.csv", "old")
    project.triggers("load", watching(settings={"pipeline_run_limit": 5}))
    rig = rig_at()
    reads.clear()
    project.write("landing/large.csv", "a" * (10 * LARGE - 1) + "b")
    look_until(rig, lambda: reads)

    project.write("landing/known.csv", "new")
    project.write("landing/new.csv", "x")
    look_until(rig, lambda: sum(map(len, handed(rig))) == 2)
    assert reads.count("large.csv") < 10

    rig.settle()
    assert handed(rig)[-1] == ["large.csv"]


def test_new_files_fire_before_they_are_read_and_ignored_ones_are_never_read(
    project, landing, rig_at, slow_reading, reads
):
    project.triggers("load", watching())
    rig = rig_at()
    project.write("landing/large.csv", "a" * 10 * LARGE)
    project.write("landing/large.tmp", "a" * LARGE)

    look_until(rig, rig.runs)
    assert len(reads) < 10

    rig.settle()
    assert set(reads) == {"large.csv"}
    reads.clear()
    rig.restart()
    rig.advance(2 * RESCAN)
    assert reads == []


def test_a_slow_reading_is_no_timeout(project, landing, rig_at, monkeypatch):
    project.write("landing/a.csv", "aaaa")
    project.triggers("load", watching())
    rig = rig_at()

    def slow_read(self, *arguments, real=LocalFolder.read):
        rig.now += 40 * SECOND
        rig.watcher.step(rig.now)
        return real(self, *arguments)

    monkeypatch.setattr(LocalFolder, "reading", Reading("sha256", chunk_bytes=1, overhead_bytes=0))
    monkeypatch.setattr(LocalFolder, "read", slow_read)
    drop(rig, "a.csv", content="aaab")

    assert (handed(rig), rig.alerts()) == ([["a.csv"]], [])


@pytest.mark.parametrize(("last", "runs"), [("a", 0), ("c", 1)])
@pytest.mark.parametrize("restarts", [False, True])
def test_a_file_that_changes_while_it_is_read_counts_as_it_ends_up(
    project, landing, rig_at, slow_reading, reads, last, runs, restarts
):
    deliver(landing / "a.csv", "a" * LARGE)
    project.triggers("load", watching())
    rig = rig_at()
    reads.clear()
    deliver(landing / "a.csv", "b" * LARGE)
    look_until(rig, lambda: len(reads) > 3)

    deliver(landing / "a.csv", last * LARGE)
    if restarts:
        rig.restart()
    look_and_finish(rig)
    deliver(landing / "a.csv", last * LARGE)
    look_and_finish(rig)

    assert len(rig.runs()) == runs


def test_more_files_than_are_kept_in_memory_are_all_read_and_compared(
    project, landing, rig_at, slow_reading, monkeypatch
):
    for module in (digest_backlog, whole_files):
        monkeypatch.setattr(module, "MOST_IN_MEMORY", 3)
    names = [f"{number:02}.csv" for number in range(12)]
    project.triggers("load", watching(wait_after_last_change_seconds=1))
    rig = rig_at()
    drop(rig, *names, content="a" * 20)
    rig.advance(SECOND)
    rig.finish_all()

    for name in names:
        deliver(landing / name, ("b" if name == "07.csv" else "a") * 20)
    rig.poll()
    rig.advance(SECOND)

    assert handed(rig) == [names, ["07.csv"]]


@pytest.mark.skipif(not linux.IS_LINUX, reason="It takes file events to tell a touch from a write")
@pytest.mark.parametrize("was_readable", [False, True])
def test_a_file_that_cannot_be_read_fires_when_it_is_written_and_not_when_touched(
    project, landing, rig_at, unreadable, was_readable
):
    file = landing / "a.csv"
    project.triggers("load", watching())
    rig = rig_at()
    if not was_readable:
        unreadable()
    deliver(file, "old")
    look_and_finish(rig)
    rig.poll()
    unreadable()

    for change in (lambda: file.chmod(0o600), lambda: os.utime(file, (1, 1)), file.touch):
        change()
        rig.watcher._events.catch_up()
        rig.settle()
    assert len(rig.runs()) == 1

    before = file.stat()
    file.write_text("new")
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    rig.poll()
    assert (len(rig.runs()), rig.shown("files").error) == (2, None)


@pytest.mark.parametrize("on_change", [False, True])
def test_a_file_that_is_made_empty_and_then_filled_fires_once(project, landing, rig_at, on_change):
    project.triggers("load", watching(on_change=on_change))
    rig = rig_at()
    drop(rig, "a.csv", content="")
    rig.advance(4 * SECOND)

    drop(rig, "a.csv", content="rows")
    rig.finish_all()
    rig.advance(RESCAN)

    assert sizes(rig) == [[4]]


@pytest.mark.parametrize("on_change", [False, True])
def test_a_file_that_stays_empty_fires_and_so_does_each_new_flag_and_a_late_filling(
    project, landing, rig_at, on_change
):
    project.triggers("load", watching(on_change=on_change))
    rig = rig_at()
    flag = landing / "ready"

    def after(change):
        change()
        rig.poll()
        rig.advance(5 * SECOND)
        rig.finish_all()
        return sizes(rig)

    assert after(lambda: deliver(flag, "")) == [[0]]
    assert after(lambda: os.utime(flag, (1, 1))) == [[0]]
    assert after(flag.unlink) == [[0]]
    assert after(flag.touch) == [[0], [0]]
    assert after(lambda: flag.write_text("rows")) == [[0], [0], [4]]


@pytest.fixture
def watch_bucket(project, rig_at):
    def start(bucket, **keys):
        project.pipeline("load")
        project.settings(storage=bucket.storage)
        project.triggers("load", watching(url=bucket.url, **keys))
        # A little ahead of the store, whose objects are then as old as the looks allow.
        return rig_at((datetime.now(UTC) + timedelta(hours=1)).strftime("%Y-%m-%d %H:%M"))

    return start


def test_an_object_fires_again_only_with_other_content(bucket, watch_bucket):
    bucket.put("a.csv", "A")
    rig = watch_bucket(bucket)
    counts = []

    for content in ["A", "B", "B", "A", None, "A", None, "B"]:
        bucket.put("a.csv", content) if content else bucket.delete("a.csv")
        rig.advance(15 * SECOND)
        rig.finish_all()
        counts.append(len(rig.runs()))

    assert counts == [0, 1, 1, 2, 2, 2, 2, 3]


def test_an_object_is_recognised_when_it_is_uploaded_again_in_parts(minio, watch_bucket):
    minio.put("a.csv", "A")
    rig = watch_bucket(minio)
    client, where = s3_client(minio.endpoint), {"Bucket": minio.name, "Key": "a.csv"}
    where["UploadId"] = client.create_multipart_upload(**where)["UploadId"]
    part = {"PartNumber": 1, "ETag": client.upload_part(**where, PartNumber=1, Body=b"A")["ETag"]}
    client.complete_multipart_upload(**where, MultipartUpload={"Parts": [part]})

    rig.poll()

    assert stored(rig)["a.csv"].stamp.endswith("-1")
    assert rig.runs() == []


@pytest.mark.parametrize("store", ["minio", "gcs"])
def test_where_uploads_are_atomic_a_new_object_is_neither_awaited_nor_read(
    request, watch_bucket, reads, store
):
    bucket = request.getfixturevalue(store)
    rig = watch_bucket(bucket)
    bucket.put("a.csv")
    bucket.put("empty", b"")

    rig.poll()

    assert (handed(rig), reads) == ([["a.csv", "empty"]], [])


@pytest.mark.parametrize("failures", [1, 100])
def test_an_object_that_cannot_be_downloaded_is_tried_again_and_then_counts_as_new(
    azurite, watch_bucket, monkeypatch, failures
):
    azurite.put("a.csv")
    rig = watch_bucket(azurite)
    left = iter(range(failures))

    def read(self, file, start, end, real=RemoteFolder.read):
        return real(self, file if next(left, None) is None else file._replace(path="missing"), start, end)

    monkeypatch.setattr(RemoteFolder, "read", read)
    azurite.put("a.csv")
    rig.advance(RESCAN)

    assert (len(rig.runs()), rig.shown("files").error) == (failures > 1, None)


@pytest.mark.parametrize("on_change", [False, True])
def test_a_data_lake_file_fires_once_when_it_is_whole(azurite, watch_bucket, on_change):
    """Azurite has no Data Lake API. Each `put` leaves what a listing shows after a create or a flush."""
    rig = watch_bucket(azurite, on_change=on_change)
    for size, pause in [(0, 120), (1000, 45), (5000, 0)]:
        azurite.put("a.csv", b"x" * size)
        rig.advance(pause * SECOND)
    assert rig.runs() == []

    rig.advance(RESCAN)

    assert sizes(rig) == [[5000]]


@pytest.mark.parametrize(
    ("whole", "expected"),
    [("x" * 5000, [[1000], [5000]]), ("y" * 5000, [[1000]])],
    ids=["continued", "overwritten"],
)
def test_the_end_of_a_data_lake_upload_that_stalled_is_no_overwrite(azurite, watch_bucket, whole, expected):
    rig = watch_bucket(azurite, on_change=False)
    for content in ("x" * 1000, whole):
        azurite.put("a.csv", content)
        rig.advance(RESCAN)
        rig.finish_all()

    assert sizes(rig) == expected


def test_in_azure_a_whole_file_waits_seconds_and_an_empty_one_minutes(azurite, watch_bucket):
    rig = watch_bucket(azurite)
    azurite.put("a.csv")
    azurite.put("empty", b"")

    rig.advance(10 * SECOND)
    assert handed(rig) == [["a.csv"]]

    rig.finish_all()
    rig.advance(290 * SECOND)
    assert handed(rig) == [["a.csv"], ["empty"]]


def test_in_azure_a_marker_waits_only_for_its_files(azurite, watch_bucket):
    rig = watch_bucket(azurite, marker="_SUCCESS")
    azurite.put("early.csv")
    rig.advance(RESCAN)
    azurite.put("late.csv")
    azurite.put("_SUCCESS", b"")

    rig.advance(10 * SECOND)

    assert handed(rig) == [["early.csv", "late.csv"]]
