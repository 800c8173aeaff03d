"""When an always-on run that is left on old code is restarted."""

from datetime import datetime, timedelta

GRACE = timedelta(seconds=5)


def restart_at(outdated_since: datetime, started_at: datetime, usual: timedelta | None) -> datetime:
    """A trigger whose runs end by themselves, after `usual`, gets the new code without losing any work."""
    return max(outdated_since, started_at + 2 * (usual or timedelta(0))) + GRACE
