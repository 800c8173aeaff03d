from tests.support.project import command, gated
from tests.support.waiting import is_alive, until


def test_a_killed_server_resumes_at_the_interrupted_block(project, serve):
    project.pipeline(
        "etl",
        command("first", "echo ran >> first.ran"),
        gated("middle", after=["first"]),
        command("last", "echo ran >> last.ran", after=["middle"]),
    )
    server = serve()
    run_id = server.start_run("etl")
    shell = int(project.wait_for_file("middle.started"))

    server.kill()
    until(lambda: not is_alive(shell), "the block dies with the server")
    project.write("middle.go", "")
    run = serve().ended(run_id)

    assert run["status"] == "completed"
    assert [[each["status"] for each in block["attempts"]] for block in run["blocks"]] == [
        ["completed"],
        ["interrupted", "completed"],
        ["completed"],
    ]
    assert project.read("first.ran") == project.read("last.ran") == "ran\n"
