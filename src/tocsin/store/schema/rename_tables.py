"""The names that pipelines had, and what tells a renamed pipeline from a new one."""

from sqlalchemy import Boolean, Column, Index, Table, Text

from tocsin.model.pipeline import Pipeline
from tocsin.store.schema.columns import Instant, Written, metadata, required

# Those that left the project lately, as they were last defined.
gone_pipelines = Table(
    "gone_pipelines",
    metadata,
    Column("name", Text, primary_key=True),
    required("definition", Written(Pipeline)),
    required("gone_at", Instant),
    required("is_reported", Boolean),  # It has been said what it may have been renamed to.
)

former_names = Table(
    "former_names",
    metadata,
    Column("name", Text, primary_key=True),
    Column("pipeline", Text, primary_key=True),
    required("is_alias", Boolean),  # Until another pipeline takes the name.
    Index("former_names_by_pipeline", "pipeline"),
)
