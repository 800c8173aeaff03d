"""What is said of an operator's pause."""

from tocsin.model.alert import Alert, AlertKind
from tocsin.model.pause import Pause
from tocsin.model.trigger import Trigger
from tocsin.rules import words
from tocsin.rules.alerts import about_trigger


def in_words(trigger: Trigger, pause: Pause, time: str) -> str:
    note = f" ({pause.note})" if pause.note else ""
    overruled = ". Its file says that it is active, but the pause holds" if trigger.overrules_file else ""
    return f"{pause.by} turned it off at {time}{note}{overruled}"


def about_disagreement(trigger: Trigger, pause: Pause) -> Alert:
    """One alert for a pause, however often its file goes back and forth."""
    note = f" ({pause.note})" if pause.note else ""
    cause = (
        f"{pause.by} paused it at {words.moment(pause.at, trigger.zone)}{note}. "
        "It stays off until someone enables it; to keep it off, make its file say so too."
    )
    event = f"pause:{trigger.id}:{pause.at.isoformat()}"
    return about_trigger(AlertKind.TRIGGER_ERROR, trigger, event, "is paused, but active in its file", cause)
