"""A change to a pipeline's state, and the request for one."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from pydantic import Field

from tocsin.model.fields import Section

KEPT_CHANGES = 1000  # For each pipeline, beside the latest of every key that it has.


@dataclass(frozen=True, kw_only=True)
class StateChange:
    id: int = 0
    pipeline: str
    key: str
    value: str | None  # JSON. None if the key was cleared.
    at: datetime
    run_id: int | None = None
    execution_date: datetime | None = None  # That run's.
    actor: str | None = None  # Without a run.
    secrets: tuple[str, ...] = field(default=(), repr=False)  # The known ones that it holds.

    @property
    def author(self) -> str:
        return f"run {self.run_id}" if self.run_id else f"'{self.actor}'"


class StateEdit(Section):
    set: dict[str, Any] = Field(default_factory=dict)
    clear: tuple[str, ...] = ()
    clear_all: bool = Field(default=False, description="Every key that `set` does not give.")
    if_unchanged: dict[str, int | None] = Field(
        default_factory=dict,
        description="Refuse the edit unless each of these keys still has this `id`. Null stands for absent.",
    )
