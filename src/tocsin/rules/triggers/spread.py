"""How long after its slots a trigger with `spread` starts."""

import hashlib
from datetime import timedelta
from functools import lru_cache

from tocsin.model.conditions import seconds_in
from tocsin.model.trigger import Trigger, TriggerDefinition

NO_DELAY = timedelta(0)


def delay_of(trigger: Trigger) -> timedelta:
    definition = trigger.definition
    return delay_for(trigger.label, definition.spread) if definition and definition.spread else NO_DELAY


def window_of(definition: TriggerDefinition) -> float:
    return seconds_in(definition.spread or "") or 0


@lru_cache(maxsize=16384)
def delay_for(label: str, spread: str) -> timedelta:
    """Whole seconds, from the name alone: every node, restart and simulation arrives at the same."""
    share = int.from_bytes(hashlib.sha256(label.encode(errors="replace")).digest()[:8])
    return timedelta(seconds=share * int(seconds_in(spread) or 0) >> 64)
