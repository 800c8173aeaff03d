import pytest

from tocsin.model.conditions import FileNeed
from tocsin.model.data_trigger import FileArrival
from tocsin.model.observations import FileInfo
from tocsin.rules.triggers.files import Sighting, filter_of, intake, markers_above


@pytest.mark.parametrize(
    ("keys", "taken", "left"),
    [
        (
            {},
            ["a.csv", "x/y/a b#.csv", "line\nbreak", "a_b.csv", "part-0001.parquet"],
            [
                "a.csv.part",
                "A.TMP",
                "_SUCCESS",
                ".hidden",
                "_temporary/0/a.csv",
                "x/.a.csv.crc",
                "~$book.xlsx",
            ],
        ),
        ({"include": "*.csv"}, ["a.csv", "x/A.CSV", "line\nbreak.csv"], ["a.json", "x.csv/a.json", "_a.csv"]),
        ({"include": ["in/*.csv"]}, ["in/a.csv"], ["a.csv", "in/deep/a.csv", "x/in/a.csv"]),
        ({"include": ["in/**/*.csv"]}, ["in/a.csv", "in/x/y/a.csv"], ["a.csv", "out/a.csv"]),
        ({"include": "*.csv, *.json"}, ["a.csv", "b.json"], ["c.txt"]),
        ({"include": "*.{csv,json}", "ignore": "old_*; tmp_*"}, ["a.csv", "b.json"], ["c.txt", "tmp_a.csv"]),
        ({"include": ["*,*.csv", "Smith, *.txt"]}, ["a,b.csv", "Smith, J.txt"], ["a.csv", "J.txt"]),
        ({"include": ["in/"]}, ["in/a", "x/in/y/a"], ["out/a"]),
        ({"include": ["_*.csv", "*.json"]}, ["_a.csv", "a.json"], ["_a.json", "a.csv"]),
        ({"ignore": ["archive", "*.log"]}, ["a.csv", "archived.csv"], ["archive/a.csv", "x/a.log", "a.part"]),
        ({"include": "*.csv", "ignore": "/old"}, ["x/old/a.csv"], ["old/a.csv"]),
    ],
)
def test_patterns_choose_files(keys, taken, left):
    takes = filter_of(FileArrival(url="landing", **keys))

    assert [path for path in taken + left if takes(path)] == taken


def test_a_marker_counts_in_a_files_folder_and_in_those_above_it():
    assert markers_above("x/y/a.csv", "_DONE") == ["_DONE", "x/_DONE", "x/y/_DONE"]


KNOWN = FileInfo("a", 4, 1, 1, "stamp digest")
EMPTY = FileInfo("a", 0, 1, 1, "stamp")


@pytest.mark.parametrize(
    ("file", "before", "was_gone", "by_default", "without_on_change"),
    [
        (KNOWN, None, False, "new", "new"),
        (FileInfo("a", 5, 2, 2, "later"), KNOWN, False, "replaced", None),
        (FileInfo("a", 4, 1, 2, "later other"), KNOWN, False, "replaced", None),
        (FileInfo("a", 4, 1, 2, "later other"), KNOWN, True, "replaced", "replaced"),
        (FileInfo("a", 4, 2, 2, "later"), KNOWN, False, "replaced", None),
        (FileInfo("a", 4, 2, 2, "later digest"), KNOWN, False, None, None),
        (FileInfo("a", 4, 2, 2, "later digest"), KNOWN, True, None, None),
        (FileInfo("a", 4, 2, 2, "stamp"), KNOWN, False, None, None),
        (FileInfo("a", 4, 2, 2, "digest"), KNOWN, False, None, None),
        (KNOWN, FileInfo("a", 4, 1, 1), True, None, None),
        (FileInfo("a", 4, 2, 2), FileInfo("a", 4, 1, 1), False, "replaced", None),
        (FileInfo("a", 4, 2, 2, "later"), EMPTY, False, "replaced", "replaced"),
        (FileInfo("a", 0, 2, 2, "later"), EMPTY, False, None, None),
        (FileInfo("a", 0, 2, 2, "later"), EMPTY, True, "new", "new"),
        (EMPTY, EMPTY, True, None, None),
    ],
)
def test_what_is_taken_and_what_is_marked_as_replaced(file, before, was_gone, by_default, without_on_change):
    def outcome(**keys):
        needs = [FileNeed(FileArrival(url="landing", **keys))]
        found = intake([Sighting(file, before, was_gone)], needs, None, lambda _: (), dict)
        return "replaced" if found.replaced == {"a"} else "new" if file in found.taken else None

    assert (outcome(), outcome(on_change=False)) == (by_default, without_on_change)
