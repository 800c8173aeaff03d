"""Which blocks get a machine's memory, so that together they never ask for more than it has."""

from collections.abc import Sequence

from tocsin.model.resources import size_text


def refusal(wanted: int, total: int) -> str | None:
    """For a block that would wait for ever."""
    if wanted <= total:
        return None
    return (
        f"it asks for {size_text(wanted)} of memory, and this machine has {size_text(total)} for blocks; "
        "lower resources.memory"
    )


def reason_to_wait(wanted: int, total: int, held: int, line: Sequence[int]) -> str | None:
    """`line` has the sizes that wait, oldest first. The first has room kept, or a large one would starve."""
    asked = f"its block needs {size_text(wanted)} of memory"
    if held + wanted > total:
        return f"{asked}, and other blocks hold too much of this machine's {size_text(total)}"
    if line and line[0] != wanted and held + wanted + line[0] > total:
        return f"{asked}, and one that needs {size_text(line[0])} has waited longer"
    return None
