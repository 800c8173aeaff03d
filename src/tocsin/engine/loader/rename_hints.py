"""Saying what looks like a rename, where that is not certain enough to act on."""

import logging
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import chain, islice

from tocsin.core.alert_outbox import raise_alert
from tocsin.core.context import Context
from tocsin.core.recording import record
from tocsin.model.access import digest_of
from tocsin.model.alert import Alert, AlertKind
from tocsin.model.reasons import Kind, in_full, joined, mention
from tocsin.model.trigger import Decision, Outcome, Trigger
from tocsin.rules import renames
from tocsin.rules.alerts import about_trigger
from tocsin.rules.renames import Outline
from tocsin.store import pipelines
from tocsin.store.db.database import Connection
from tocsin.store.renames import names
from tocsin.store.triggers import triggers

log = logging.getLogger(__name__)

_WITHIN = timedelta(days=1)
_MOST_NAMED = 3


def report(context: Context, connection: Connection, come: Collection[str], now: datetime) -> None:
    """Once for each pipeline that has gone, if one like it came at about that time."""
    names.forget_gone(connection, now - _WITHIN)
    if not (gone := [each for each in names.gone_since(connection, now - _WITHIN) if not each.is_reported]):
        return
    born = dict.fromkeys(come, now) | triggers.first_made_since(connection, now - _WITHIN)
    by_trait = defaultdict[Hashable, list[str]](list)
    for name, pipeline in pipelines.last_good_of(connection, born).items():
        if pipeline.blocks:
            for trait in renames.traits(
                Outline.of_stored(pipeline, triggers.of_pipeline(connection, name), now)
            ):
                by_trait[trait].append(name)
    for old in gone:
        own = triggers.of_pipeline(connection, old.name)
        began = min((each.created_at for each in own), default=None)
        traits = renames.traits(Outline.of_stored(old.definition, own, old.gone_at))
        alike = chain.from_iterable(
            islice(
                (name for name in by_trait[each] if name in come or (began and born[name] > began)),
                _MOST_NAMED,
            )
            for each in traits
        )
        is_one_for_one = len(gone) == len(come) == 1 and old.gone_at == now
        if successors := sorted({*alike} or (come if is_one_for_one else ()))[:_MOST_NAMED]:
            _report_pipeline(context, connection, old.name, own, successors, now)
            names.save_gone(connection, replace(old, is_reported=True))


def report_triggers(
    context: Context,
    connection: Connection,
    stored: Sequence[Trigger],
    changed: Collection[int],
    now: datetime,
) -> None:
    """Of one pipeline's triggers, of which those `changed` have just gone or come."""
    lately = [each for each in stored if each.in_code and each.definition]
    come = defaultdict[object, list[Trigger]](list)
    for each in lately:
        if not each.away_since and each.created_at >= now - _WITHIN and each.definition:
            come[each.definition.type].append(each)
    for old in lately:
        if not (old.definition and old.away_since and old.away_since >= now - _WITHIN):
            continue
        alike = (
            each
            for each in reversed(come[old.definition.type])
            if each.id in changed or (old.id in changed and each.created_at > old.created_at)
        )
        if successors := sorted(each.name for each in islice(alike, _MOST_NAMED)):
            reason = _advice(" or ".join(f"'{name}'" for name in successors), old.name, "entry")
            record(context, connection, old, Decision(Outcome.WAITING, reason), now)
            log.warning("Trigger %s: %s", old.label, reason)
            if old.enabled:
                event = f"renamed:{old.id}:{old.away_since.isoformat()}"
                alert = about_trigger(AlertKind.TRIGGER_ERROR, old, event, "may have been renamed", reason)
                raise_alert(context, connection, alert, now)


def _report_pipeline(
    context: Context,
    connection: Connection,
    old: str,
    own: Iterable[Trigger],
    successors: Sequence[str],
    now: datetime,
) -> None:
    reason = _advice(joined(" or ", (mention(Kind.PIPELINE, name) for name in successors)), old, "pipeline")
    log.warning("Pipeline %s: %s", old, in_full(reason))
    for trigger in own:
        record(context, connection, trigger, Decision(Outcome.WAITING, reason), now)
    key = f"renamed:{now.date()}:{digest_of(old)}"
    raise_alert(
        context,
        connection,
        Alert(AlertKind.TRIGGER_ERROR, key, old, f"{old} may have been renamed", reason),
        now,
    )


def _advice(successors: str, old: str, place: str) -> str:
    return (
        "this looks like a rename to "
        + successors
        + f". If it is one, add `renamed_from: {old}` to the new {place}; all that it had is kept until then"
    )
