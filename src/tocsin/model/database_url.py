"""The URL of a watched database. Its secrets are `${VARIABLE}` in the file, and are filled in late."""

import re
from collections.abc import Callable
from urllib.parse import quote

_VARIABLE = r"\$\{\w+\}"
# The password after the user's name, and query parameters that are named like secrets.
_SECRET = re.compile(
    r"(^[^:/]*://[^:/]*:)([^?]*|[^@]*)(?=@)|([?&][^=&]*(?:password|passwd|pwd|secret|token)=)([^&]*)",
    re.IGNORECASE,
)


def without_secrets(url: str) -> str:
    """For a model's field. The messages do not repeat the URL."""
    url = url.strip()
    if not re.fullmatch(rf"{_VARIABLE}|[\w+]+://.*", url):
        raise ValueError("must be an SQLAlchemy URL, such as postgresql://reader:${PASSWORD}@host/database")
    if not all(re.fullmatch(f"({_VARIABLE})?", secret) for secret in secrets_in(url)):
        raise ValueError("keep secrets out of files: write the password as ${VARIABLE}")
    return url


def secrets_in(url: str) -> list[str]:
    return [found[2] or found[4] or "" for found in _SECRET.finditer(url)]


def completed(url: str, fill: Callable[[str], str]) -> str:
    """A variable that stands for a secret may hold any character."""

    def value_of(variable: re.Match[str]) -> str:
        value = fill(variable[0])
        return quote(value, safe="", errors="surrogateescape") if variable[0] in secrets else value

    secrets = secrets_in(url)
    return re.sub(_VARIABLE, value_of, url)
