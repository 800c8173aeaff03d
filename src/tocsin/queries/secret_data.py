"""Takes the secrets out of variables and events. Those are stored whole, since blocks need them so."""

import json
import re
from typing import Any

from tocsin.runner import masking
from tocsin.runner.secret_values import is_secret_field, without_passwords

_STARS = "***"
_HOLD_VALUES = ("default", "const", "enum", "examples")
# A long concurrency key is its start and a digest. The start may be a secret's, cut past knowing.
_START_OF_A_KEY = re.compile(r'(?<==)".{1,39}(?=\.\.\. \([0-9a-f]{24}\))')


def masked_text(text: str) -> str:
    return without_passwords(_START_OF_A_KEY.sub(_STARS, masking.known.text(text)))


def masked_schema(schema: Any, name: str) -> Any:
    """Of the variable `name`. The values in it are masked as that variable's would be."""
    if isinstance(schema, list):
        return [masked_schema(each, name) for each in schema]
    if not isinstance(schema, dict):
        return masked_text(schema) if isinstance(schema, str) else schema
    shown = {}
    for keyword, part in schema.items():
        if keyword == "properties" and isinstance(part, dict):
            shown[keyword] = {key: masked_schema(each, key) for key, each in part.items()}
        else:
            shown[keyword] = masked(part, name) if keyword in _HOLD_VALUES else masked_schema(part, name)
    return shown


def masked(data: Any, key: str = "") -> Any:
    """Without known secrets, the passwords in addresses, and the values of keys such as `password`."""
    whole = json.dumps(data, ensure_ascii=False, default=str)
    # One search for the known ones, as an event may list 100,000 files.
    text = without_passwords if masking.known.text(whole) == whole else masked_text

    def under(key: str, value: Any) -> Any:
        if isinstance(value, dict):
            return {under("", name): under(str(name), each) for name, each in value.items()}
        if isinstance(value, list | tuple):
            return [under(key, each) for each in value]
        if not isinstance(value, str | int) or isinstance(value, bool) or value == "":
            return value
        shown = _STARS if is_secret_field(key) else text(str(value))
        return value if shown == str(value) else shown

    return under(key, data)
