"""Answers a block that lacks a secret. Each request has a thread, so a slow store stalls no other run."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any, Protocol

from tocsin.executors.messages import as_data, from_data
from tocsin.executors.protocol import Asked, Event, Exited
from tocsin.model.settings import SecretsFrom, Settings
from tocsin.project import plugins
from tocsin.runner import masking
from tocsin.runner.channel import Message
from tocsin.runner.secret_values import with_parts
from tocsin.runner.secrets import variable_for

TIMEOUT_SECONDS = 30.0
_ENVIRONMENT = SecretsFrom(name="environment")


class SecretStore(Protocol):
    def __init__(self, options: Any) -> None: ...

    def get(self, name: str) -> str | None:
        """None if there is no such secret. It may block, and several threads may call it at once."""


class EnvironmentStore:
    """The server's variables, for a block whose executor does not hand them down."""

    def __init__(self, options: object) -> None:
        pass

    def get(self, name: str) -> str | None:
        return os.environ.get(variable_for(name)) or None


class SecretRequests:
    def __init__(self, settings: Callable[[], Settings], wake: Callable[[], None]) -> None:
        self._settings = settings
        self._wake = wake
        self._jobs: dict[int, Message] = {}  # By process: what its present block may have.
        self._answers: deque[tuple[Asked, Message, Message]] = deque()
        self._unanswered: list[Asked] = []
        self._stores: dict[str, tuple[SecretsFrom, SecretStore]] = {}

    def begin(self, process: int, job: Message) -> Message:
        self._jobs[process] = {key: job[key] for key in ("secrets", "withheld")}
        store = self._settings().secrets_from
        return job | {"secret_store": store.name} if store else job

    def takes(self, event: Event) -> bool:
        """Whether it is a request for a secret, of which the dispatcher then hears nothing."""
        if isinstance(event, Exited):
            self._jobs.pop(event.process, None)
        if not (isinstance(event, Asked) and isinstance(event.question, dict) and "secret" in event.question):
            return False
        if job := self._jobs.get(event.process):
            self._unanswered.append(event)
            arguments = (event, job, str(event.question["secret"]))
            threading.Thread(target=self._fetch, args=arguments, name="tocsin-secret", daemon=True).start()
        return True

    def take_answers(self) -> Iterator[tuple[int, int, Message]]:
        while self._answers:
            asked, job, answer = self._answers.popleft()
            self._unanswered.remove(asked)
            if self._jobs.get(asked.process) is job:  # The next block of a chain numbers its calls afresh.
                yield asked.process, asked.call, answer

    def hand_over(self) -> Message:
        return {"jobs": list(self._jobs.items()), "unanswered": list(map(as_data, self._unanswered))}

    def take_over(self, state: Message) -> None:
        self._jobs |= state["jobs"]
        for event in map(from_data, state["unanswered"]):
            self.takes(event)

    def clear(self) -> None:
        self._jobs.clear()

    def _fetch(self, asked: Asked, job: Message, name: str) -> None:
        source, once = self._settings().secrets_from, threading.Lock()

        def answer(value: str | None = None, cause: str | None = None) -> None:
            where = f"the secret '{name}' cannot be read from {(source or _ENVIRONMENT).name}"
            if once.acquire(blocking=False):
                failure = cause and masking.known.text(f"{where}: {cause}")
                self._answers.append((asked, job, {"value": value, "failure": failure}))
                self._wake()

        # By its very name: a store may tell apart two that are one variable.
        if variable_for(name) in job["withheld"] or (
            job["secrets"] is not None and name not in job["secrets"]
        ):
            answer()
            return
        timer = threading.Timer(
            TIMEOUT_SECONDS, answer, [None, f"there was no answer in {TIMEOUT_SECONDS:g} s"]
        )
        timer.daemon = True
        timer.start()
        try:
            values = (self._store(each).get(name) for each in (_ENVIRONMENT, source) if each)
            if not isinstance(value := next((each for each in values if each is not None), None), str | None):
                raise TypeError(f"its value is {type(value).__name__}, not text")
            masking.known.add(with_parts(value) if value else ())
            answer(value)
        except Exception as error:
            answer(
                cause=str(error)
                if isinstance(error, plugins.PluginError)
                else f"{type(error).__name__}: {error}"
            )
        finally:
            timer.cancel()

    def _store(self, source: SecretsFrom) -> SecretStore:
        if (known := self._stores.get(source.name)) is None or known[0] != source:
            options = plugins.options_of(plugins.Kind.SECRET_STORE, source.name, source.options)
            store = plugins.load(plugins.Kind.SECRET_STORE, source.name)(options)
            known = self._stores[source.name] = source, store
        return known[1]
