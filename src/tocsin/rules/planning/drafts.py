"""Whether an edited schedule will run."""

from tocsin.model.trigger import ONCE, Trigger, TriggerDefinition

HAS_RUN = "It has had its one run. Enable it to run again."
IS_RUNNING = "Its one run has started. Enable it when that has ended, to run again."


def obstacle_to(edited: Trigger, draft: TriggerDefinition) -> str | None:
    """A draft that gives a status sets it. Otherwise the trigger keeps its own."""
    is_on = edited.enabled if draft.declared_active is None else draft.declared_active
    if edited.spent and draft.preset == ONCE and (edited.enabled or not is_on):
        return IS_RUNNING if edited.enabled else HAS_RUN
    if not is_on:
        return "It is inactive, so nothing runs until it is enabled."
    return f"Nothing runs while it is flagged: {edited.flag}." if edited.flag else None
