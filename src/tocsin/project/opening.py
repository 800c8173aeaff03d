"""Choosing the source of a project's pipelines."""

from collections.abc import Callable
from pathlib import Path

from tocsin.model.settings import Settings
from tocsin.project import layout
from tocsin.project.folder_source import FolderSource
from tocsin.project.source import Source


def open_source(root: Path, settings: Callable[[], Settings]) -> Source:
    if (bundle := layout.bundle_file(root, settings().bundle)) is None:
        return FolderSource(root, settings)
    from tocsin.project.databricks.source import BundleSource

    return BundleSource(root, bundle, settings)
