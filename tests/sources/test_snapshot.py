import tracemalloc

from hypothesis import given, settings
from hypothesis import strategies as st

from tocsin.model.observations import FileInfo
from tocsin.sources.files.snapshot import FolderFiles, Snapshot, fingerprint

NAMES = st.text("a0+-\n\udce9é", min_size=1, max_size=3)


@settings(max_examples=20)
@given(st.lists(st.tuples(NAMES, st.none() | st.integers(0, 2**63)), min_size=60), st.sets(NAMES))
def test_a_folders_files_behave_as_a_dict(changes, listed):
    files, expected = FolderFiles(), {}
    for name, size in changes:
        if size is None:
            assert files.remove(name) == (expected.pop(name, None) is not None)
        else:
            expected[name] = fingerprint(size, 0)
            files.put(name, expected[name])
    files.mark_all_unseen()
    assert {name: files.see(name) for name in listed} == {name: expected.get(name) for name in listed}
    assert sorted(files.unseen()) == sorted(expected.keys() - listed)
    assert files.count == len(expected)


def test_a_large_folder_takes_little_more_than_its_names():
    paths = [f"orders/2026-01-01-part-{number:09}.parquet" for number in range(13_000)]
    tracemalloc.start()
    try:
        snapshot = Snapshot(FileInfo(path, size, 0, 0) for size, path in enumerate(paths))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak / len(paths) < 80
    files = snapshot.folders["orders"]
    assert all(
        files.see(path.removeprefix("orders/")) == fingerprint(size, 0) for size, path in enumerate(paths)
    )
