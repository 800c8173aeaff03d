import pytest

from tests.support.site import Site


@pytest.fixture
def site(project, rig_at):
    project.pipeline("orders")
    return Site(rig_at())
