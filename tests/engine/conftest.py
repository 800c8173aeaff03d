"""The services' tests run on both databases."""

import pytest


@pytest.fixture
def rig_at(on_each_database, rig_at):
    return rig_at
