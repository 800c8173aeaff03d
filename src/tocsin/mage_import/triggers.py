"""Making Mage's triggers ours: one transaction for each pipeline."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime

from tocsin.core import enqueue
from tocsin.core.context import Context
from tocsin.core.trigger_changes import blank_trigger, change_trigger, lead_of, new_token, save_trigger
from tocsin.engine.loader.triggers import sync_triggers
from tocsin.mage_import.report import TriggerResult
from tocsin.mage_import.source import translation
from tocsin.mage_import.source.records import MageTrigger
from tocsin.model.access import digest_of
from tocsin.model.errors import ConflictError, NotFoundError
from tocsin.model.trigger import ALWAYS_ON, ONCE, Trigger, TriggerDefinition, TriggerStatus
from tocsin.operations.triggers.drafts import defined, file_of, with_status
from tocsin.project.triggers import check_trigger, event_advice
from tocsin.rules.triggers.state import planned
from tocsin.rules.triggers.timetable import is_recurring
from tocsin.store import imports, pipelines
from tocsin.store.db.database import Connection
from tocsin.store.imports import Alias
from tocsin.store.triggers import triggers

ACTOR = "import-mage"
_SUPPLEMENTS = ("tags", "event_matchers")


@dataclass(frozen=True)
class Handling:
    """What becomes of the runs of one of Mage's triggers."""

    name: str
    trigger: Trigger | None = None
    why_left: str | None = None


class _DryRunError(Exception):
    """Undoes a transaction."""


