import pytest

from tocsin.watch.folder_events import FolderEvents


@pytest.fixture
def events():
    events = FolderEvents()
    yield events
    events.close()
