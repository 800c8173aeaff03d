"""The tables of what came from another scheduler."""

from sqlalchemy import Boolean, Column, ForeignKey, Index, Table, Text

from tocsin.store.schema.parts import Id, metadata, required

aliases = Table(
    "aliases",
    metadata,
    Column("source_key", Text, primary_key=True),
    required("trigger_id", Id, ForeignKey("triggers.id")),
    required("number", Id),
    Column("token_digest", Text),
    required("own_token_digest", Text),
    required("revision", Text),
    Index("aliases_by_number", "number"),
)

imported_runs = Table(
    "imported_runs",
    metadata,
    Column("source_key", Text, primary_key=True),
    required("run_id", Id),  # No foreign key: the row outlives a pruned run, which must not come back.
    required("was_unfinished", Boolean),
    Index("imported_runs_by_run", "run_id"),
)
