"""What is remembered of history that was pruned, or that came from another scheduler."""

from sqlalchemy import BigInteger, Boolean, Column, ForeignKey, Index, Table, Text

from tocsin.model.run import Origin
from tocsin.store.schema.columns import Id, Instant, Word, metadata, numbered, required
from tocsin.store.schema.tables import runs

# Without it, deleting a graph would read every run to check the foreign key.
Index("runs_by_graph", runs.c.graph_id)

pruned_counts = Table(
    "pruned_counts",
    metadata,
    Column("queue", Text, primary_key=True),  # A trigger's or a backfill's.
    # A run status; a backfill's superseded runs or unknown slots; or a trigger's tally of runs still kept.
    Column("what", Text, primary_key=True),
    required("total", BigInteger),
)

# The execution dates between which history is incomplete.
pruned_spans = Table(
    "pruned_spans",
    metadata,
    Column("pipeline", Text, primary_key=True),
    Column("trigger_id", Id, primary_key=True),  # 0 for runs without a trigger.
    required("first_date", Instant),
    required("last_date", Instant),
)

pruned_keys = numbered(
    "pruned_keys",
    required("queue", Text),
    required("origin", Word(Origin)),
    required("key", Text),
    required("run_id", Id),
    required("pruned_at", Instant),
    Index("pruned_keys_by_key", "queue", "origin", "key"),
)

# Runs whose rows are gone, and whose logs and outputs may not be yet.
pruned_files = Table("pruned_files", metadata, Column("run_id", Id, primary_key=True, autoincrement=False))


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
