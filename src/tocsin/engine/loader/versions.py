"""Keeps nodes with different versions of a pipeline's files, or of the code, from undoing each other's."""

import hashlib
import logging
from datetime import datetime, timedelta

from pydantic import BaseModel

from tocsin.core.context import Context
from tocsin.model.code import Pin
from tocsin.project.pipelines import PipelineFile
from tocsin.project.triggers import TriggersFile
from tocsin.rules.file_versions import Verdict, on_going_back
from tocsin.store.cluster import file_versions, nodes
from tocsin.store.cluster.file_versions import Holding, Version
from tocsin.store.db.database import Connection

log = logging.getLogger(__name__)

_ASK_EVERY = timedelta(seconds=2)
_ABSENT = ""  # The digest of a pipeline that a node does not have. It counts as earlier than any other.
_NO_VERSION = 0


class VersionSelector:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._ask_at: datetime | None = None  # Set while an offer may be waiting.
        self._definitions: dict[str, str] = {}  # The digests of what was last read.

    def admits(
        self,
        connection: Connection,
        name: str,
        metadata: PipelineFile | None,
        triggers: TriggersFile,
        code: str = "",
    ) -> bool:
        """Whether to store what this node has just read, with that version of the code."""
        context = self._context
        if not context.db.is_shared:
            return True
        if not context.is_server:
            return self._admits_a_command(connection, name)
        self._definitions[name] = self._digest(metadata, triggers)
        return self._offer(connection, name, code)

    def has_definition(self, connection: Connection, name: str) -> bool:
        """Whether the definition in use is the one that this node last read, with whichever code."""
        if not self._context.db.is_shared:
            return True
        in_use = file_versions.in_use(connection, name)
        return in_use is not None and in_use.digest.partition(":")[0] == self._definitions.get(name)

    def admits_code(self, connection: Connection, name: str, pin: Pin) -> bool:
        """For a pipeline that `has_definition`. A commit alone makes no version: some nodes may lack git."""
        return (
            not self._context.db.is_shared
            or self._offer(connection, name, pin.version)
            or (pin.commit is not None and self.is_in_use(connection, name))
        )

    def is_in_use(self, connection: Connection, name: str) -> bool:
        """Whether this node's version is."""
        held = file_versions.holding(connection, self._context.node_id, name)
        in_use = file_versions.in_use(connection, name)
        return bool(held and in_use and held.version_id == in_use.id)

    def _offer(self, connection: Connection, name: str, code: str) -> bool:
        context, definition = self._context, self._definitions[name]
        version = file_versions.version_of(connection, name, definition and f"{definition}:{code}")
        in_use, before = (
            file_versions.in_use(connection, name),
            file_versions.holding(connection, context.node_id, name),
        )
        is_unchanged = before is not None and before.version_id == version.id
        offered_at = before.offered_at if before and is_unchanged else None
        file_versions.hold(connection, context.node_id, name, Holding(version.id, None))
        if in_use == version or (in_use and is_unchanged and not offered_at):
            return False
        if in_use and _place(version) < _place(in_use):
            now, judged_at = context.lease_time(connection), context.judging_time(connection)
            verdict = on_going_back(file_versions.holders(connection, name), offered_at, judged_at)
            if verdict is Verdict.WAIT:
                file_versions.hold(connection, context.node_id, name, Holding(version.id, offered_at or now))
                self._ask_at = context.clock() + _ASK_EVERY
                log.warning("Pipeline %s: another node has later files, and those stay in use", name)
            if verdict is not Verdict.APPLY:
                return False
        file_versions.put_in_use(connection, name, version.id)
        return True

    def answered(self, now: datetime) -> list[str]:
        """The pipelines to offer again, since their wait is over."""
        if self._ask_at is None or now < self._ask_at:
            return []
        with self._context.files_lock, self._context.db.read() as connection:
            offers = file_versions.offers(connection, self._context.node_id)
            judged_at = self._context.judging_time(connection)
            self._ask_at = now + _ASK_EVERY if offers else None
            return [
                name
                for name, offered_at in offers.items()
                if on_going_back(file_versions.holders(connection, name), offered_at, judged_at)
                is not Verdict.WAIT
            ]

    def _admits_a_command(self, connection: Connection, name: str) -> bool:
        """Someone's working copy never redefines what running servers do."""
        if nodes.live_servers(connection, self._context.judging_time(connection)):
            return False
        file_versions.put_in_use(connection, name, _NO_VERSION)
        return True

    def _digest(self, metadata: PipelineFile | None, triggers: TriggersFile) -> str:
        """Of all that decides what is stored."""
        if metadata is None:
            return _ABSENT
        sections: list[BaseModel | None] = [metadata.pipeline, self._context.settings.retry_config]
        sections += self._context.settings.calendars.values()  # A trigger that no file holds may name one.
        sections += [entry.definition for entry in triggers.entries.values()]
        texts = [each and each.model_dump_json(exclude_unset=True) for each in sections]
        rest = (metadata.problems, triggers.problems, triggers.text, self._context.environment)
        return hashlib.sha256(ascii((texts, rest)).encode()).hexdigest()[:32]


def _place(version: Version) -> int:
    return 0 if version.digest == _ABSENT else version.id
