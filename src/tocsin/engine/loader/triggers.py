"""Making a pipeline's stored triggers agree with its file. The file is never written here."""

import logging
from dataclasses import replace
from datetime import datetime

from tocsin.core import variable_mismatch
from tocsin.core.context import Context
from tocsin.core.recording import record
from tocsin.core.trigger_changes import blank_trigger, change_trigger, delete_trigger
from tocsin.core.trigger_merging import merge_triggers
from tocsin.engine.loader import rename_hints
from tocsin.model.access import BUNDLE, PYTHON_FILE, TRIGGERS_FILE, digest_of
from tocsin.model.pipeline import Pipeline
from tocsin.model.trigger import PRUNED_KEPT_FOR, REMOVED, Decision, Flag, Outcome, Trigger
from tocsin.project.triggers import Entry, TriggersFile, check_trigger
from tocsin.rules import renames
from tocsin.rules.triggers.state import environment_flag, redefined
from tocsin.store.db.database import Connection
from tocsin.store.renames import names as former_names
from tocsin.store.triggers import triggers

log = logging.getLogger(__name__)

_WHY_FLAGGED = {
    Flag.NOT_IN_FILE: "it is no longer in {file}, and does not fire until it is back",
    Flag.PRUNED: "it is no longer in {file}, and is deleted unless it is back within {days} days",
    Flag.PIPELINE_MISSING: "{pipeline_is_gone}, and it does not fire until that is back",
    Flag.OTHER_ENVIRONMENT: "its envs leave out this server's ENV, and it does not fire until they name it",
}
_WHY_GONE = {
    TRIGGERS_FILE: "its pipeline has no metadata.yaml",
    PYTHON_FILE: "no Python file defines its pipeline",
    BUNDLE: "its job is no longer in the bundle",
}


def with_trigger_variables(
    connection: Connection, name: str, pipeline: Pipeline, file: TriggersFile
) -> Pipeline:
    """For its functions' parameters. A trigger that goes on from a broken file or entry still counts."""
    if not any(block.function for block in pipeline.blocks):
        return pipeline
    definitions = [entry.definition for entry in file.entries.values()]
    if file.error or not all(definitions):
        definitions += [each.definition for each in triggers.of_pipeline(connection, name) if each.in_code]
    names = sorted({name for each in definitions if each for name in each.variables})
    return pipeline.model_copy(update={"trigger_variables": tuple(names)}) if names else pipeline


