"""Choosing the source of a project's pipelines."""

from collections.abc import Callable
from pathlib import Path

from tocsin.model.settings import Settings
from tocsin.project.folder_source import FolderSource
from tocsin.project.source import Source


def open_source(root: Path, settings: Callable[[], Settings]) -> Source:
    return FolderSource(root, settings)
