"""What the catalog knows about a table that stores rows: enough to read it."""

import hashlib
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tocsin.model.observations import WatchError


class UnknownTableError(WatchError):
    """Unity Catalog has no table of that name, perhaps not yet."""


@dataclass(frozen=True)
class DeltaSource:
    location: str

    @property
    def key(self) -> str:
        return f"delta:{self.location}"


@dataclass(frozen=True)
class IcebergSource:
    catalog: str
    identifier: str
    root: Path
    properties: dict[str, Any] = field(repr=False, hash=False)  # With `${VARIABLE}` not filled in.

    @property
    def key(self) -> str:
        # Without its credentials, so that changing them keeps the key.
        address = re.sub(r"(?<=://).*@|\?.*", "", str(self.properties.get("uri", "")))
        return f"iceberg:{self.catalog}:{self.identifier}:{hashlib.sha256(address.encode()).hexdigest()[:12]}"


@dataclass(frozen=True)
class QuerySource:
    url: str  # With `${VARIABLE}` not filled in, so a new password keeps the key.
    query: str
    timeout_seconds: float
    root: Path

    @property
    def key(self) -> str:
        return f"sql:{hashlib.sha256(repr((self.url, self.query.split())).encode()).hexdigest()[:24]}"


@dataclass(frozen=True)
class TableRef:
    name: str
    source: DeltaSource | IcebergSource | QuerySource

    @property
    def key(self) -> str:
        """Equal for the same storage under any name. It holds no secret."""
        return self.source.key
