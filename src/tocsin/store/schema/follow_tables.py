"""The tables of triggers that run after other pipelines."""

from sqlalchemy import JSON, Column, ForeignKey, Index, Table, Text

from tocsin.model.run import RunStatus
from tocsin.store.schema.columns import Instant, Word
from tocsin.store.schema.parts import Id, metadata, numbered, partial_index, required

followers = Table(
    "followers",
    metadata,
    Column("pipeline", Text, primary_key=True),
    Column("trigger_id", Id, ForeignKey("triggers.id"), primary_key=True),
)

# A row waits for a run, and then stays as that run's lineage. It outlives the run that it tells of.
run_endings = numbered(
    "run_endings",
    required("trigger_id", Id, ForeignKey("triggers.id")),
    required("run_id", Id),
    required("pipeline", Text),
    required("status", Word(RunStatus)),
    required("execution_date", Instant),
    required("finished_at", Instant),
    required("causes", JSON),
    Column("taken_by", Id, ForeignKey("runs.id")),
    partial_index("run_endings_pending", "trigger_id", "pipeline", "status", where="taken_by IS NULL"),
    partial_index("run_endings_by_taker", "taken_by", where="taken_by IS NOT NULL"),
    Index("run_endings_by_run", "run_id"),
)
