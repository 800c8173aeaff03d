"""Building views from what is stored."""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import quote

from tocsin import __version__
from tocsin.model.backfill import Backfill
from tocsin.model.data_trigger import DataState
from tocsin.model.pipeline import Pipeline
from tocsin.model.run import Attempt, Run, RunStatus
from tocsin.model.trigger import Trigger, TriggerStatus, TriggerType
from tocsin.rules.timetable import describe
from tocsin.rules.trigger_state import starts_at
from tocsin.services.node import Node
from tocsin.services.starting import limit_in_the_way
from tocsin.services.viewing import views
from tocsin.services.viewing.block_views import block_fields, blocks_of_run
from tocsin.store import alerts, attempts, data_states, facts, pending_files, pipelines, pruned, runs
from tocsin.store.database import Connection
from tocsin.store.waits import of_queued

_NO_WORKER = "waiting for a free worker"


def project_view(node: Node, connection: Connection) -> views.ProjectView:
    hold = facts.hold_reason(connection)
    return views.ProjectView(
        name=node.root.name,
        version=__version__,
        environment=node.environment,
        display_local_timezone=node.settings.display_local_timezone,
        held=hold is not None,
        hold_reason=hold,
        error=node.settings_error,
    )


def pipeline_view(connection: Connection, row: pipelines.PipelineRow) -> views.PipelineView:
    pipeline = pipelines.graph(connection, row.graph_id) if row.graph_id else Pipeline()
    return views.PipelineView.model_validate(
        vars(row)
        | {"description": pipeline.description, "tags": pipeline.tags, "variables": pipeline.variables}
        | {"blocks": [block_fields(block) for block in pipeline.blocks]}
    )


def trigger_views(connection: Connection, shown: Sequence[Trigger], base_url: str) -> list[views.TriggerView]:
    ids = [trigger.id for trigger in shown]
    latest, states = runs.latest_of_triggers(connection, ids), data_states.of_triggers(connection, ids)
    pending = pending_files.count(connection, list(states)) if states else {}
    return [
        _trigger_view(
            trigger, base_url, states.get(trigger.id), pending.get(trigger.id, 0), latest.get(trigger.id)
        )
        for trigger in shown
    ]


def _trigger_view(
    trigger: Trigger,
    base_url: str,
    state: DataState | None,
    pending: int,
    last_run: tuple[int, RunStatus] | None,
) -> views.TriggerView:
    run_id, run_status = last_run or (None, None)
    definition, summary = trigger.definition, None
    is_api = definition and definition.type is TriggerType.API
    unset = definition.signature.fault_in(os.environ) if definition and definition.signature else None
    with suppress(ValueError):  # A zone that is gone from this machine: the trigger's decisions say so.
        summary = definition and describe(definition, trigger.first_enabled_at or trigger.created_at)
    return views.TriggerView(
        id=trigger.id,
        pipeline=trigger.pipeline,
        name=trigger.name,
        type=definition and definition.type,
        status=TriggerStatus.ACTIVE if trigger.active else TriggerStatus.INACTIVE,
        flag=trigger.flag,
        error="\n".join(filter(None, [trigger.error, state.error if state else None, unset])) or None,
        waiting_for=state.waiting_for if state and trigger.active else None,
        pending_files=pending if definition and definition.needs.files else None,
        frequency=definition and definition.frequency,
        summary=summary,
        timezone=definition and definition.zone,
        next_at=trigger.next_at,
        starts_at=trigger.next_at
        if definition and definition.combined
        else starts_at(trigger)
        if trigger.next_at
        else None,
        url=f"{base_url}/api/pipeline_schedules/{trigger.id}/pipeline_runs/{quote(trigger.token, safe='')}"
        if is_api
        else None,
        description=definition and definition.description,
        tags=definition.tags if definition else (),
        in_code=trigger.in_code,
        failures_in_a_row=trigger.failures,
        last_run_id=run_id,
        last_run_status=run_status,
        created_at=trigger.created_at,
        definition=definition and definition.written(),
        revision=definition and definition.revision,
    )


def run_views(connection: Connection, shown: Sequence[Run]) -> list[views.RunView]:
    waits: dict[str, str] = {}
    return [views.RunView.model_validate(_run_fields(connection, run, waits)) for run in shown]


def run_detail(connection: Connection, run: Run, tried: list[Attempt] | None = None) -> views.RunDetail:
    tried = attempts.of_run(connection, run.id) if tried is None else tried
    blocks = blocks_of_run(run, pipelines.graph(connection, run.graph_id), tried)
    return views.RunDetail.model_validate(
        _run_fields(connection, run, {}) | {"blocks": blocks, "event": _as_text(run.event)}
    )


def backfill_view(connection: Connection, backfill: Backfill) -> views.BackfillView:
    (counts, unknown), request = pruned.backfill_totals(connection, backfill.id), backfill.request
    not_started = backfill.total - backfill.already_done - unknown - sum(counts.values())
    return views.BackfillView.model_validate(
        vars(backfill)
        | {"name": request.name, "trigger_id": request.trigger_id, "request": request.written()}
        | {"runs": counts, "unknown": unknown, "not_started": not_started}
    )


def alert_views(connection: Connection, shown: Sequence[alerts.AlertRow]) -> list[views.AlertView]:
    deliveries: dict[int, list[dict[str, Any]]] = {alert.id: [] for alert in shown}
    for delivery in alerts.deliveries_of(connection, list(deliveries)):
        deliveries[delivery.alert_id].append(vars(delivery))
    return [
        views.AlertView.model_validate(vars(alert) | {"deliveries": deliveries[alert.id]}) for alert in shown
    ]


def _as_text(event: dict[str, Any]) -> Any:
    """A file's name need not be valid text. Blocks get it as it is; here its odd bytes show as `?`."""
    return (
        json.loads(json.dumps(event, ensure_ascii=False).encode(errors="replace"))
        if "files" in event
        else event
    )


def _run_fields(connection: Connection, run: Run, waits: dict[str, str]) -> dict[str, Any]:
    """`waits` remembers why queued runs wait, which is the same for all of one lane, graph and key."""
    if run.status is RunStatus.QUEUED:
        if (kind := f"{run.lane}/{run.graph_id}/{run.concurrency_key}") not in waits:
            limit = limit_in_the_way(connection, run)
            waits[kind] = f"waiting: {limit}" if limit else of_queued(connection, run) or _NO_WORKER
        return vars(run) | {"reason": waits[kind]}
    if run.stop_status:
        return vars(run) | {"reason": f"stopping: {run.reason}"}
    return vars(run)
