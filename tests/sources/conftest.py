import pytest

from tocsin.sources.files.folder_events import FolderEvents


@pytest.fixture
def events():
    events = FolderEvents()
    yield events
    events.close()
