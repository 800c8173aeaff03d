"""The retention that was last applied, and the one that waits."""

from pydantic import TypeAdapter
from sqlalchemy import Connection

from tocsin.model.operating import RetentionSettings
from tocsin.model.times import EPOCH
from tocsin.rules.runs.retention import Policy, Standing
from tocsin.store import project_state

_NAME = "retention"


def get(connection: Connection) -> Standing:
    """Where none is on record, everything has been kept."""
    if stored := project_state.get(connection, _NAME):
        return TypeAdapter(Standing).validate_json(stored)
    return Standing(Policy(RetentionSettings(), EPOCH))


def save(connection: Connection, standing: Standing) -> None:
    project_state.put(connection, _NAME, TypeAdapter(Standing).dump_json(standing).decode())
