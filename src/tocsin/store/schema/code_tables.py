"""The versions of the project's code, stored by content."""

from sqlalchemy import Column, ForeignKey, Index, LargeBinary, Table, Text

from tocsin.store.schema.columns import metadata, required

code_files = Table(
    "code_files", metadata, Column("digest", Text, primary_key=True), required("content", LargeBinary)
)

code_versions = Table(
    "code_versions", metadata, Column("id", Text, primary_key=True), required("manifest", LargeBinary)
)

# `graph_id` is no foreign key: a row here must not keep its graph from retention.
graph_code = Table(
    "graph_code",
    metadata,
    Column("graph_id", Text, primary_key=True),
    required("version", Text, ForeignKey("code_versions.id")),
    Column("git_commit", Text),
    Index("graph_code_by_version", "version"),
)
