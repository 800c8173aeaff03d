"""The ledger of inputs. `model.ledger.Input` says what each kind keeps in it."""

from sqlalchemy import JSON, BigInteger, Boolean, Column, Index, Text

from tocsin.model.ledger import InputKind, InputState
from tocsin.store.schema.columns import FilePath, Id, Instant, Word, numbered, partial_index, required

_PENDING = "state = 'pending'"

# No foreign keys: an id may be 0, and what is owed outlives its run.
inputs = numbered(
    "inputs",
    required("kind", Word(InputKind)),
    required("state", Word(InputState)),
    required("pipeline", Text),
    required("trigger_id", Id),
    required("source", Text),
    required("item", FilePath),
    required("run_id", Id),
    Column("superseded_by", Id),
    required("arrived_at", Instant),
    Column("reserved_at", Instant),
    required("rank", BigInteger),
    required("meets", Text),
    required("details", JSON),
    Column("date", Instant),
    Column("date_end", Instant),
    Column("slot", Instant),
    Column("counts_until", Instant),
    required("is_late", Boolean),
    required("is_ready", Boolean),
    required("is_released", Boolean),
    required("is_exclusive", Boolean),
    partial_index(
        "inputs_once",
        "source",
        "item",
        "trigger_id",
        "kind",
        "run_id",
        where="superseded_by IS NULL",
        unique=True,
    ),
    partial_index(
        "inputs_exclusive", "pipeline", "date", where="is_exclusive AND state = 'reserved'", unique=True
    ),
    Index("inputs_by_run", "run_id", "kind"),
    partial_index("inputs_pending", "trigger_id", "kind", "is_ready", "is_released", "rank", where=_PENDING),
    partial_index("inputs_waiting", "trigger_id", "arrived_at", where=_PENDING),
    partial_index("inputs_owed", "trigger_id", "kind", "run_id", where="state = 'owed'"),
    partial_index("inputs_by_slot", "trigger_id", "slot", "arrived_at", where="slot IS NOT NULL"),
    partial_index("inputs_by_date", "pipeline", "date", where="kind = 'slot'"),
    partial_index("inputs_by_upstream_run", "rank", where="kind = 'upstream_run'"),
    partial_index("inputs_by_upstream_date", "trigger_id", "date_end", where="kind = 'upstream_run'"),
)
