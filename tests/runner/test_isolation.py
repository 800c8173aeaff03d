import gc
import json
import os
import signal
import subprocess
import sys
from contextlib import closing, suppress

import psutil
import pytest

from tests.support.live import last_error
from tests.support.project import command, function, gated
from tests.support.waiting import is_alive, until
from tocsin.core.context import Context
from tocsin.model.pipeline import Pipeline
from tocsin.model.requests import RunRequest
from tocsin.operations import runs
from tocsin.operations.local_run import solo_run
from tocsin.project.pipelines import read_pipeline
from tocsin.project.settings import require_settings

WITH_A_DAEMON = """
    import os, signal, subprocess

    def start():
        plain = subprocess.Popen(["sleep", "600"])
        daemon = subprocess.Popen(["sleep", "600"], start_new_session=True)
        with open("pids", "a") as file:
            print(os.getppid(), os.getpid(), plain.pid, daemon.pid, file=file)

    def start_and_wait(retry):
        if retry["attempts"] == 1:
            try:
                start()
                signal.pause()
            finally:
                print("cleaned up")
    """


def started_pids(project):
    """The fork-server, and the worker with what it started."""
    fork_server, *family = map(int, project.wait_for_file("pids").split())
    return fork_server, family


def test_a_shared_process_ends_with_its_last_block_and_after_a_failure(project, live):
    code = """
        import os, threading
        def late(name): threading.main_thread().join(), print("late", name)
        def step(block_uuid):
            threading.Thread(target=late, args=[block_uuid]).start()
            assert block_uuid != "fails"
            os.environ["SEEN"] = os.environ.get("SEEN", "") + block_uuid
            print(os.environ["SEEN"])
        """
    project.write("steps.py", code)
    project.pipeline(
        "etl",
        function("a", "steps:step"),
        function("b", "steps:step", ["a"]),
        function("never", "steps:step", ["b"], disabled=True),
        function("fails", "steps:step"),
        function("c", "steps:step", ["fails"], run_if="ALL_DONE"),
        run_pipeline_in_one_process=True,
    )
    run = live.run()

    assert live.log(run, "a") == "a\n"
    assert [live.log(run, "b").count(word) for word in ("ab\n", "late")] == [1, 2]
    assert live.log(run, "fails").endswith("late fails\n")
    assert live.log(run, "c") == "c\nlate c\n"


def test_what_a_block_leaves_running_is_dead_before_the_next_begins_and_the_log_says_so(project, live):
    project.pipeline(
        "etl",
        command("leave", "sleep 600 & echo $! > pid"),
        command("look", "! kill -0 $(cat pid)", ["leave"]),
    )
    assert live.printed(block="leave") == "[tocsin] The block left processes running. They are stopped now."


def test_own_process_draws_a_warning_and_a_graph_that_was_stored_with_it_opens(project):
    block = command("only", "true", own_process=True)
    project.pipeline("etl", block)
    read = read_pipeline(project.root, "etl")
    [problem] = read.problems

    assert (problem.severity, "remove it" in problem.message) == ("warning", True)
    assert Pipeline.model_validate_json(json.dumps({"blocks": [block]})).blocks == read.pipeline.blocks


def test_branches_execute_at_the_same_time(project, live):
    project.pipeline("etl", command("top", "true"), gated("left", ["top"]), gated("right", ["top"]))
    run_id = live.start()
    shells = [psutil.Process(int(project.wait_for_file(f"{name}.started"))) for name in ("left", "right")]

    assert shells[0].ppid() != shells[1].ppid()
    project.write("left.go", "")
    project.write("right.go", "")
    assert live.ended(run_id).status == "completed"


@pytest.mark.parametrize(
    ("death", "cause", "logged"),
    [
        ("ctypes.string_at(0)", "was killed by SIGSEGV", "in die"),
        ("os._exit(0)", "exited with code 0", "last words"),
        ("os.kill(os.getpid(), 9)", "was killed by SIGKILL", "last words"),
        ("os.kill(os.getpid(), 15)", "was killed by SIGTERM", "in die"),
        ("os.closerange(3, 1000)", "exited with code 1", "Bad file descriptor"),
    ],
)
def test_a_process_that_dies_fails_its_own_run_only(project, live, death, cause, logged):
    project.pipeline("other", gated("bystander"))
    other = live.start("other")
    live.chain(
        f"""
        import ctypes, os, resource
        def die():
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            print("last words")
            {death}
        """,
        "die",
    )
    run = live.run()
    project.write("bystander.go", "")

    assert last_error(run, "die") == f"the block's process {cause}"
    assert logged in live.log(run)
    assert live.ended(other).status == "completed"


def test_nothing_outlives_a_run(project, live):
    live.chain(WITH_A_DAEMON, "start")
    assert live.run().status == "completed"
    _, family = started_pids(project)
    until(lambda: not any(map(psutil.pid_exists, family)), "all are dead and reaped")


def test_a_cancelled_run_cleans_up_and_is_dead_when_it_says_so(project, live):
    live.chain(WITH_A_DAEMON, "start_and_wait")
    run_id = live.start()
    _, family = started_pids(project)
    runs.cancel(live.context, run_id)
    run = live.ended(run_id)

    assert run.status == "cancelled"
    assert not any(map(psutil.pid_exists, family))
    assert live.log(run).startswith("cleaned up\n")


