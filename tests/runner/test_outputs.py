from tests.support.live import last_error
from tests.support.project import function


def test_frames_and_arrays_survive_the_disk_and_a_new_server(project, live):
    live.chain(
        """
        import os
        import numpy, pandas, polars

        def load():
            frame = pandas.DataFrame(
                {0: pandas.Categorical(["a", "b"]), "cells": [{"k": 1}, None]},
                index=pandas.date_range("2027-01-01", periods=2, tz="Europe/Paris"),
            )
            columns = numpy.asfortranarray(numpy.arange(2_000_000).reshape(1000, -1))
            return {"pandas": frame, "polars": polars.DataFrame({"n": [1, None]}), "numpy": columns}

        def check(given):
            assert os.path.exists("mended")
            wanted = load()
            pandas.testing.assert_frame_equal(given["pandas"], wanted["pandas"])
            assert given["polars"].equals(wanted["polars"])
            numpy.testing.assert_array_equal(given["numpy"], wanted["numpy"])
            given["numpy"][0, 0] = 1
        """,
        "load",
        "check",
    )
    failed = live.run()
    live.close()
    project.write("mended", "")
    run = live.retry(failed)

    assert run.status == "completed", live.log(run)
    assert [len(block.attempts) for block in run.blocks] == [1, 2]


def test_a_block_that_changes_its_input_does_not_change_its_siblings(project, live):
    project.write(
        "steps.py",
        """
        def load(): return ["as loaded"]
        def spoil(rows): rows.clear()
        def show(rows, _): print(rows)
        """,
    )
    project.pipeline(
        "etl",
        function("load", "steps:load"),
        function("spoil", "steps:spoil", ["load"]),
        function("show", "steps:show", ["load", "spoil"]),
    )
    assert live.printed() == "['as loaded']"


def test_an_output_that_cannot_be_stored_fails_only_if_a_block_needs_it(live):
    code = "import threading\ndef give(): return [bytes(10**6), threading.Lock()]\ndef take(value): pass"
    live.chain(code, "give", "take")
    assert last_error(live.run(), "give").startswith("the list that the block returned cannot be stored")

    live.chain(code, "give")
    assert "No block needs it" in live.printed()
    assert not list(live.context.files.folder.rglob("*.pickle"))


def test_an_output_that_the_disk_refuses_fails_even_the_last_block(live):
    live.chain(
        """
        from resource import RLIMIT_FSIZE, setrlimit

        def give():
            setrlimit(RLIMIT_FSIZE, (10**4, 10**4))
            return bytes(10**5)
        """,
        "give",
    )
    run = live.run()

    assert run.status == "failed"
    assert last_error(run, "give").endswith("File too large")
    assert not list(live.context.files.folder.rglob("*.pickle"))


def test_a_lost_output_names_the_block_to_retry_from(project, live):
    live.chain("def give(): return bytes(10**5)\ndef take(value): open('mended')", "give", "take")
    failed = live.run()
    project.write("mended", "")
    [stored] = live.context.files.folder.rglob("*.pickle")
    stored.unlink()

    assert "the output of block 'give' cannot be read" in last_error(live.retry(failed), "take")
    assert live.retry(failed, from_block="give").status == "completed"


def test_a_blocks_name_cannot_choose_where_its_files_go(project, live):
    project.write("steps.py", "def give(block_uuid):\n    print(block_uuid)\n    return bytes(10**5)")
    names = ["../../a", "__/__/a", "é" * 255]
    project.pipeline("etl", *(function(name, "steps:give") for name in names))
    run = live.run()

    assert [live.log(run, name).strip() for name in names] == names
    assert len(list((live.context.files.folder / "1").iterdir())) == 6
