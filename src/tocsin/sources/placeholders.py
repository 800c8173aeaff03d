"""`${VARIABLE}` in the settings of catalogs and storage, which keeps secrets out of the project's files."""

import os

from tocsin.model import placeholders
from tocsin.model.observations import WatchError


def filled_in(text: str, field: str) -> str:
    try:
        return placeholders.filled_in(text, os.environ)
    except placeholders.UnsetVariableError as unset:
        raise WatchError(f"{field} uses the variable {unset.name}, which is not set") from None
