"""Which slots a request for a repair means."""

from collections import defaultdict
from datetime import datetime, time, timedelta

from tocsin.model.backfill import Cause
from tocsin.model.errors import InvalidError
from tocsin.model.ledger import NOBODY
from tocsin.model.repair import RepairRequest
from tocsin.model.status import Row, Slot
from tocsin.rules.triggers.timetable import in_zone, require_zone

DEFAULT_DAYS = 7  # The last one included.


class Selection:
    def __init__(self, request: RepairRequest, now: datetime) -> None:
        name, zone = request.timezone, require_zone(request.timezone, "timezone")
        self._states = {state.value for state in request.states}
        self._parts: dict[str, list[tuple[int | None, datetime, datetime]]] = defaultdict(list)
        for each in request.slots or ():
            self._parts[each.pipeline].append(
                (each.trigger_id, in_zone(each.start, name), in_zone(each.end, name))
            )
        self.pipelines = {*request.pipelines, *self._parts}  # Without any, all.
        spans = [part[1:] for parts in self._parts.values() for part in parts]
        end = in_zone(request.end_datetime, name) if request.end_datetime else now
        self.end = min(end, now)
        if request.start_datetime:
            self.start = in_zone(request.start_datetime, name)
        elif spans:
            self.start = min(start for start, _ in spans)
        else:
            day = self.end.astimezone(zone).date() - timedelta(days=DEFAULT_DAYS - 1)
            self.start = in_zone(datetime.combine(day, time()), name)
        if self.start > now:
            raise InvalidError.at("start_datetime", "is in the future")
        if self.start > end:
            raise InvalidError.at("end_datetime", "is before start_datetime")

    def cause_of(self, row: Row, slot: Slot) -> Cause | None:
        """Of a slot of one of its pipelines. None if it is not to be repaired."""
        date = slot.date.execution_date
        if slot.state not in self._states or not self.start <= date <= self.end:
            return None
        own = row.trigger.id if row.trigger else NOBODY
        is_chosen = not self._parts or any(
            trigger_id in (None, own) and start <= date <= end
            for trigger_id, start, end in self._parts[row.pipeline]
        )
        return Cause(slot.state.value) if is_chosen else None
