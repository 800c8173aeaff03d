"""Keeps the server's own cloud account out of a `storage` entry that describes another."""

import ctypes
import functools
import os
import re
import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager

# These match the names of options and of variables alike, in lower case.
_CREDENTIAL = re.compile(
    r"(access_key(_id)?|(account|master|sas)_key|secret|token|service_account(_path)?|_credentials)$"
    r"|skip_signature|use_emulator|use_azure_cli"
)
_IDENTITY = re.compile(r"role_arn|client_id|object_id|msi_resource_id|token_file")
_ENDPOINT = re.compile(r"^(aws_|azure_|azure_storage_|google_)?(endpoint(_url(_s3)?)?|base_url)$")

_swapping = threading.Lock()


def excluded_by(cloud: str, options: Collection[str]) -> set[str]:
    """The variables that a store with these options must not see. The region is nobody's secret."""
    given = [name.lower() for name in options]
    ambient = {
        name for name in os.environ if name.lower().startswith(f"{cloud}_") or name == "SERVICE_ACCOUNT"
    }
    if any(map(_CREDENTIAL.search, given)):
        return {name for name in ambient if not name.endswith("_REGION")}
    excluded = set()
    if any(map(_IDENTITY.search, given)):  # The platform's variables say how to assume it.
        excluded |= {name for name in ambient if _CREDENTIAL.search(name.lower())}
    if any(map(_ENDPOINT.search, given)):
        excluded |= {name for name in ambient if _ENDPOINT.search(name.lower()) or "EMULATOR" in name}
    return excluded


@contextmanager
def hidden(names: Collection[str]) -> Iterator[None]:
    """obstore starts each store from the C environment, and no option takes a variable back.

    The whole table is swapped, since `unsetenv` would edit it while other threads read it.
    """
    with _swapping:
        if not names:
            yield
            return
        kept = (os.fsencode(f"{name}={value}") for name, value in os.environ.items() if name not in names)
        environ = ctypes.c_void_p.in_dll(ctypes.CDLL(None), "environ")
        whole, environ.value = environ.value, ctypes.addressof(_table(tuple(kept)))
        try:
            yield
        finally:
            environ.value = whole


@functools.cache  # Never freed: a thread may still hold a pointer into it.
def _table(entries: tuple[bytes, ...]) -> "ctypes.Array[ctypes.c_char_p]":
    return (ctypes.c_char_p * (len(entries) + 1))(*entries, None)
