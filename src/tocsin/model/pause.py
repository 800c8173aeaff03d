"""An operator's pause of a trigger."""

from datetime import datetime
from typing import Annotated

from pydantic import Field, StringConstraints

from tocsin.model.fields import Section

Note = Annotated[str, StringConstraints(strip_whitespace=True, max_length=500)]


class Pause(Section):
    """It holds, whatever the trigger's file says, until an operator enables the trigger."""

    by: str
    at: datetime
    note: str | None = None


class PauseRequest(Section):
    note: Note | None = Field(default=None, description="Why it is paused.")
