"""Where the project is."""

from __future__ import annotations

import os

from tocsin.runner.calls import Link

__all__ = ["get_repo_name", "get_repo_path"]


def get_repo_path(*_: object, absolute_path: bool = True, **__: object) -> str:
    assert Link.current is not None
    path: str = Link.current.job["built_ins"]["repo_path"]
    return path if absolute_path else os.path.basename(path)


def get_repo_name(*_: object, **__: object) -> str:
    return get_repo_path(absolute_path=False)
