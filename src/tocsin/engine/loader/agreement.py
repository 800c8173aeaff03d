"""A rename waits for every live node: until then, both names would fire."""

from tocsin.core.context import Context
from tocsin.rules.file_versions import Verdict, on_going_back
from tocsin.store.cluster import file_versions
from tocsin.store.cluster.file_versions import Holding
from tocsin.store.db.database import Connection
from tocsin.store.renames import holdings


def is_agreed(context: Context, connection: Connection, old: str, goes_back: bool) -> bool:
    """A node that `goes_back` to an earlier name may only be lagging, so no other's crash decides that."""
    if not (context.db.is_shared and context.is_server):
        return True
    now = context.judging_time(connection)
    if any(each.id != context.node_id and each.is_alive(now) for each in holdings.having(connection, old)):
        return False
    if not goes_back:
        return True
    offer = holdings.absence(connection, context.node_id, old)
    if offer and not offer.offered_at:  # A later version has answered it.
        return False
    holders = [each for each in file_versions.holders(connection, old) if each.id != context.node_id]
    return on_going_back(holders, offer and offer.offered_at, now) is Verdict.APPLY


def is_untold(context: Context, connection: Connection, old: str) -> bool:
    """Whether the other nodes have yet to learn that this one lacks the old name."""
    is_node = context.db.is_shared and context.is_server
    return is_node and not holdings.absence(connection, context.node_id, old)


def tell(context: Context, connection: Connection, old: str, is_renamed: bool) -> None:
    if context.db.is_shared and context.is_server:
        absent = file_versions.version_of(connection, old, holdings.ABSENT).id
        file_versions.hold(connection, context.node_id, old, Holding(absent, context.lease_time(connection)))
        if is_renamed:
            file_versions.put_in_use(connection, old, absent)
