from contextlib import closing

import pytest

from tests.support.cluster import Cluster


@pytest.fixture
def cluster(project, on_postgres):
    with closing(Cluster(project)) as made:
        yield made
