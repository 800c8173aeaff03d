import shutil

import pytest

from tocsin.model.errors import UnavailableError


def test_nothing_is_accepted_once_the_state_folder_has_been_deleted(project, rig_at):
    project.pipeline("etl")
    rig = rig_at()

    shutil.rmtree(project.root / ".tocsin")

    with pytest.raises(UnavailableError, match="was deleted or replaced"):
        rig.start_run("etl")
