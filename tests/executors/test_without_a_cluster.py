import io
import os
import socket
import stat
import subprocess
import sys
import tarfile

import pytest

from tests.support.live import Live
from tests.support.project import command
from tests.support.waiting import until
from tocsin.executors.ray import packaging
from tocsin.executors.ray.executor import gateway_environment
from tocsin.model.pipeline import Pipeline
from tocsin.model.resources import LOCAL, Reservation, reservation_of
from tocsin.model.settings import Settings
from tocsin.model.validation import check
from tocsin.operations import runs


def test_runs_wait_with_the_reason_and_local_ones_pass_them(project):
    live = Live(project)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        project.settings(concurrency=1, ray={"address": address})
        project.pipeline("far", executor="ray")
        project.pipeline("mixed", command("here", "true"), command("there", "true", ["here"], executor="ray"))
        project.pipeline("near")
        try:
            waiting = [live.start("far"), live.start("far"), live.start("mixed")]
            reason = f"waiting: the Ray cluster at {address} cannot be used: connection refused"
            until(lambda: [live.get(run).reason for run in waiting] == [reason] * 3, "the reasons")

            assert live.run("near").status == "completed"
            assert [live.get(run).status for run in waiting] == ["queued", "queued", "running"]
            assert [block.status for block in live.get(waiting[2]).blocks] == ["completed", "pending"]
            for run in waiting:
                runs.abort(live.context, run)
            assert [live.ended(run).status for run in waiting] == ["cancelled"] * 3
        finally:
            live.close()


@pytest.mark.parametrize("address", ["local", "auto", "", "head", "head:0", "ray://head:10001"])
def test_an_address_that_could_start_or_guess_a_cluster_is_refused(address):
    settings, [fault] = check(Settings, {"ray": {"address": address}})

    assert settings is None
    assert str(fault).startswith("ray.address: must be the host and port")


@pytest.mark.parametrize(
    ("resources", "message"),
    [
        ({"memory": 4}, "resources.memory: 4 is less than a kilobyte"),
        ({"memory": "4 gigs"}, "resources.memory: '4 gigs' is not a size"),
        ({"gpu": 1.5}, "resources.gpu: must be a whole number"),
        ({"cpu": -1}, "resources.cpu: -1 is not a number"),
        ({"cpu": True}, "resources.cpu: True is not a number"),
    ],
)
def test_bad_requests_are_named(resources, message):
    assert str(check(Pipeline, {"resources": resources})[1][0]).startswith(message)


def test_the_nearest_level_decides_key_by_key():
    project = Settings(executor="ray", resources={"cpu": 4, "memory": "1GB"})
    pipeline = Pipeline(
        resources={"memory": "1.5 GiB"},
        blocks=[
            command("a", "true", resources={"gpu": 0.5, "cpu": 0}),
            command("b", "true", executor="local"),
        ],
    )
    stored = Pipeline.model_validate(pipeline.written())

    assert [reservation_of(block, stored, project) for block in stored.blocks] == [
        Reservation("ray", 0, 0.5, 3 * 2**29),
        LOCAL,
    ]


def test_what_is_shipped(project, tmp_path):
    left_out = [
        ".git/HEAD",
        ".tocsin/tocsin.db",
        "state/log",
        "env/pyvenv.cfg",
        "env/lib/x.py",
        "tocsin.yaml",
    ]
    left_out += ["etl/__pycache__/a.pyc", "etl/big.parquet", "data/raw/a.csv"]
    kept = ["etl/données.py", "etl/data/raw/kept.csv"]
    for file in left_out + kept:
        project.write(file, file)
    (tmp_path / "library").mkdir()
    (tmp_path / "library/util.py").write_text("library/util.py")
    for link, target in {"library": "../library", "etl/loop": "..", "broken": "nothing"}.items():
        (project.root / link).symlink_to(target)
    os.mkfifo(project.root / "pipe")

    entries = packaging.survey(
        str(project.root), [str(project.root / "state")], ["*.parquet", "data/raw/"], 1000
    )
    with tarfile.open(fileobj=io.BytesIO(packaging.pack(str(project.root), entries))) as archive:
        shipped = {each.name: archive.extractfile(each).read().decode() for each in archive if each.isfile()}

    assert shipped == {file: file for file in [*kept, "library/util.py"]}


