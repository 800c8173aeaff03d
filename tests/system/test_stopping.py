import os

from tests.support.project import function, gated, webhook
from tests.support.waiting import is_alive

STUBBORN = """
    import subprocess

    WRITER = "trap '' TERM; echo $$ > $0.pid; for i in $(seq 1200); do echo x >> $0.out; sleep 0.05; done"

    def spawn(name):
        subprocess.run(["sh", "-c", 'sh -c "$1" "$0" & wait', name, WRITER], start_new_session=True)
"""


def test_a_timeout_and_a_cancel_kill_a_grandchild_that_ignores_sigterm(project, serve):
    project.write("stubborn.py", STUBBORN)
    project.pipeline("etl", function("only", "stubborn:spawn"))
    project.triggers("etl", webhook(settings={"timeout": 5, "timeout_status": "cancelled"}))
    server = serve()
    cancelled = server.start_run("etl", name="cancelled")
    project.wait_for_file("cancelled.out")  # So the workers are warm before the timeout starts to count.
    timed = server.post(f"/triggers/{server.trigger('hook')['id']}/run", variables={"name": "timed"})["id"]

    server.post(f"/runs/{cancelled}/cancel")

    for name, run_id, reason in [
        ("cancelled", cancelled, "cancelled on request"),
        ("timed", timed, "timed out after 5 s"),
    ]:
        grandchild = int(project.wait_for_file(f"{name}.pid"))
        run = server.ended(run_id)
        assert not is_alive(grandchild)
        assert (run["status"], run["reason"]) == ("cancelled", reason)


def test_workers_have_a_group_each_but_one_session_whose_processor_time_they_share(project, serve):
    project.pipeline("etl", gated("one"), gated("other"))
    serve().start_run("etl")

    one, other = (int(project.wait_for_file(f"{name}.started")) for name in ("one", "other"))

    assert os.getpgid(one) != os.getpgid(other)
    assert os.getsid(one) == os.getsid(other)
