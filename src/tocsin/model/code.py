"""Which of the project's code a run executes."""

from typing import NamedTuple


class Pin(NamedTuple):
    version: str  # A digest of every code file's path and content.
    commit: str | None = None  # What git had checked out.
