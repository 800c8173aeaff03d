"""What the benchmarks of scale share: either database, and what the kernel knows of a process."""

import os
import sys
import time
from contextlib import closing, contextmanager
from pathlib import Path

from sqlalchemy import create_engine, make_url

sys.path.append(str(Path(__file__).parents[1]))

from tests.support.postgres import Postgres
from tocsin.core.context import Context
from tocsin.project.settings import read_settings

DATABASES = ("sqlite", "postgres")
# As it is installed: the tests' server does not sync.
AS_INSTALLED = {"fsync": "on", "shared_buffers": "128MB"}


@contextmanager
def postgres(**settings):
    server = Postgres(**AS_INSTALLED | settings)
    try:
        yield server
    finally:
        server.close()


@contextmanager
def database_url(bench, kind):
    if kind == "sqlite":
        yield f"sqlite:///{bench.root}/.tocsin/tocsin.db"
    else:
        with postgres() as server:
            yield server.new_database()


@contextmanager
def sql(url):
    """A function that executes one statement beside the server, and returns its rows."""
    address = make_url(url.replace("postgresql:", "postgresql+psycopg:"))
    engine = create_engine(address, isolation_level="AUTOCOMMIT")
    with engine.connect() as connection:

        def execute(statement):
            result = connection.exec_driver_sql(statement, execution_options={"no_parameters": True})
            return result.all() if result.returns_rows else None

        execute.dialect = engine.dialect.name
        yield execute
    engine.dispose()


def open_node(bench):
    """The project in this process, with no loop running."""
    settings, _ = read_settings(bench.root, {})
    return closing(Context(bench.root, settings))


def family(pid):
    """The process and all below it."""
    children = "".join(file.read_text() for file in Path(f"/proc/{pid}/task").glob("*/children"))
    return [pid, *(each for child in children.split() for each in family(int(child)))]


def cpu_seconds(pid):
    """Of all its threads. Linux numbers a process's CPU clock by its id."""
    return time.clock_gettime(~pid << 3 | 2)


def megabytes(pid, field="VmRSS"):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1000


def open_files(pid):
    return len(os.listdir(f"/proc/{pid}/fd"))


def load():
    return f"load average {os.getloadavg()[0]:.1f}"
