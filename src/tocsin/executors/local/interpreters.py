"""Which Python a block gets, and the builds that stand between it and its start."""

import threading
import time
from collections import deque
from typing import NamedTuple

from tocsin.executors.local.demand import Demand
from tocsin.executors.local.virtualenvs import Build, BuildError, Virtualenv, remove_unused, virtualenv_for
from tocsin.executors.protocol import ExecutorSetup
from tocsin.executors.variables import check_names, filled_env, references_in
from tocsin.model.environment import Environment
from tocsin.model.errors import TocsinError
from tocsin.model.placeholders import VARIABLE
from tocsin.model.settings import Settings
from tocsin.project.settings import find_interpreter, inherited_environment, interpreter
from tocsin.project.state_folder import state_folder

MOST_BUILDS = 8
_SWEEP_SECONDS = 86400
_FAREWELL_SECONDS = 5
_UV = "UV_"


class Interpreter(NamedTuple):
    python: str
    on_path: tuple[str, ...] = ()  # The interpreters whose programs commands find first.
    virtualenv: Virtualenv | None = None


class Pending(NamedTuple):
    reason: str


Answer = Interpreter | Pending | TocsinError
_Wanted = tuple[Environment, Virtualenv]


class Interpreters:
    """An answer holds until `end_step`, so a block that was let through is not then held back."""

    def __init__(self, setup: ExecutorSetup) -> None:
        self.demand = Demand[_Wanted]()
        self._root = setup.root
        self._settings = setup.settings
        self._wake = setup.wake
        self._home = (
            setup.environments or state_folder(setup.root, setup.settings().state_dir) / "environments"
        )
        self._answers: dict[Environment, Answer] = {}
        self._builds: dict[_Wanted, Build] = {}
        self._ended: deque[tuple[Build, BuildError | None]] = deque()
        self._failures: dict[_Wanted, BuildError] = {}
        self._told: set[TocsinError] = set()
        self._project: tuple[Settings, Interpreter] | None = None
        self._sweep_at = 0.0

    def of_project(self) -> Interpreter:
        settings = self._settings()
        if self._project is None or self._project[0] is not settings:
            python = interpreter(self._root, settings) or str(settings.python)
            self._project = settings, Interpreter(python, (python,) if settings.python else ())
        return self._project[1]

    def ask(self, environment: Environment) -> Answer:
        """It starts the build, if one is needed."""
        if not (environment.python or environment.requirements):
            return self.of_project()
        if environment not in self._answers:
            try:
                self._answers[environment] = self._find(environment)
            except TocsinError as error:
                self._answers[environment] = error
            except OSError as error:
                self._answers[environment] = TocsinError(f"cannot read {error.filename}: {error.strerror}")
        return self._answers[environment]

    def take(self, environment: Environment) -> Interpreter | TocsinError:
        """A failure is for the blocks that waited for that build. A later one tries again."""
        answer = self.ask(environment)
        if isinstance(answer, TocsinError):
            self._told.add(answer)
        return TocsinError(answer.reason) if isinstance(answer, Pending) else answer

    def take_news(self) -> bool:
        """Whether a build has ended."""
        ended = dict(self._ended.popleft() for _ in range(len(self._ended)))
        for wanted, build in list(self._builds.items()) if ended else ():
            if build in ended:
                del self._builds[wanted]
                self._answers.clear()
                if failure := ended[build]:
                    self._failures[wanted] = failure
                else:
                    self.demand.drop(wanted)
        return bool(ended)

    def next_round(self) -> None:
        self._answers.clear()
        for wanted in self.demand.next_round():
            self._failures.pop(wanted, None)
            if build := self._builds.pop(wanted, None):
                build.cancel()

    def end_step(self) -> None:
        self._answers.clear()
        if self._told:
            self._failures = {key: each for key, each in self._failures.items() if each not in self._told}
            self._told.clear()
        if (now := time.monotonic()) >= self._sweep_at:
            self._sweep_at = now + _SWEEP_SECONDS
            if self._home.is_dir():
                threading.Thread(
                    target=remove_unused, args=[self._home], name="tocsin-sweep", daemon=True
                ).start()

    def close(self) -> None:
        builds, self._builds = self._builds.values(), {}
        for build in builds:
            build.cancel()
        for build in builds:
            build.wait(_FAREWELL_SECONDS)

    def _find(self, environment: Environment) -> Answer:
        base = self.of_project()
        if environment.python:
            if (python := find_interpreter(self._root, environment.python)) is None:
                raise TocsinError(f"python: there is no program at '{environment.python}'")
            base = Interpreter(python, (python,))
        if not environment.requirements:
            return base
        options = [(name, text) for name, text in environment.env if name.startswith(_UV)]
        virtualenv, text = virtualenv_for(
            self._home, self._root, base.python, environment.requirements, options, environment.lists
        )
        # Also when it is built: a pipeline must not get by another's leave what it may not fetch itself.
        check_names(VARIABLE.findall(text), environment.withheld, "requirements")
        if virtualenv.is_ready():
            return Interpreter(virtualenv.python, (virtualenv.python, base.python), virtualenv)
        self.demand.ask(wanted := (environment, virtualenv))
        if failure := self._failures.get(wanted):
            return failure
        named = ", ".join(environment.requirements[:3]) + (", ..." if environment.requirements[3:] else "")
        if wanted not in self._builds:
            if len(self._builds) >= MOST_BUILDS:
                return Pending(
                    f"{MOST_BUILDS} other environments are being built, before the one for {named}"
                )
            given = {
                name: value
                for name, value in inherited_environment().items()
                if name.startswith(_UV) or name not in environment.withheld
            }
            given |= filled_env(options, environment.withheld)
            referred_to = VARIABLE.findall(text) + references_in(str(options))
            self._builds[wanted] = Build(virtualenv, self._root, given, self._on_end, referred_to)
        return Pending(f"its block's environment is being built, with {named}")

    def _on_end(self, build: Build, failure: BuildError | None) -> None:
        self._ended.append((build, failure))
        self._wake()
