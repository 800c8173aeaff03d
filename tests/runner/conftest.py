import pytest

from tests.support.live import Live


@pytest.fixture
def live(project, monkeypatch):
    for name in ("PYTHONUNBUFFERED", "PYTHONDONTWRITEBYTECODE"):  # Either would hide a fault of the runner.
        monkeypatch.delenv(name, raising=False)
    opened = Live(project)
    yield opened
    opened.close()
