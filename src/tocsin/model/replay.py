"""What it takes to run a block of an earlier run again, elsewhere. The API gives it in this shape."""

from datetime import datetime
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from tocsin.model.run import BlockStatus, Origin


class _Shape(BaseModel):
    model_config = ConfigDict(defer_build=True, ser_json_bytes="base64", val_json_bytes="base64")


class StoredAttempt(_Shape):
    block: str
    number: int
    status: BlockStatus
    started_at: datetime
    error: str | None
    summary: dict[str, Any] | None = Field(description="Its items, its outcome, and its writes to the state.")
    output: bytes | None = Field(
        description="A small pickle, of a block in `outputs_of`. A large one is left out."
    )


class RunInputs(_Shape):
    id: int
    pipeline: str
    origin: Origin
    trigger_id: int | None
    trigger_name: str | None
    execution_date: datetime
    zone: str
    is_dated: bool
    previous_slot: datetime | None
    next_slot: datetime | None
    created_at: datetime
    started_at: datetime | None
    retries: int
    variables: dict[str, Any]
    own_variables: list[str] = Field(description="Those whose values the project gave, and not a caller.")
    parents_variables: list[str] = Field(description="Those that the block which started it declares.")
    event: dict[str, Any]
    state: str | None = Field(
        description="The pipeline's when the run started, as the text of a JSON object."
    )
    secrets: list[str] = Field(description="Those that its variables and event hold, for a log to mask.")
    blocks: list[str] = Field(description="Those of its graph.")
    attempts: list[StoredAttempt] = Field(description="Less those that a retry has superseded.")
