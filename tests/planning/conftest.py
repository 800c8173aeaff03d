import pytest

from tests.support.site import Site


@pytest.fixture
def site_at(rig_at):
    """The routes, over services on a clock that the test moves."""
    return lambda time="09:00": Site(rig_at(time))
