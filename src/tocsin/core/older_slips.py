"""Misspelt, misplaced and repeated keys in the settings, which an earlier release let pass.

Settings are not stored, so at a start there are no last good ones. A database that has run with such
a slip goes on with it, and alerts. Any other slip stops the start, as every error in the settings does.
"""

import json
from collections.abc import Iterable

from tocsin.model.errors import Problem, TocsinError, error_text
from tocsin.store import project_state
from tocsin.store.db.database import Connection

_FACT = "older_slips"


def admit(connection: Connection, problems: list[Problem], is_new_database: bool) -> None:
    slips = _slips(problems)
    older = json.loads(project_state.ensure(connection, _FACT, json.dumps([] if is_new_database else slips)))
    if not set(slips) <= set(older):
        raise TocsinError(error_text(problems))
    if slips != older:
        project_state.put(connection, _FACT, json.dumps(slips))


def _slips(problems: Iterable[Problem]) -> list[str]:
    return sorted({f"{each.file}: {each.field}" for each in problems if each.severity == "error"})
