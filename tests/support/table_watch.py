"""Looks at a table as a trigger does: with a cursor that has been stored as JSON."""

import json
from datetime import UTC, datetime


class Watch:
    def __init__(self, reader, since=None):
        self.reader, self.cursor, self.since = reader, None, since or datetime.now(UTC)
        self.first = self.poll()

    def poll(self):
        look = self.reader.poll(self.cursor, self.since)
        self.cursor = json.loads(json.dumps(look.cursor))
        return look

    def change(self):
        """(version before, version, was replaced), or None. Nothing may be reported twice."""
        look, again = self.poll(), self.poll()
        assert (again.version, again.changed_at) == (look.version, None)
        return (look.version_before, look.version, look.was_replaced) if look.changed_at else None