def test_what_ignores_sigterm_is_killed(project, live):
    project.pipeline("etl", command("stubborn", "trap '' TERM; echo $$ > pid; exec sleep 600"))
    run_id = live.start()
    pid = int(project.wait_for_file("pid"))
    runs.cancel(live.context, run_id)

    assert live.ended(run_id).status == "cancelled"
    assert not is_alive(pid)


def test_nothing_outlives_the_engine(project, live):
    live.chain(WITH_A_DAEMON, "start_and_wait")
    live.start()
    fork_server, family = started_pids(project)
    live.close()
    assert not any(map(psutil.pid_exists, [fork_server, *family]))


def test_a_killed_fork_server_leaves_nothing_behind_and_the_block_starts_again(project, live):
    live.chain(WITH_A_DAEMON, "start_and_wait")
    run_id = live.start()
    fork_server, family = started_pids(project)
    os.kill(fork_server, signal.SIGKILL)

    assert [each.status for each in live.ended(run_id).blocks[0].attempts] == ["interrupted", "completed"]
    until(lambda: not any(map(is_alive, family)), "the worker's family dies")


def test_runs_leave_no_descriptors_or_processes_behind(project, live):
    project.write("steps.py", "import os\ndef parent(): print(os.getppid())\ndef die(): os._exit(1)")
    project.pipeline("etl", function("parent", "steps:parent"))
    project.pipeline("bad", command("left", "sleep 600 & echo left"), function("die", "steps:die"))
    fork_server = psutil.Process(int(live.printed()))

    for run_id in [live.start(name) for name in ("etl", "bad") * 15]:
        live.ended(run_id)

    # Four spare workers with three descriptors each, beside the standard streams, a socket and a pipe.
    until(lambda: (len(fork_server.children(recursive=True)), fork_server.num_fds()) == (4, 18), "tidiness")


def test_a_closed_engine_leaves_no_descriptors_behind(project, live):
    project.pipeline("etl")
    gc.collect()
    before = psutil.Process().num_fds()
    live.printed()
    live.close()
    assert psutil.Process().num_fds() <= before


def test_a_block_may_open_many_files_and_finds_stdin_empty(live):
    live.chain(
        """
        import os, resource, subprocess, sys
        def hoard():
            resource.setrlimit(resource.RLIMIT_NOFILE, (1500, 1500))
            print(max(os.open(os.devnull, os.O_RDONLY) for _ in range(1200)) > 1024)
        def read(): print(repr(sys.stdin.read()), subprocess.check_output(["cat"]))
        """,
        "hoard",
        "read",
    )
    assert live.printed() == "True\n'' b''"


def test_a_block_may_fork_and_use_process_pools(live):
    live.chain(
        """
        import multiprocessing, os
        def square(n): return n * n
        def pools():
            for method in ("fork", "spawn"):
                with multiprocessing.get_context(method).Pool(1) as pool:
                    print(pool.map(square, [2, 3]))
        def fork():
            if child := os.fork():
                os.waitpid(child, 0)
        def last(): print("once")
        """,
        "pools",
        "fork",
        "last",
    )
    assert live.printed() == "[4, 9]\n[4, 9]\nonce"


def test_exit_handlers_and_open_files_finish_even_when_the_command_ends_with_the_run(project):
    project.write(
        "steps.py",
        """
        import atexit, time
        unclosed = open("unclosed", "w")
        def step():
            unclosed.write("flushed")
            atexit.register(lambda: (time.sleep(0.3), unclosed.write(" at exit")))
        """,
    )
    project.pipeline("etl", function("step", "steps:step"))
    node = Context(project.root, require_settings(project.root, {}))
    with closing(node), solo_run(node, RunRequest(pipeline="etl")):
        pass
    assert project.read("unclosed") == "flushed at exit"


def test_a_low_limit_on_open_files_does_not_limit_the_workers(project, live):
    project.write("limited", f'#!/bin/sh\nulimit -Sn 32\nexec "{sys.executable}" "$@"\n').chmod(0o755)
    project.settings(python="./limited")
    meet = "echo >> arrived; until [ $(wc -l < arrived) -eq 12 ]; do sleep 0.05; done"
    project.pipeline("etl", *(command(f"branch {number}", meet) for number in range(12)))
    assert live.run().status == "completed"


def test_an_idle_spare_has_its_own_copy_of_its_memory_before_a_block_needs_it(live):
    def has_own_heap(process):
        with suppress(psutil.Error):
            return [each.shared_dirty for each in process.memory_maps() if each.path == "[heap]"] == [0]

    live.chain("import os\ndef parent(): print(os.getppid())", "parent")
    fork_server = psutil.Process(int(live.printed()))

    until(lambda: any(map(has_own_heap, fork_server.children())), "a spare with its own heap")
    assert int(live.printed()) == fork_server.pid


def test_a_worker_sees_a_thread_that_is_at_work_outside_python():
    script = """if True:
        import _thread, hashlib, os
        from tocsin.runner.process_tree import has_busy_threads

        assert not has_busy_threads()
        _thread.start_new_thread(hashlib.pbkdf2_hmac, ("sha256", b"", b"", 2**31 - 1))
        while not has_busy_threads():
            pass
        os._exit(0)
    """
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
