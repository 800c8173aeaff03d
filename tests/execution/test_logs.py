from tests.support.project import command
from tests.support.waiting import until
from tocsin.services.viewing import logs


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
    [item], _ = logs.read_page(live.node, logs.LogChoice(run.id), (0, 0), 10)

    assert live.log_bytes(run) == b"a\xff\n\\udc80\n"
    assert item.text == "a\ufffd\n\\udc80\n"


def test_pages_and_following_never_split_a_character(live):
    live.chain("def long(): print('€' * 800_000)\ndef short(): print('done')", "long", "short")
    choice, whole = logs.LogChoice(live.run().id), "€" * 800_000 + "\ndone\n"

    pages, start = [], (0, 0)
    while start:
        items, start = logs.read_page(live.node, choice, start, 10)
        pages.append("".join(item.text for item in items))
    follower, news = logs.Follower(live.node, choice), []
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
