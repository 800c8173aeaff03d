"""`mage_ai` inside a run."""

import importlib.util
from datetime import UTC, datetime

from tests.support.live import last_error
from tests.support.project import command, gated
from tests.support.waiting import until
from tocsin.operations import runs

TRIGGER = "from mage_ai.orchestration.triggers.api import trigger_pipeline\n"


def test_it_cannot_be_imported_outside_a_run():
    assert importlib.util.find_spec("mage_ai") is None


def test_paths_secrets_profiles_and_files(project, block, live, monkeypatch):
    monkeypatch.setenv("TOCSIN_SECRET_DB_PASSWORD", "hunter2")
    profiles = """
    default: {POSTGRES_PASSWORD: "{{ mage_secret_var('db-password') }}"}
    older: {PostgreSQL: {database: shop}}
    """
    project.write("io_config.yaml", profiles)
    body = """
    import pandas, pickle, mage_ai.settings.repo
    from mage_ai.data_preparation.decorators import transformer
    from mage_ai.data_preparation.repo_manager import get_repo_path
    from mage_ai.data_preparation.shared.secrets import get_secret_value
    from mage_ai.io.config import ConfigFileLoader, ConfigKey
    from mage_ai.io.file import FileIO
    assert get_repo_path() == mage_ai.settings.repo.get_repo_path() == kwargs['repo_path']
    assert not hasattr(mage_ai.settings.repo, 'anything')
    assert get_secret_value('db-password') == ConfigFileLoader()[ConfigKey.POSTGRES_PASSWORD] == 'hunter2'
    assert get_secret_value('other') is None
    older = ConfigFileLoader(get_repo_path() + '/io_config.yaml', 'older')
    assert (older['POSTGRES_DBNAME'], 'POSTGRES_HOST' in older) == ('shop', False)
    for file in ('project/custom/../rows.csv', 'rows.parquet'):
        FileIO().export(pandas.DataFrame({'n': [1, 2]}), file, index=False)
        print(FileIO().load(file).to_dict('list'))
    ConfigFileLoader(profile='absent')
    """
    project.pipeline("etl", block("load", body))
    run = live.run()
    assert "io_config.yaml has no profile 'absent'; it has default, older" in last_error(run, "load")
    assert live.log(run).splitlines()[:3] == [
        "[tocsin] the secret 'other' has no value: set TOCSIN_SECRET_OTHER where Tocsin starts",
        "{'n': [1, 2]}",
        "{'n': [1, 2]}",
    ]


def test_what_is_not_supplied_says_what_to_install(project, block, live):
    for code, name in {
        "from mage_ai.io.bigquery import BigQuery": "mage_ai.io.bigquery",
        "from mage_ai.io import s3": "mage_ai.io.s3",
        "import mage_ai.data_cleaner.transformer_actions": "mage_ai.data_cleaner",
        "from mage_ai.io.config import AWSSecretLoader": "mage_ai.io.config.AWSSecretLoader",
    }.items():
        project.pipeline("etl", block("load", code))
        advice = f"Tocsin does not supply {name}. Install Mage where blocks run: pip install mage-ai"
        assert advice in last_error(live.run(), "load")


def test_what_is_not_supplied_comes_from_the_real_package(project, block, live, monkeypatch):
    for file, code in {
        "__init__.py": "",
        "io/__init__.py": "",
        "io/config.py": "print('loading')\nclass ConfigFileLoader: ...\ndef extra(): return ConfigFileLoader",
        "io/bigquery.py": "from mage_ai.io.config import ConfigKey\nKEY = ConfigKey.GOOGLE_LOCATION",
    }.items():
        project.write(f"../libraries/mage_ai/{file}", code)
    monkeypatch.setenv("PYTHONPATH", str(project.root.parent / "libraries"))
    body = """
    import os
    from mage_ai.io.bigquery import KEY
    from mage_ai.io.config import ConfigFileLoader
    from mage_ai.settings.repo import get_repo_path
    print(KEY, os.environ['MAGE_REPO_PATH'] == get_repo_path())
    from mage_ai.io.config import extra
    print(extra() is ConfigFileLoader, ConfigFileLoader(config={'A': 1})['A'])
    """
    project.pipeline("etl", block("load", body))
    assert live.printed().splitlines() == ["GOOGLE_LOCATION True", "loading", "True 1"]


