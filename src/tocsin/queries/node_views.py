"""The servers that work on the project, as the API shows them."""

from dataclasses import replace

from pydantic import Field

from tocsin.core.context import Context
from tocsin.model.node import NodeStatus
from tocsin.queries.views import Moment, View
from tocsin.store.cluster import file_versions, nodes, source_claims
from tocsin.store.runs import claims
from tocsin.store.triggers import data_states


class NodeView(View):
    id: str
    status: NodeStatus
    url: str
    host: str
    pid: int
    version: str
    started_at: Moment
    seen_at: Moment
    runs: int = Field(description="How many are in progress there.")
    sources: int = Field(description="How many folders and tables it observes.")
    pipelines_differing: list[str] = Field(description="Those whose files there are not the ones in use.")
    is_this_node: bool


def node_views(context: Context) -> list[NodeView]:
    """The living first, and then the latest to start."""
    with context.db.read() as connection:
        now, servers = context.lease_time(connection), nodes.servers(connection)
        runs, differing = claims.count_by_node(connection), file_versions.differing(connection)
        sources = (
            source_claims.count_by_node(connection)
            if context.db.is_shared
            else {context.node_id: data_states.count_sources(connection)}
        )
    # SQLite's server has no lease. If another process is answering for it, it has died.
    servers = [
        each if each.lease_until or each.id == context.node_id else replace(each, lease_until=now)
        for each in servers
    ]
    servers.sort(key=lambda each: (each.is_alive(now), each.started_at, each.id), reverse=True)
    return [
        NodeView(
            id=each.id,
            status=each.status(now),
            url=each.url,
            host=each.host,
            pid=each.pid,
            version=each.version,
            started_at=each.started_at,
            seen_at=now if each.id == context.node_id else each.seen_at,
            runs=runs.get(each.id, 0),
            sources=sources.get(each.id, 0) if each.is_alive(now) else 0,
            pipelines_differing=differing.get(each.id, []) if each.is_alive(now) else [],
            is_this_node=each.id == context.node_id,
        )
        for each in servers
    ]
