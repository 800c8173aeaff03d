from datetime import timedelta

import pytest

from tocsin.engine.watcher import watcher


@pytest.fixture(autouse=True)
def _without_the_watchers_chores(monkeypatch):
    """These tests span days, and the chores would be most of their time."""
    for chore in ("REVIEW_CLAIMS_EVERY", "_PRUNE_EVERY"):
        monkeypatch.setattr(watcher, chore, timedelta(days=365))
