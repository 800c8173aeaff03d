"""Which users come from an OIDC provider, and who is in which group."""

from sqlalchemy import Column, Index, Table, Text

from tocsin.store.schema.columns import Instant, metadata, required

identities = Table(
    "identities",
    metadata,
    Column("name", Text, primary_key=True),
    required("issuer", Text),
    required("subject", Text),
    required("signed_in_at", Instant),
    Index("identities_by_subject", "issuer", "subject", unique=True),
)

# A group has no row of its own. Its `principal` is as in grants: `group:finance`.
memberships = Table(
    "memberships",
    metadata,
    Column("member", Text, primary_key=True),
    Column("principal", Text, primary_key=True),
    Index("memberships_by_group", "principal"),
)