class TriggerImport:
    def __init__(
        self, context: Context, repo_path: str | None, *, is_held: bool, dry_run: bool, reads_files: bool
    ) -> None:
        self._context = context
        self._repo_path = repo_path
        self._is_held = is_held
        self._dry_run = dry_run
        self._reads_files = reads_files
        self.handling: dict[int, Handling] = {}
        with context.db.read() as connection:
            self._aliases = {alias.source_key: alias for alias in imports.all_aliases(connection)}
            self._pipelines = pipelines.names(connection)

    def take(self, found: list[MageTrigger]) -> list[TriggerResult]:
        results = {old.id: TriggerResult(old.id, old.pipeline, old.name) for old in found}
        by_pipeline = defaultdict(list)
        in_use = {(old.pipeline, old.name): old.id for old in found[::-1] if _is_on(old)}
        # Of two with one name, the one in use goes first and gets it.
        for old in sorted(found, key=lambda old: in_use.get((old.pipeline, old.name), old.id) != old.id):
            by_pipeline[old.pipeline].append(old)
        for pipeline in dict.fromkeys([*by_pipeline, *(self._pipelines if self._reads_files else ())]):
            exists = pipeline in self._pipelines
            file = file_of(self._context, pipeline) if self._reads_files and exists else None
            with suppress(_DryRunError), self._context.db.write() as connection:
                now = self._context.clock()
                stored = {each.id for each in triggers.of_pipeline(connection, pipeline)}
                if file:
                    sync_triggers(self._context, connection, pipeline, file, True, now)
                self._take_pipeline(connection, pipeline, by_pipeline[pipeline], results, now)
                if self._dry_run:
                    for result in (results[old.id] for old in by_pipeline[pipeline]):
                        result.id = result.id if result.id in stored else None
                    raise _DryRunError
        if not self._dry_run:
            self._part_shared_urls(results)
        return list(results.values())

    def _take_pipeline(
        self,
        connection: Connection,
        pipeline: str,
        found: list[MageTrigger],
        results: dict[int, TriggerResult],
        now: datetime,
    ) -> None:
        named = {each.name: each for each in triggers.of_pipeline(connection, pipeline)}
        claimed = {
            self._aliases[old.source_key].trigger_id for old in found if old.source_key in self._aliases
        }
        for old in found:
            result = results[old.id]
            try:
                if self._repo_path and old.repo_path not in (None, self._repo_path):
                    raise ConflictError(f"it belongs to the Mage project {old.repo_path}")
                if pipeline not in self._pipelines:
                    raise enqueue.unknown_pipeline(connection, pipeline)
                if use := translation.internal_use(old):
                    self.handling[old.id] = Handling(old.name)
                    result.notes.append(f"{use}; its runs come over without it")
                    continue
                trigger = self._take_one(connection, old, named, claimed, result, now)
            except (ConflictError, NotFoundError) as error:
                self.handling[old.id] = Handling(
                    old.name, why_left=f"trigger {old.pipeline}/{old.name} was left"
                )
                result.notes.append(str(error))
            else:
                self.handling[old.id] = Handling(old.name, trigger)
                named[trigger.name] = trigger
                claimed.add(trigger.id)
                result.id, result.name = trigger.id, trigger.name
                result.status = TriggerStatus.ACTIVE if trigger.active else TriggerStatus.INACTIVE

    def _take_one(
        self,
        connection: Connection,
        old: MageTrigger,
        named: dict[str, Trigger],
        claimed: set[int],
        result: TriggerResult,
        now: datetime,
    ) -> Trigger:
        """It refuses before it writes anything."""
        context, alias, name = self._context, self._aliases.get(old.source_key), old.name.strip()
        before = triggers.get(connection, alias.trigger_id) if alias else named.get(name)
        if alias and before is None:
            raise ConflictError("it was imported before, and has been deleted here")
        if before and not alias and before.id in claimed:
            before, name = None, f"{name[:230]} (Mage {old.id})"
            result.notes.append("renamed: another trigger of its pipeline has the same name")
            if name in named:
                raise ConflictError(f"a trigger named '{name}' exists too")
        if before and before.in_code:
            after, revision = _supplemented(before, old, alias, result)
        else:
            definition = self._definition(old, before.name if before else name, alias, result)
            after, revision = self._redefined(before, old, definition, alias, result, now)
        base = before or replace(after, definition=None, enabled=False, spent=False)
        after = change_trigger(context, connection, ACTOR, base, _having_run(after, old, result, now), now)
        if (moved := _past_its_slots(connection, after, old, now)) != after:
            after = save_trigger(context, connection, moved)
        token_digest = digest_of(old.token) if old.token else None
        is_same_url = alias is not None and alias.token_digest == token_digest
        self._aliases[old.source_key] = new_alias = Alias(
            source_key=old.source_key,
            trigger_id=after.id,
            number=old.id,
            token_digest=token_digest,
            own_token_digest=alias.own_token_digest if alias and is_same_url else digest_of(after.token),
            revision=revision,
        )
        imports.save_alias(connection, new_alias)
        if new_alias.own_token_digest != digest_of(after.token):
            result.notes.append("its Mage URL no longer works: its token was changed here")
        if after.flag or after.definition is None:
            result.notes.append(f"it cannot fire: {after.flag or after.error}")
        result.notes += map(str, event_advice(after.definition) if after.definition else ())
        if alias:
            result.action = (
                "unchanged" if (after, token_digest) == (before, alias.token_digest) else "updated"
            )
        else:
            result.action = "matched" if before else "created"
        return after

    def _definition(
        self, old: MageTrigger, name: str, alias: Alias | None, result: TriggerResult
    ) -> TriggerDefinition:
        definition = _checked(old, name, result)
        if definition.preset == ALWAYS_ON and definition.declared_active and old.has_unfinished_run:
            stopped = with_status(definition, TriggerStatus.INACTIVE)
            if not self._is_held and (alias is None or alias.revision == _revision(stopped)):
                result.notes.append("disabled: its run in Mage has not ended; enable it once Mage is stopped")
                return stopped
        return definition

    def _redefined(
        self,
        before: Trigger | None,
        old: MageTrigger,
        definition: TriggerDefinition,
        alias: Alias | None,
        result: TriggerResult,
        now: datetime,
    ) -> tuple[Trigger, str]:
        """Mage's definition counts until someone edits the trigger here."""
        revision = _revision(definition)
        if before is None:
            return defined(
                self._context, blank_trigger(old.pipeline, definition.name, now), definition
            ), revision
        if alias and alias.revision == revision:
            return before, revision
        if alias and before.definition and _revision(before.definition) == alias.revision:
            return defined(self._context, before, definition), revision
        if before.definition and _revision(before.definition) == revision:
            return before, revision
        result.notes.append("it was defined otherwise here, and that definition stays")
        return before, alias.revision if alias else ""

    def _part_shared_urls(self, results: dict[int, TriggerResult]) -> None:
        """Copied pipelines share a token, so an old URL may be, word for word, another trigger's new one."""
        with self._context.db.write() as connection:
            for alias in list(self._aliases.values()):
                other = triggers.get(connection, alias.number) if alias.number != alias.trigger_id else None
                if other is None or digest_of(other.token) != alias.token_digest:
                    continue
                token = new_token()
                change_trigger(
                    self._context,
                    connection,
                    ACTOR,
                    other,
                    replace(other, token=token),
                    self._context.clock(),
                )
                for own in imports.all_aliases(connection):
                    if (own.trigger_id, own.own_token_digest) == (other.id, alias.token_digest):
                        imports.save_alias(connection, replace(own, own_token_digest=digest_of(token)))
                if alias.number in results:
                    results[alias.number].notes.append(
                        f"{other.label} had the same URL here, and got a new token"
                    )


