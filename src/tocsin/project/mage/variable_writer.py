"""Changing the `variables` in a pipeline's `metadata.yaml`, and nothing else in the file."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from tocsin.model.errors import ConflictError, NotFoundError
from tocsin.project import yaml_edit, yaml_file
from tocsin.project.layout import metadata_file


def change(
    root: Path, pipeline: str, put: Mapping[str, Any], drop: Iterable[str]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The variables before and after."""
    file = metadata_file(pipeline)
    document = yaml_file.read(root, file)
    if document is None:
        raise NotFoundError(f"there is no file {file}; only a pipeline in YAML can change its variables")
    text = document.text
    try:
        for name, value in put.items():
            text = yaml_edit.set_value(text, ("variables", name), value)
        for name in drop:
            text = yaml_edit.remove(text, ("variables", name))
    except yaml_edit.UneditableError as error:
        raise ConflictError(f"{file}: {error}") from None
    changed = document if text == document.text else yaml_file.parse(file, text)
    yaml_file.write(root, file, document.text, text)
    return document.data.get("variables") or {}, changed.data.get("variables") or {}
