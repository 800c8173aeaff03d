"""Items that each take all the outputs of another repeated block."""

import pytest

from tests.support.answers import finish_with, items
from tests.support.project import command, function
from tocsin.engine.dispatcher import job_spec

STEPS = """
def shops(): return ["eu", "us", "jp"]
def size(shop): return shop * (3000 if shop == "us" else 1)
def share(shop, size, earlier):
    print([len(each) for each in size], size == earlier["size"]["output"], earlier["size"]["status"])
"""


@pytest.mark.parametrize("has_bucket", [False, True])
def test_each_gets_the_whole_list_in_order(project, live, monkeypatch, request, has_bucket):
    monkeypatch.setattr(job_spec, "LONGEST_LIST_IN_A_JOB", 2)
    if has_bucket:
        minio = request.getfixturevalue("minio")
        project.settings(storage_url=f"{minio.url}/lists", storage=minio.storage)
    project.write("steps.py", STEPS)
    project.pipeline(
        "etl",
        function("shops", "steps:shops", dynamic=True),
        function("size", "steps:size", ["shops"], reduce_output=True),
        function("share", "steps:share", ["shops", "size"], reads="size"),
    )
    assert live.printed().splitlines() == ["[2, 6000, 2] True completed"] * 3


def test_a_job_is_no_larger_for_a_longer_list_and_all_share_one_file(project, rig_at):
    count = job_spec.LONGEST_LIST_IN_A_JOB + 1
    project.pipeline(
        "etl",
        command("list", "x", dynamic=True),
        command("first", "x", ["list"], reduce_output=True),
        command("second", "x", ["list", "first"], reads="first"),
    )
    rig = rig_at()
    rig.start_run("etl")
    finish_with(rig, 1, "list", items=items(*map(str, range(count))))
    for number in range(count):
        rig.finish(1, f"first:{number}")
    inputs = [rig.job(*each)["inputs"] for each in rig.executing]
    assert list(map(len, inputs)) == [3] * count
    assert len({source["file"] for each in inputs for source in each[1:]}) == 1
