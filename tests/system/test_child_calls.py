import venv

from tests.support.project import command, function, gated
from tests.support.server import block_statuses
from tests.support.waiting import until

CALLS = """
    from concurrent.futures import ThreadPoolExecutor

    import tocsin

    def wait_for(child):
        print(tocsin.run_pipeline(child, {"n": 1}).status)

    def leave(child):
        print(tocsin.run_pipeline(child, wait=False).status)

    def tolerate():
        print(tocsin.run_pipeline("bad", check=False).status)
        try:
            tocsin.run_pipeline("god")
        except tocsin.RunPipelineError as error:
            print(error)

    def fan_out():
        with ThreadPoolExecutor(4) as pool:
            children = pool.map(lambda n: tocsin.run_pipeline("good", {"n": n}), range(4))
            print(*(child.id for child in children))

    def call_back():
        tocsin.run_pipeline("wait_for", {"child": "good"})
"""


def prepare(project, **settings):
    project.settings(concurrency=1, **settings)
    project.write("calls.py", CALLS)
    for name in ("wait_for", "leave", "tolerate", "fan_out", "call_back"):
        project.pipeline(name, function("call", f"calls:{name}"))
    project.pipeline("good")
    project.pipeline("bad", command("only", "exit 3"))
    project.pipeline("slow", gated("slow"))


def children_of(server, run_id):
    return server.items("/runs", parent_run_id=run_id)


def test_a_block_starts_children_on_a_single_worker(project, serve):
    prepare(project)
    server = serve()

    parent = server.run("wait_for", child="good")
    [child] = children_of(server, parent["id"])
    assert server.logs(parent) == "completed\n"
    assert (child["parent_block"], child["variables"]) == ("call", {"n": 1})
    assert child["execution_date"] == parent["execution_date"]

    assert "of 'bad' failed" in server.run("wait_for", child="bad")["reason"]
    assert "cycle: wait_for -> call_back -> wait_for" in server.run("wait_for", child="call_back")["reason"]
    assert server.logs(server.run("tolerate")) == "failed\nno pipeline is named 'god'; did you mean 'good'?\n"

    ids = server.logs(server.run("fan_out")).split()
    assert [server.get(f"/runs/{run_id}")["variables"]["n"] for run_id in ids] == [0, 1, 2, 3]

    parent = server.run("leave", child="slow")
    [child] = children_of(server, parent["id"])
    assert (parent["status"], server.logs(parent), child["finished_at"]) == ("completed", "queued\n", None)
    server.post(f"/runs/{child['id']}/cancel")

    waiting = server.start_run("wait_for", child="slow")
    until(lambda: block_statuses(server.get(f"/runs/{waiting}")) == {"call": "waiting"})
    server.post(f"/runs/{waiting}/cancel")
    family = [waiting, children_of(server, waiting)[0]["id"]]
    assert [server.ended(run_id)["status"] for run_id in family] == ["cancelled"] * 2


def test_in_a_bare_environment_a_waiting_block_finds_its_child_again_after_a_crash(project, serve, tmp_path):
    venv.create(tmp_path / "bare", symlinks=True)
    prepare(project, python=str(tmp_path / "bare"))
    server = serve()
    parent = server.start_run("wait_for", child="slow")
    project.wait_for_file("slow.started")

    server.kill()
    project.write("slow.go", "")
    server = serve()

    assert server.ended(parent)["status"] == "completed"
    assert [child["status"] for child in children_of(server, parent)] == ["completed"]
