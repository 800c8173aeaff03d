"""`${VARIABLE}` in the catalog's settings, which keeps secrets out of the project's files."""

import os
import re

from tocsin.model.observations import WatchError

_VARIABLE = re.compile(r"\$\{(\w+)\}")


def filled_in(text: str, field: str) -> str:
    for name in _VARIABLE.findall(text):
        if name not in os.environ:
            raise WatchError(f"{field} uses the variable {name}, which is not set")
    return _VARIABLE.sub(lambda variable: os.environ[variable[1]], text)
