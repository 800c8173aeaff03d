"""What pipelines remember between runs. Values are JSON as text, which both databases keep as it is."""

from sqlalchemy import Column, Index, Table, Text

from tocsin.store.schema.columns import Id, Instant, Secrets, metadata, numbered, required

# One row for all of a pipeline's keys, so that the statement which claims a run can copy it.
states = Table("states", metadata, Column("pipeline", Text, primary_key=True), required("document", Text))

state_changes = numbered(
    "state_changes",
    required("pipeline", Text),
    required("key", Text),
    Column("value", Text),
    required("at", Instant),
    Column("run_id", Id),  # No foreign key: the row outlives a pruned run.
    Column("execution_date", Instant),
    Column("actor", Text),
    Column("secrets", Secrets),
    Index("state_changes_by_key", "pipeline", "key", "id"),
)
