"""What a person sends with a decision on an approval block."""

from typing import Annotated

from pydantic import Field

from tocsin.model.fields import Count, Section


class Verdict(Section):
    note: Annotated[str, Field(max_length=1000, pattern=r"^[^\x00]*$")] | None = None
    attempt: Count | None = Field(
        default=None, description="The one that was seen. If a retry has asked again since, it is refused."
    )
