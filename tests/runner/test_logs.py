import random

import pytest

from tests.support.project import command
from tests.support.waiting import until
from tocsin.queries import logs
from tocsin.runner.log_file import LogFile, LogReader, note_of_gap


def test_a_log_holds_everything_that_was_written_in_order(live):
    live.chain(
        """
        import ctypes, os, sys
        def first():
            print("out")
            print("err", file=sys.stderr)
            os.system("echo child")
            ctypes.CDLL(None).puts(b"from C")
        def second(): print("no newline", end="")
        """,
        "first",
        "second",
    )
    run = live.run()

    assert live.log(run, "first") == "out\nerr\nchild\nfrom C\n"
    assert live.log(run, "second") == "no newline"


def test_past_the_limit_a_log_keeps_its_start_and_its_end(project, live):
    project.settings(max_log_bytes=4000)
    project.pipeline("etl", command("flood", "echo start; head -c 30000000 /dev/zero | tr '\\0' x; echo end"))
    run = live.run()

    assert run.status == "completed"
    assert live.log(run).split("\n") == [
        "start",
        "x" * 2994,
        "[tocsin] 29,996,010 bytes left out here: max_log_bytes is 4,000",
        "x" * 996 + "end",
        "",
    ]


def test_bytes_that_are_not_text_are_kept_and_shown_as_marks(live):
    live.chain("import os\ndef say():\n    os.write(1, b'a\\xff\\n')\n    print('\\udc80')", "say")
    run = live.run()
    [item], _ = logs.read_page(live.context, logs.LogChoice(run.id), (0, 0), 10)

    assert live.log_bytes(run) == b"a\xff\n\\udc80\n"
    assert item.text == "a\ufffd\n\\udc80\n"


def test_pages_and_following_never_split_a_character(live):
    live.chain("def long(): print('€' * 800_000)\ndef short(): print('done')", "long", "short")
    choice, whole = logs.LogChoice(live.run().id), "€" * 800_000 + "\ndone\n"

    pages, start = [], (0, 0)
    while start:
        items, start = logs.read_page(live.context, choice, start, 10)
        pages.append("".join(item.text for item in items))
    follower, news = logs.Follower(live.context, choice), []
    while not follower.is_done:
        news += follower.poll()

    assert len(pages) == 3
    assert "".join(pages) == whole
    assert "".join(item.text for item in news if item.type == "log") == whole
    assert [item.type for item in news[-4:]] == ["attempt", "log", "attempt", "run"]


def test_a_print_can_be_read_while_the_block_runs(live):
    live.chain("import signal\ndef wait():\n    print('so far')\n    signal.pause()", "wait")
    run = live.get(live.start())

    assert until(lambda: live.log(run).endswith("\n") and live.log(run)) == "so far\n"
    assert live.get(run.id).status == "running"


@pytest.mark.parametrize("seed", range(20))
def test_a_reader_gets_each_byte_once_in_its_place_and_a_copy_made_from_it_is_equal(tmp_path, seed):
    chance, path, written = random.Random(seed), tmp_path / "log", b""
    log, copy = LogFile(str(path), 1000), LogFile(str(tmp_path / "copy"), 1000)
    reader, position = LogReader(lambda offset, size: path.read_bytes()[offset : offset + size]), 0
    for step in range(30):
        data = chance.randbytes(chance.choice([1, 20, 200, 600])) if step else note_of_gap(5, 1000)
        written += data
        log.write(data)
        log.flush()
        is_all = step < 29 and chance.random() < 0.5
        while not is_all:
            left_out, data, is_all = reader.next(chance.choice([7, 5000]))
            position += left_out + len(data)
            assert data == written[position - len(data) : position]
            copy.skip(left_out)
            copy.write(data)
    log.close()
    copy.close()

    assert position == len(written)
    assert path.read_bytes() == written[:750] + note_of_gap(len(written) - 1000, 1000) + written[-250:]
    assert (tmp_path / "copy").read_bytes() == path.read_bytes()