def _is_on(old: MageTrigger) -> bool:
    return bool(old.keys["status"] == TriggerStatus.ACTIVE)


def _checked(old: MageTrigger, name: str, result: TriggerResult) -> TriggerDefinition:
    keys, notes = translation.entry_of(old)
    definition, faults = check_trigger(keys | {"name": name})
    if definition is None:
        raise ConflictError("; ".join(str(fault) for fault in faults if fault.severity == "error"))
    result.notes += [*notes, *map(str, faults)]
    return definition


def _revision(definition: TriggerDefinition) -> str:
    """The name is left out: it stays as it is here, whichever side changes it."""
    return definition.model_copy(update={"name": ""}).revision


def _supplemented(
    before: Trigger, old: MageTrigger, alias: Alias | None, result: TriggerResult
) -> tuple[Trigger, str]:
    """The file goes on defining it. Mage's database adds what no file of Mage's holds, and its switch."""
    extra, faults = check_trigger({"name": "any", "schedule_type": "api"} | translation.supplement_of(old))
    result.notes += map(str, faults)
    keys = {key: value for key, value in (extra.written() if extra else {}).items() if key in _SUPPLEMENTS}
    is_on = _is_on(old)
    revision = digest_of(repr(keys)) + (":on" if is_on else ":off")
    taken, _, switch = (alias.revision if alias else "").partition(":")
    after = before
    if not revision.startswith(f"{taken}:"):
        definition = before.definition
        after = replace(before, supplement=keys or None)
        if definition:
            earlier = before.supplement or {}
            own = {key: value for key, value in definition.written().items() if earlier.get(key) != value}
            after = replace(after, definition=after.supplemented(TriggerDefinition.model_validate(own)))
    if not is_on and before.enabled and switch != "off":
        result.notes.append("disabled, as it is in Mage")
        after = replace(after, enabled=False)
    elif is_on and not before.enabled and not before.spent:
        result.notes.append("it is active in Mage, but not here")
    return after, revision


def _having_run(trigger: Trigger, old: MageTrigger, result: TriggerResult, now: datetime) -> Trigger:
    if not old.has_runs:
        return trigger
    # A trigger that has been enabled before never reaches back for an initial run.
    trigger = replace(trigger, first_enabled_at=trigger.first_enabled_at or now)
    # An entry that is invalid now must not fire once it is mended.
    preset = trigger.definition.preset if trigger.definition else old.keys["schedule_interval"]
    if preset == ONCE and not trigger.spent:
        result.notes.append("its one run was made in Mage; enabling it asks for another")
        return replace(trigger, spent=True, enabled=False)
    return trigger


def _past_its_slots(connection: Connection, trigger: Trigger, old: MageTrigger, now: datetime) -> Trigger:
    """A slot can lie ahead: Mage starts a run for a landing time early."""
    if not (trigger.definition and is_recurring(trigger.definition)):
        return trigger
    latest = next(
        (date for date in old.latest_dates if date <= now or translation.is_slot(trigger, date)), None
    )
    if latest is None or (trigger.cursor and trigger.cursor >= latest):
        return trigger
    return planned(replace(trigger, cursor=latest), lead_of(connection, trigger))
