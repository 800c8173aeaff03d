"""The services' tests run on both databases.

On PostgreSQL they take several times as long, so a fixed sample does, unless FULL_SIZE is set.
"""

import os
from zlib import crc32

import pytest

_ONE_IN = 1 if "FULL_SIZE" in os.environ else 8


def pytest_generate_tests(metafunc):
    if "rig_at" in metafunc.fixturenames:
        is_in_sample = crc32(metafunc.function.__name__.encode()) % _ONE_IN == 0
        metafunc.parametrize("database", ["sqlite", "postgres"] if is_in_sample else ["sqlite"])


@pytest.fixture
def rig_at(database, request, rig_at):
    if database == "postgres":
        request.getfixturevalue("on_postgres")
    return rig_at