def sync_triggers(
    context: Context,
    connection: Connection,
    pipeline: str,
    file: TriggersFile,
    pipeline_exists: bool,
    now: datetime,
    home: str = TRIGGERS_FILE,
) -> None:
    gone = _WHY_GONE[home]
    stored = {each.name: each for each in triggers.of_pipeline(connection, pipeline, with_pruned=True)}
    entries = file.entries
    if file.error:
        # What it held before keeps running. If it held nothing, a stand-in shows the error in the list.
        names = [name for name, each in stored.items() if each.in_code and each.flag not in REMOVED]
        stand_in = [] if home == PYTHON_FILE else [f"({home})"]  # There the error is the pipeline's own.
        entries = {name: Entry(name, None, file.error) for name in names or stand_in}
    elif pipeline_exists:
        for old, new in _renames(connection, pipeline, stored, entries, now).items():
            before = stored.pop(old)
            if other := stored.get(new):
                stored[new] = merge_triggers(context, connection, home, before, other, now)
            else:
                stored[new] = change_trigger(
                    context, connection, home, before, replace(before, name=new), now
                )
            log.info("Trigger %s was renamed to %s", before.label, new)
    alerted, synced, gone_or_come = {file.error} if home == PYTHON_FILE else set(), [], set()
    for name in dict.fromkeys([*stored, *entries]):
        before = stored.get(name) or blank_trigger(pipeline, name, now)
        entry = entries.get(name)
        is_removed = before.in_code and entry is None
        if is_removed and before.definition is None:
            delete_trigger(context, connection, home, before, now)
            continue
        after = _following(before, entry) if entry else replace(before, error=None)
        if not (entry and entry.definition):
            after = _with_current_calendar(context, after)
        if is_removed and (before.flag is Flag.PRUNED or (file.prune and pipeline_exists)):
            flag: Flag | None = Flag.PRUNED
            after = replace(after, error=None)
        elif not pipeline_exists:
            flag = Flag.PIPELINE_MISSING
        elif is_removed or (before.flag in REMOVED and not (entry and entry.definition)):
            flag = Flag.NOT_IN_FILE
        else:
            flag = environment_flag(context.environment, after.definition)
        synced.append(
            after := change_trigger(context, connection, home, before, replace(after, flag=flag), now)
        )
        if not before.id or (after.away_since and not before.away_since):
            gone_or_come.add(after.id)
        if before.active and after.flag:
            stopped = Decision(
                Outcome.WAITING,
                _WHY_FLAGGED[after.flag].format(file=home, pipeline_is_gone=gone, days=PRUNED_KEPT_FOR.days),
            )
            record(context, connection, after, stopped, now)
            log.warning("Trigger %s: %s", after.label, stopped.reason)
        if after.error and after.error != before.error:
            kept = "; the last good definition stays in use" if after.definition else ""
            decision = Decision(Outcome.ERROR, after.error + kept)
            # One broken file is one event.
            record(context, connection, after, decision, now, is_alerted_already=after.error in alerted)
            alerted.add(after.error)
        elif before.error and not after.error:
            # Also so that the same fault, should it return, is a new event.
            record(context, connection, after, Decision(Outcome.WAITING, "its file is valid again"), now)
    variable_mismatch.review(context, connection, pipeline, synced, now)
    if pipeline_exists and gone_or_come:
        rename_hints.report_triggers(context, connection, synced, gone_or_come, now)


def _renames(
    connection: Connection,
    pipeline: str,
    stored: dict[str, Trigger],
    entries: dict[str, Entry],
    now: datetime,
) -> renames.Renames:
    if not (gone := {name: each for name, each in stored.items() if each.in_code and name not in entries}):
        return {}
    defined = {name: entry.definition for name, entry in entries.items() if entry.definition}
    come = {name: each for name, each in defined.items() if name not in stored or not stored[name].definition}
    claims = {name: each.renamed_from for name, each in defined.items()}
    if pipeline in come and not claims[pipeline]:  # A file of one trigger names that after its pipeline.
        claims[pipeline] = min(gone.keys() & former_names.aliases_of(connection, pipeline), default=None)
    for name, claim in claims.items():
        known = stored.get(name)
        has_counted = known and known.definition and known.definition.renamed_from == claim
        if known and has_counted and claim in gone and gone[claim].id > known.id:
            claims[name] = None  # A later trigger of the old name is another.
    return renames.same_triggers(list(gone.values()), come, claims, now)


def _with_current_calendar(context: Context, trigger: Trigger) -> Trigger:
    """A definition that no file has just given follows the calendar that it names all the same."""
    if not (trigger.definition and isinstance(trigger.definition.calendar, str)):
        return trigger
    settings = context.settings
    definition, faults = check_trigger(
        trigger.definition.written(), settings.watch.max_tables, settings.calendars
    )
    if definition is None:
        return replace(trigger, error=trigger.error or "\n".join(map(str, faults)))
    return replace(trigger, definition=definition)


def _following(trigger: Trigger, entry: Entry) -> Trigger:
    trigger = replace(trigger, in_code=True, error=entry.error)
    if entry.definition is None:
        return trigger
    if token := entry.definition.token:
        # It counts when it is new to the file, so that a rotation outlives the next sync.
        digest = digest_of(token)
        if digest != trigger.file_token_digest:
            trigger = replace(trigger, token=token, file_token_digest=digest)
    return redefined(trigger, entry.definition)
