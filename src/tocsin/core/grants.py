"""The one way that a grant is changed, whether a file or an admin changes it."""

from collections.abc import Mapping
from datetime import datetime

from tocsin.core import audit
from tocsin.model.access import METADATA_FILE, Grant, GrantSource, Level, Subject
from tocsin.store.access import grants
from tocsin.store.db.database import Connection


def change_grant(
    connection: Connection, actor: str, before: Grant | None, after: Grant | None, now: datetime
) -> None:
    grant = after or before
    if grant is None or before == after:
        return
    (grants.save if after else grants.remove)(connection, grant)
    audit.happened(
        connection,
        actor,
        Subject.GRANT,
        "granted" if after else "revoked",
        grant.principal,
        now,
        old={"level": before and before.level},
        new={"level": after and after.level},
        pipeline=grant.pipeline,
    )


def sync_grants(
    connection: Connection,
    pipeline: str,
    permissions: Mapping[str, Level],
    now: datetime,
    actor: str = METADATA_FILE,
) -> None:
    """Make the grants that come from a pipeline's file agree with its `permissions`."""
    stored = {grant.principal: grant for grant in grants.from_file(connection, pipeline)}
    written = {
        principal: Grant(principal=principal, pipeline=pipeline, source=GrantSource.FILE, level=level)
        for principal, level in permissions.items()
    }
    for principal in {**stored, **written}:
        change_grant(connection, actor, stored.get(principal), written.get(principal), now)
