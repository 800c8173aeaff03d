"""Numbers for what Databricks numbers and Tocsin names."""

from __future__ import annotations

import hashlib


def number_for(name: str) -> int:
    """The same on every machine, and small enough for JavaScript to hold exactly."""
    return int(hashlib.sha256(name.encode(errors="replace")).hexdigest()[:13], 16)
