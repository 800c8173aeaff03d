"""Telling one reader that what they may see has changed."""

from collections.abc import Hashable
from functools import partial

from tocsin.core.context import Context
from tocsin.model.access import Caller
from tocsin.store import changes, project_state


class ChangeWatch:
    """Work on a hidden pipeline is no change, so not even its timing is given away."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._commits = context.db.commits()
        self._mark: object = None
        self._state: Hashable = None
        self._history_marks: changes.Marks = {}
        self._history: Hashable = None

    def may_have_changed(self) -> bool:
        """A few microseconds. The first answer is yes."""
        before = self._mark
        self._mark = (self._commits.mark(), self._context.settings, self._context.settings_error)
        return self._mark != before

    def has_changed_for(self, caller: Caller) -> bool:
        """Ask it after each yes of `may_have_changed`."""
        if caller.viewer is None:
            self._state = None
            return True
        with self._context.db.read() as connection:
            project = (project_state.hold_reason(connection), self._context.settings.display_local_timezone)
            state = (
                project,
                frozenset(caller.levels.items()),
                changes.state_seen_by(connection, caller.viewer),
            )
            history = partial(changes.history_seen_by, connection, caller.viewer)
            has_changed = state != self._state or history(self._history_marks) != self._history
            self._history_marks = changes.history_marks(connection, self._context.clock())
            self._state, self._history = state, history(self._history_marks)
        return has_changed

    def close(self) -> None:
        self._commits.close()
