"""The ledger's tests run on both databases."""

from datetime import timedelta

import pytest

from tests.support.shop import Shop
from tocsin.engine.watcher import watcher


@pytest.fixture
def rig_at(on_each_database, rig_at, monkeypatch):
    # These tests span days, and these chores would be most of their time.
    for chore in ("REVIEW_CLAIMS_EVERY", "_PRUNE_EVERY"):
        monkeypatch.setattr(watcher, chore, timedelta(days=365))
    return rig_at


@pytest.fixture
def shop(project):
    project.pipeline("gold")
    project.write("landing/baseline.csv", "x")
    return Shop(project)
