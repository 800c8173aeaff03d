"""The commands, against a real server."""

import re

from tests.support.commands import data, printed, tocsin
from tests.support.project import command, schedule
from tests.support.repairing import after, define


def test_a_backfill_with_a_failed_dependant_is_put_right_by_a_repair(project, serve):
    define(
        project, top=schedule("", "0 2 * * *", status="inactive"), middle=after("top"), last=after("middle")
    )
    project.pipeline("middle", command("only", "test -e mended"))
    serve()
    day = ("--from", "2024-01-01", "--to", "2024-01-01")

    code, out, _ = tocsin(project.root, "backfill", "top", *day, "--downstream", "--yes")
    assert code == 1
    assert "3 steps in 3 pipelines: 1 requested, 2 downstream" in out
    assert "Backfill 1 of top and 2 more: failed (1 step failed, 1 step held back)." in out
    assert re.search(r"last +downstream +held_back +it needs step 2", out), out

    assert "middle  failed; retries run 2" in printed(project.root, "repair", *day, "--preview")
    assert "states" in tocsin(project.root, "repair", "--state", "broken")[2]
    project.write("mended", "")
    assert "Repair 2 of middle: completed." in printed(project.root, "repair", *day, "--yes")
    assert data(project.root, "backfills", "show", 1, "--wait")["status"] == "completed"
    assert [step["state"] for step in data(project.root, "backfills", "steps", 2)] == ["completed"]
    assert printed(project.root, "repair", *day) == "Nothing to repair.\n"
