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
        self._state: Hashable = None
        self._history_marks: changes.Marks = {}
        self._history: Hashable = None

    @property
    def is_selective(self) -> bool:
        """Whether the last reader may see only a part, so that an answer takes queries."""
        return self._state is not None

    def has_changed_for(self, caller: Caller) -> bool:
        """Ask it whenever the project's stamp has changed."""
        if caller.viewer is None:
            self._state = None
            return True
        with self._context.db.read() as connection:
            settings = self._context.settings
            project = (
                project_state.hold_reason(connection),
                settings.display_local_timezone,
                settings.write_files,
            )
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
