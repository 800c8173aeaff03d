"""Mage keeps secrets in its database. Here each is an environment variable."""

from __future__ import annotations

import os
import re

__all__ = ["get_secret_value"]


def variable_for(name: str) -> str:
    return "TOCSIN_SECRET_" + re.sub(r"[^A-Z0-9]", "_", str(name).upper())


def unset_secret(name: str) -> str:
    return f"the secret '{name}' has no value: set {variable_for(name)} where Tocsin starts"


def get_secret_value(name: str, *_: object, suppress_warning: bool = False, **__: object) -> str | None:
    value = os.environ.get(variable_for(name))
    if value is None and not suppress_warning:
        print(f"[tocsin] {unset_secret(name)}")
    return value
