"""What is remembered about triggers that came from another scheduler."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Alias:
    """A trigger's id and token in the place that it came from."""

    source_key: str  # Names the original for good, whatever it is renamed to.
    trigger_id: int
    number: int
    token_digest: str | None
    # Of the trigger's own token at the import. Whatever replaces that token thereby ends the alias.
    own_token_digest: str
    revision: str  # Of the original's definition, when it was last taken.
