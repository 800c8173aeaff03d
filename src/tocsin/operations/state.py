"""Setting and clearing a pipeline's state on request."""

from tocsin.core import audit, pipeline_state
from tocsin.core.context import Context
from tocsin.model.access import ADMIN, Subject
from tocsin.model.errors import ConflictError, InvalidError
from tocsin.model.state import StateEdit
from tocsin.queries.secret_data import masked_text
from tocsin.queries.state_views import require_known
from tocsin.store import states


def edit(context: Context, pipeline: str, wanted: StateEdit, actor: str = ADMIN) -> None:
    """A run in progress does not see it, and fails if it changes one of those keys."""
    if both := wanted.set.keys() & wanted.clear:
        raise InvalidError.at("clear", f"{min(both)!r:.100} is in `set` too")
    with context.db.write_rows() as connection:
        require_known(connection, pipeline)
        stored, now = states.lock(connection, pipeline), context.clock()
        last = states.last_changes(connection, pipeline) if wanted.if_unchanged else {}
        for key, change_id in wanted.if_unchanged.items():
            if change_id != (last[key].id if key in stored else None):
                by = f" by {last[key].author}" if key in last else ""
                raise ConflictError(f"{key!r:.100} has been changed{by} since it was read")
        cleared = stored if wanted.clear_all else wanted.clear
        # The values are in the state's own history, which knows what to mask in them.
        for key, text in pipeline_state.put(connection, pipeline, wanted.set, actor, now, cleared).items():
            action = "set" if text else "cleared"
            audit.happened(connection, actor, Subject.STATE, action, masked_text(key), now, pipeline=pipeline)
