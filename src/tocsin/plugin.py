"""What a package imports to add an executor, a table format, a file source or a secret store."""

from tocsin.executors.local.executor import LocalExecutor
from tocsin.executors.protocol import Event, Executor, ExecutorSetup, Exited, Finished, Reconsider
from tocsin.executors.secrets import SecretStore
from tocsin.model.fields import Section
from tocsin.model.observations import FileInfo, TablePoll, WatchError
from tocsin.model.resources import Reservation
from tocsin.sources.files.digests import ReadError
from tocsin.sources.files.remote import FileSource
from tocsin.sources.tables.registry import PluginSource, TableReader

__all__ = [
    "Event",
    "Executor",
    "ExecutorSetup",
    "Exited",
    "FileInfo",
    "FileSource",
    "Finished",
    "LocalExecutor",
    "PluginSource",
    "ReadError",
    "Reconsider",
    "Reservation",
    "SecretStore",
    "Section",
    "TablePoll",
    "TableReader",
    "WatchError",
]
