import shutil

import pytest

from tests.support.project import webhook
from tests.support.site import Site, items, ok
from tocsin.model.errors import UnavailableError
from tocsin.store.triggers import triggers


def test_nothing_is_accepted_once_the_state_folder_has_been_deleted(project, rig_at):
    project.pipeline("etl")
    rig = rig_at()

    shutil.rmtree(project.root / ".tocsin")

    with pytest.raises(UnavailableError, match="was deleted or replaced"):
        rig.start_run("etl")


def test_names_sort_by_their_bytes_and_any_text_can_be_stored_or_asked_for(on_each_database, project, rig_at):
    for name in ("b", "a_b", "B", "ab"):
        project.pipeline(name)
    project.triggers("b", webhook(tags=["kept"], variables={"text": "a\0b"}))
    site = Site(rig_at())
    run_id = site.rig.call()
    site.rig.finish(run_id, error="a\0b")

    assert [each["name"] for each in items(site.admin, "/pipelines")] == ["B", "a_b", "ab", "b"]
    assert ok(site.admin.get(f"/runs/{run_id}"))["variables"]["text"] == "a\0b"
    assert items(site.admin, "/runs", pipeline="b\0") == []
    with site.rig.context.db.read() as connection:
        assert triggers.tag_counts(connection, None, None) == {"kept": 1}