def test_the_runs_version_of_the_code_is_shipped_with_todays_data(project, rig_at):
    for file in ("edited.py", "gone/removed.py", "excluded/a.py", "rows.csv"):
        project.write(file, "old")
    project.pipeline("etl")
    rig, root = rig_at(), str(project.root)
    version = packaging.version_of(root, rig.job(rig.start_run("etl"))["code"])
    for file in ("edited.py", "added.py", "rows.csv"):
        project.write(file, "new")
    (project.root / "gone/removed.py").unlink()

    exclude = ["excluded/", "pipelines"]
    packed = packaging.pack(root, packaging.survey(root, [], exclude, 1000), version, exclude)
    with tarfile.open(fileobj=io.BytesIO(packed)) as archive:
        shipped = {each.name: archive.extractfile(each).read() for each in archive if each.isfile()}
    assert shipped == {"edited.py": b"old", "gone/removed.py": b"old", "rows.csv": b"new"}


def shipped_files(root, include=()):
    entries = packaging.survey(str(root), [], [], 10_000, include)
    return {entry.name for entry in entries if not stat.S_ISDIR(entry.mode)}


@pytest.mark.parametrize("is_a_clone", [True, False])
def test_env_files_and_what_git_ignores_stay_at_home_unless_named(project, is_a_clone):
    project.write(".gitignore", "[z-a]\n*.pem\n!public.pem\n/keys/\n")
    project.write("etl/.gitignore", "local.py\n!own.pem\n")
    home = {".env", "etl/.env.prod", "a.pem", "etl/deep/b.pem", "keys/c", "keys/models/d.bin", "etl/local.py"}
    sent = {"public.pem", "etl/own.pem", "local.py", "etl/keys/e"}
    for file in home | sent:
        project.write(file, "text")
    if is_a_clone:
        subprocess.run(["git", "init", "-q"], cwd=project.root, check=True)
    sent |= {".gitignore", "etl/.gitignore"}

    assert shipped_files(project.root) == sent
    assert shipped_files(project.root, [".env", "keys/models"]) == sent | {".env", "keys/models/d.bin"}


def test_git_says_what_it_ignores_from_elsewhere_and_what_it_tracks(project, tmp_path):
    (tmp_path / ".gitignore").write_text("*.pem\n")
    project.write(".gitignore", "data/\n")
    for file in ["a.pem", "notes.txt", "data/dump.csv", "data/lookup.csv", ".env"]:
        project.write(file, "text")
    subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)
    (tmp_path / ".git/info/exclude").write_text("notes.txt\n")
    subprocess.run(["git", "add", "-f", "data/lookup.csv", ".env"], cwd=project.root, check=True)

    assert shipped_files(project.root) == {".gitignore", "data/lookup.csv"}


def test_a_project_that_an_outer_repository_ignores_is_shipped(project, tmp_path):
    (tmp_path / ".gitignore").write_text("*\n")
    project.write("etl/steps.py", "text")
    subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)

    assert shipped_files(project.root) == {"etl/steps.py"}


def test_under_uv_run_ray_adds_no_folder_of_its_own_to_what_is_shipped(tmp_path):
    asking = "from ray._private.worker import _maybe_modify_runtime_env as hook; print(hook({}, False))"
    uv = [f"{sys.prefix}/bin/uv", "run", "--offline", "--no-project", sys.executable, "-c", asking]
    answer = subprocess.run(uv, cwd=tmp_path, env=gateway_environment(), capture_output=True, text=True)

    assert answer.stdout.strip() == "{}", answer.stderr
