"""Keeps with a graph the files that shape its runs and are no code, so that an edit changes no run."""

import os
import re
from dataclasses import replace
from functools import lru_cache

from tocsin.core.context import Context
from tocsin.model.environment import is_file
from tocsin.model.pipeline import Pipeline
from tocsin.project import requirement_lists
from tocsin.project.source import Definition
from tocsin.runner import masking
from tocsin.runner.authoring.as_read import packed
from tocsin.runner.authoring.inputs import EXISTS, content_of, digest_of
from tocsin.runner.code_archive import SUFFIXES
from tocsin.runner.mage.io_config import IO_CONFIG
from tocsin.runner.secret_values import is_secret_field, is_secret_name, passwords_in

_MAX_FILE_BYTES = 2**20
_MAX_PACKED_BYTES = 2**18  # Of one pipeline. Each of its jobs carries them.
_KEY_WITH_VALUE = re.compile(r"""(?<![\w-])([\w-]{1,80})["']?[ \t]*[:=][ \t]*["']?[^\s"'=${]""")


def with_files_read(context: Context, definition: Definition) -> Definition | None:
    """None if a file is no longer what the graph was drawn from. Its Python file is then read again."""
    if not (definition.metadata and (pipeline := definition.metadata.pipeline)):
        return definition
    if (drawn_from := _drawn_from(context, definition)) is None:
        return None
    lists, watched = _lists(context, pipeline)
    found = {"drawn_from": drawn_from, "requirement_lists": lists}
    update = {key: each for key, each in found.items() if each != getattr(pipeline, key)}
    metadata = replace(definition.metadata, pipeline=pipeline.model_copy(update=update)) if update else None
    return replace(definition, metadata=metadata or definition.metadata, watched=watched)


def _lists(context: Context, pipeline: Pipeline) -> tuple[dict[str, str], list[str]]:
    """Those that may be stored, and the paths of all."""
    names = sorted(
        {*pipeline.requirements, *(name for each in pipeline.blocks for name in each.requirements)}
    )
    files = requirement_lists.files_in(context.root, filter(is_file, names), {})
    lists = [each for each in files if not each.path.endswith(".whl")]
    kept = {
        each.path: each.text
        for each in lists
        if not each.error and _may_store(context, each.path, each.text.encode())
    }
    return kept, [each.path for each in lists]


def _drawn_from(context: Context, definition: Definition) -> dict[str, tuple[str, str | None]] | None:
    found: dict[str, tuple[str, str | None]] = {}
    room = _MAX_PACKED_BYTES
    for path, digest in sorted(definition.inputs.items()):
        if path.endswith(SUFFIXES) or _is_for_credentials(path):
            continue
        found[path] = digest, None
        if digest and (content := content_of(whole := f"{context.root}/{path}", _MAX_FILE_BYTES)) is not None:
            if digest_of(content) != digest:
                return None
            may_store = os.path.isdir(whole) or _may_store(context, path, content)
            if may_store and len(text := _packed(content)) <= room:
                found[path], room = (digest, text), room - len(text)
    return found


_packed = lru_cache(maxsize=16)(packed)  # A loop makes many pipelines from one file.


def _is_for_credentials(path: str) -> bool:
    """A run must get the present ones."""
    name = os.path.basename(path.removesuffix(EXISTS))
    return name == IO_CONFIG or name.startswith(".env") or name.endswith(".env")


def _may_store(context: Context, path: str, content: bytes) -> bool:
    is_hidden = any(part.startswith(".") for part in path.split("/"))
    if len(content) > _MAX_FILE_BYTES or os.path.isabs(path) or is_hidden or context.code.is_ignored(path):
        return False
    return not _may_hold_a_secret(path, content.decode(errors="replace"))


def _may_hold_a_secret(path: str, text: str) -> bool:
    names = (*path.split("/")[:-1], *os.path.basename(path).split("."))
    return (
        any(is_secret_name(name.removesuffix("s")) for name in names)
        or "PRIVATE KEY-----" in text
        or any(map(is_secret_field, set(_KEY_WITH_VALUE.findall(text))))
        or not all(each.startswith("${") for each in passwords_in(text))
        or bool(masking.known.found_in(text))
    )
