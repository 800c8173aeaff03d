"""A block's secrets. They are variables or come from a store, and its pipeline may list those it gets."""

from __future__ import annotations

import os
import re

from tocsin.runner import masking
from tocsin.runner.calls import Link
from tocsin.runner.channel import Message
from tocsin.runner.errors import BlockError
from tocsin.runner.secret_values import PREFIX, with_parts

fetched: list[str] = []  # By this worker, from a vault or a file. Its report tells the server.
handled: set[str] = set()  # Those, and the ones that it fetched and that were known already.


def variable_for(name: str) -> str:
    return PREFIX + re.sub(r"[^A-Z0-9]", "_", str(name).upper())


def secret(name: str) -> str:
    """The secret `crm` is the variable TOCSIN_SECRET_CRM or, without that, what the project's store has."""
    if not (value := value_of(name)):
        raise LookupError(unset_secret(name))
    return value


def value_of(name: str) -> str | None:
    value = _from_store().get(name, os.environ.get(variable_for(name)))
    if value is None and name in (_job().get("secrets") or ()):
        value = os.environ.get(name)
    is_missing = value is None or (not value and "secret_store" in _job())
    return _ask_the_server(name) if is_missing and not is_withheld(name) else value


def fetch_listed(job: Message) -> None:
    """Those that a pipeline lists become variables, for commands and the processes that blocks start."""
    for name in job.get("secrets") or ():
        value_of(name)
    for name in _from_store().keys() & (job.get("secrets") or ()):
        if not os.environ.get(variable_for(name)):
            os.environ[variable_for(name)] = _from_store()[name]


def _ask_the_server(name: str) -> str | None:
    if (link := Link.current) is None:
        return None
    if link.pid != os.getpid():  # A process that the block has forked cannot read an answer.
        if "secret_store" in link.job:
            raise BlockError(f"a forked process cannot fetch the secret '{name}': list it under `secrets`")
        return None
    answer = link.call({"event": "ask", "question": {"secret": name}})
    if answer["failure"]:
        raise BlockError(answer["failure"])
    if answer["value"] is not None:
        mask(answer["value"])
        link.stored_secrets[name] = answer["value"]
    return link.stored_secrets.get(name)


def is_withheld(name: str) -> bool:
    listed = _job().get("secrets")
    if listed is None:
        return any(map(is_withheld_variable, (name, variable_for(name))))
    return variable_for(name) not in map(variable_for, listed)


def is_withheld_variable(name: str) -> bool:
    return name in _job().get("withheld", ())


def unset_secret(name: str) -> str:
    if is_withheld(name):
        return f"the secret '{name}' is not given to this pipeline: add it to its `secrets`"
    store = f", or add it to {_job()['secret_store']}" if "secret_store" in _job() else ""
    return f"the secret '{name}' has no value: set {variable_for(name)} where Tocsin starts{store}"


def withhold(job: Message) -> None:
    """Before any of the block's code runs."""
    for name in job.get("withheld", ()):
        os.environ.pop(name, None)
    if job.get("secrets") is not None:
        for name in {name for name in os.environ if name.startswith(PREFIX)}:
            if name not in {*job["secrets"], *map(variable_for, job["secrets"])}:
                del os.environ[name]


def mask(*secrets: str) -> None:
    """Returns once the log is safe from them."""
    parts = {part for each in secrets for part in with_parts(each)}
    new = list(parts.difference(masking.known.secrets()))
    masking.known.add(new)
    if Link.current:
        handled.update(parts)
    if new and (link := Link.current):
        fetched.extend(new)
        # A process that the block has forked cannot read an answer.
        (link.call if link.pid == os.getpid() else link.send)({"event": "mask", "secrets": new})


def _from_store() -> dict[str, str]:
    return Link.current.stored_secrets if Link.current else {}


def _job() -> Message:
    return Link.current.job if Link.current else {}
