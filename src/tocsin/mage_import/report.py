"""What an import did, and what it left."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Literal

Action = Literal["created", "matched", "updated", "unchanged", "left"]


@dataclass
class TriggerResult:
    mage_id: int
    pipeline: str
    name: str
    action: Action = "left"
    id: int | None = None
    status: str | None = None
    notes: list[str] = field(default_factory=list)


@dataclass
class RunResults:
    imported: int = 0
    unfinished: int = 0  # Of the imported, those that are stored as cancelled.
    updated: int = 0  # They had not ended at an earlier import, and now have.
    unchanged: int = 0
    left: Counter[str] = field(default_factory=Counter)  # By reason.


@dataclass
class Report:
    dry_run: bool
    held: bool
    triggers: list[TriggerResult]
    runs: RunResults
    backfills_left: list[str]
    secrets_left: list[str]

    def as_data(self) -> dict[str, Any]:
        return vars(self) | {"triggers": list(map(vars, self.triggers)), "runs": vars(self.runs)}