def test_trigger_pipeline_starts_children_and_raises_as_mage_does(project, block, live):
    project.pipeline("child", command("work", 'test "$TOCSIN_VAR_day" = 2027-01-02'))
    body = """
    import datetime
    print(trigger_pipeline('child', variables={'day': datetime.date(2027, 1, 2)}, check_status=True).status)
    print(trigger_pipeline('child', check_status=True, verbose=False).status.value)
    print(trigger_pipeline('child', verbose=False).status == 'initial')
    trigger_pipeline('child', check_status=True, error_on_failure=True, verbose=False)
    """
    project.pipeline("etl", block("call", f"    {TRIGGER}{body}"))
    run = live.run()
    assert live.log(run).splitlines()[:4] == [
        "[tocsin] Started run 2 of 'child'.",
        "completed",
        "failed",
        "True",
    ]
    assert "run 5 of 'child' failed" in last_error(run, "call")
    assert live.get(2).parent_run_id == run.id


def test_a_wait_for_a_child_can_time_out_and_a_cancelled_child_never_raises(project, block, live):
    project.pipeline("child", gated("work"))
    body = """
    try:
        trigger_pipeline('child', check_status=True, poll_timeout=0.01, verbose=False)
    except TimeoutError as error:
        print(error)
    print(trigger_pipeline('child', check_status=True, error_on_failure=True, verbose=False).status)
    """
    project.pipeline("etl", block("call", f"    {TRIGGER}{body}"), command("after", "echo on", ["call"]))
    parent = live.start()
    until(lambda: (path := project.root / "work.started").exists() and len(path.read_text().split()) == 2)
    runs.cancel(live.context, 3)
    assert live.log(live.ended(parent)).splitlines() == [
        "run 2 of 'child' has not ended after 0.01 s",
        "cancelled",
        "on",
    ]
    assert live.get(2).status == "running"


def test_check_status_looks_at_the_newest_run_in_its_window(project, block, live):
    project.pipeline("other", command("first", "true"), command("second", "test $TOCSIN_VAR_ok", ["first"]))
    body = """
    from datetime import datetime
    from mage_ai.orchestration.run_status_checker import check_status
    for pipeline, hour, keys in [
        ('other', 5, {}), ('other', 6, {}), ('other', 7, {'hours': 0.5}), ('other', 8, {}),
        ('other', 8, {'block_uuid': 'first'}), ('other', 8, {'block_uuid': 'frist'}), ('nothing', 8, {}),
    ]:
        try:
            print(check_status(pipeline, datetime(2027, 1, 1, hour), **keys))
        except Exception as error:
            print(error)
    """
    project.pipeline("etl", block("ask", body))
    live.run("other", execution_date=datetime(2027, 1, 1, 8, tzinfo=UTC))
    live.run("other", execution_date=datetime(2027, 1, 1, 6, tzinfo=UTC), variables={"ok": 1})
    assert live.printed().splitlines() == [
        "False",
        "True",
        "False",
        "run 1 of 'other' is failed",
        "True",
        "pipeline 'other' has no block 'frist'; did you mean 'first'?",
        "no pipeline is named 'nothing'",
    ]


def test_variables_are_kept_in_the_pipelines_file_and_outputs_can_be_fetched(project, block, live):
    manager = "from mage_ai.data_preparation import variable_manager as m\n"
    write = "m.set_global_variable('etl', 'mark', kwargs['mark'] + 1)\n"
    write += "m.set_global_variable('etl', 'given', 'new')"
    read = "print(kwargs['mark'], kwargs['given'], m.get_global_variable('etl', 'given'), 'old' in kwargs)\n"
    read += (
        "print(m.get_variable('etl', 'write', 'output_1'), len(m.get_variable('other', 'big', 'output_0')))"
    )
    project.pipeline("other", block("big", "return 'x' * 9000"))
    project.pipeline(
        "etl",
        block("write", f"{manager}{write}\nm.delete_global_variable('etl', 'old')\nreturn 'a', 'b'"),
        block("read", manager + read, ["write"]),
    )
    file = "pipelines/etl/metadata.yaml"
    start = project.read(file) + "variables:\n  mark: 1  # The newest row.\n"
    project.write(file, start + "  old: 0\n")
    live.run("other")

    assert live.printed(variables={"given": "request"}).splitlines() == ["2 request new False", "b 9000"]
    assert live.printed().splitlines()[0] == "3 new new False"
    assert project.read(file) == start.replace("mark: 1", "mark: 3") + "  given: new\n"


def test_no_variable_is_written_with_write_files_false(project, block, live):
    write = "from mage_ai.data_preparation import variable_manager as m\nm.set_global_variable('etl', 'a', 1)"
    project.settings(write_files=False)
    project.pipeline("etl", block("write", write))
    before = project.read("pipelines/etl/metadata.yaml")
    assert "write_files is false" in live.run("etl").reason
    assert project.read("pipelines/etl/metadata.yaml") == before
