"""What takes days to come about: a release plays them on its own rig, and the present rig goes on."""

import subprocess
import sys
from contextlib import ExitStack, closing

import pytest

from tests.support.project import Project, clean_environment
from tests.support.rig import Rig
from tests.upgrade import stories
from tocsin.project.settings import require_settings


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def projects(request, release, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stories")
    made = {story: Project(folder / story.__name__) for story in stories.STORIES}
    with ExitStack() as stack:
        for story, project in made.items():
            settings = {}
            if request.param == "postgres":
                postgres = request.getfixturevalue("postgres")
                settings["db"] = postgres.new_database()
                stack.callback(postgres.drop, settings["db"])
            story().define(project, **settings)
        script = [sys.executable, "-P", stories.__file__, folder]
        subprocess.run(script, env=clean_environment(**release), check=True)
        yield made


@pytest.mark.parametrize("story", stories.STORIES)
def test_it_goes_on(projects, story, request, monkeypatch):
    if url := require_settings(projects[story].root, {}).db:  # Through a pooler, which allows the least.
        monkeypatch.setenv("TOCSIN_DB", request.getfixturevalue("pgbouncer").rerouted(url))
        monkeypatch.setenv("TOCSIN_DB_DIRECT", url)
    with closing(Rig(projects[story], story.upgraded_at)) as rig:
        story().after(rig)
