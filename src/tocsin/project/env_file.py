"""A project's `.env`."""

import io
import os
import re
from contextlib import suppress
from pathlib import Path

from tocsin.model.errors import Problem
from tocsin.project import yaml_file
from tocsin.runner import masking
from tocsin.runner.secret_values import secrets_under

ENV_FILE = ".env"
_NAME = re.compile(r"[\w.-]+")
_loaded: set[Path] = set()


def load(root: Path) -> list[Problem]:
    """Add its variables to the environment, once. Those that are set stay. A faulty file adds none."""
    if root in _loaded or not (root / ENV_FILE).is_file():  # It may be a virtual environment.
        return []
    import dotenv.main
    import dotenv.parser

    try:
        text = (yaml_file.read_text(root, ENV_FILE) or "").removeprefix("\ufeff")
    except yaml_file.UnreadableError as error:
        return [error.problem]
    problems = [
        Problem(ENV_FILE, _line_of(*each.original), "", "is not NAME=value, or leaves a quote open")
        for each in dotenv.parser.parse_stream(io.StringIO(text))
        if each.error or "\0" in each.original.string or (each.key and not _NAME.fullmatch(each.key))
    ]
    if not problems:
        _loaded.add(root)
        # A block can read the file, so a value that the environment overrides is a secret too.
        mask_secrets(root)
        for name, value in dotenv.main.DotEnv(None, io.StringIO(text), override=False).dict().items():
            if value is not None:  # As bytes, since the locale may lack its characters.
                os.environb.setdefault(name.encode(), value.encode(errors="surrogateescape"))
    return problems


def forget(root: Path) -> None:
    """For a caller that has put the environment back as it was."""
    _loaded.discard(root)


def mask_secrets(root: Path) -> None:
    import dotenv

    with suppress(yaml_file.UnreadableError):
        text = (yaml_file.read_text(root, ENV_FILE) or "").removeprefix("\ufeff")
        masking.known.add(secrets_under("", dotenv.dotenv_values(stream=io.StringIO(text))))


def _line_of(statement: str, first_line: int) -> int:
    """The parser counts the blank lines before a statement as part of it."""
    return first_line + statement[: len(statement) - len(statement.lstrip())].count("\n")


def keep_out_of_git(root: Path) -> bytes | None:
    """What `.gitignore` must hold, unless it does."""
    file = root / ".gitignore"
    before = file.read_bytes() if file.is_file() else b""
    if {ENV_FILE, f"/{ENV_FILE}"} & set(os.fsdecode(before).splitlines()):
        return None
    return before + (b"\n" if before and not before.endswith(b"\n") else b"") + f"{ENV_FILE}\n".encode()
