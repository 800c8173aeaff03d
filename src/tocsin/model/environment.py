"""A pipeline's or a block's own `python`, `requirements` and `env`."""

import re
from collections.abc import Collection
from typing import Annotated, Any, NamedTuple, Protocol

from pydantic import AfterValidator, BeforeValidator, Field

from tocsin.model.fields import OneOrMany
from tocsin.model.placeholders import VARIABLE

KEYS = ("python", "requirements", "env")
ESCAPED = "$${"  # In a value of `env`, it stands for a `${` that is not filled in.
MAX_REQUIREMENTS = 1000
MAX_ENV_BYTES = 100_000  # Kernels refuse to start a program whose environment is much larger.
_MAX_LENGTH = 2000
_PACKAGE = re.compile(r"([A-Za-z0-9](?:[\w.-]*[A-Za-z0-9])?)\s*(?:$|[\[(<>=!~;@])")
_FILE = re.compile(r"[^<>=!;@:]+\.(txt|whl)")
_PASSWORD = re.compile(r"://[^\s/:@]*:(?!\$\{\w+\}@)[^\s/@]+@")


def _one_line(text: str) -> str:
    if not (text := text.strip()):
        raise ValueError("cannot be empty")
    if len(text) > _MAX_LENGTH or not text.isprintable():
        raise ValueError(f"must be one line of at most {_MAX_LENGTH} characters")
    return text


def _program(text: str) -> str:
    if re.fullmatch(r"\d+(\.\d+)*", text):
        raise ValueError("takes a program, such as python3.12, or a virtual environment's folder")
    return text


def is_file(requirement: str) -> bool:
    return bool(_FILE.fullmatch(requirement))


def _requirement(text: str) -> str:
    if _PASSWORD.search(text):
        raise ValueError("holds a password; write ${NAME} in its place, and set that variable")
    if text.startswith("-"):
        raise ValueError("takes no options; name a .txt file by its path, and an index in UV_INDEX")
    if not (is_file(text) or _PACKAGE.match(text)):
        raise ValueError(
            "must be a requirement, such as 'pandas>=2' or 'name @ URL', or the path of a .txt or .whl file"
        )
    return text


def _variables(given: Any) -> Any:
    if not isinstance(given, dict):
        raise ValueError("must map names to values, as in {REGION: eu}")
    texts = {name: _value(name, value) for name, value in given.items()}
    if sum(len(f"{name}={text}".encode(errors="replace")) for name, text in texts.items()) > MAX_ENV_BYTES:
        raise ValueError(f"holds more than {MAX_ENV_BYTES:,} bytes")
    return texts


def _value(name: object, value: object) -> str:
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
        raise ValueError(f"{name!r:.80} is not a variable's name: use letters, digits and _")
    if name.startswith("TOCSIN_"):
        raise ValueError(f"{name} cannot be set here: the names that begin with TOCSIN_ are Tocsin's own")
    if isinstance(value, int):
        return str(value).lower()
    # YAML has already made 1.1 of 1.10, and what was written cannot be told.
    if not isinstance(value, str):
        raise ValueError(f"the value of {name} must be text; put it in quotes")
    if re.search("[\0\ud800-\udfff]", value):
        raise ValueError(f"the value of {name} holds a character that no variable can")
    if any("${" in VARIABLE.sub("", part) for part in value.split(ESCAPED)):
        raise ValueError(
            f"the value of {name} has a '${{' that is not of the form ${{NAME}}; "
            f"for those very characters, write {ESCAPED}"
        )
    return value


Python = Annotated[str, AfterValidator(_one_line), AfterValidator(_program)]
Requirement = Annotated[str, AfterValidator(_one_line), AfterValidator(_requirement)]
Requirements = Annotated[tuple[Requirement, ...], Field(max_length=MAX_REQUIREMENTS), OneOrMany]
Env = Annotated[dict[str, str], BeforeValidator(_variables)]


class Environment(NamedTuple):
    """As written: no `${NAME}` is filled in."""

    python: str | None = None
    requirements: tuple[str, ...] = ()
    env: tuple[tuple[str, str], ...] = ()
    withheld: tuple[str, ...] = ()  # The server's variables that installing its requirements must not see.
    lists: tuple[tuple[str, str], ...] = ()  # The run's copy of each list of requirements, by path.

    def keys_outside(self, supported: Collection[str]) -> list[str]:
        return [key for key in KEYS if getattr(self, key) and key not in supported]


PROJECT_ENVIRONMENT = Environment()


class HasEnvironment(Protocol):
    @property
    def python(self) -> str | None: ...

    @property
    def requirements(self) -> tuple[str, ...]: ...

    @property
    def env(self) -> dict[str, str]: ...


class HasLists(HasEnvironment, Protocol):
    @property
    def requirement_lists(self) -> dict[str, str]: ...


def environment_of(block: HasEnvironment, pipeline: HasLists) -> Environment:
    """The block's word counts over its pipeline's: for each variable, and for each package."""
    python = block.python or pipeline.python
    if not (python or block.requirements or pipeline.requirements or block.env or pipeline.env):
        return PROJECT_ENVIRONMENT
    replaced = set(map(_subject, block.requirements))
    inherited = (each for each in pipeline.requirements if _subject(each) not in replaced)
    return Environment(
        python,
        requirements := tuple(sorted({*inherited, *block.requirements})),
        tuple(sorted((pipeline.env | block.env).items())),
        lists=tuple(pipeline.requirement_lists.items()) if any(map(is_file, requirements)) else (),
    )


def _subject(requirement: str) -> str:
    package = None if is_file(requirement) else _PACKAGE.match(requirement)
    return re.sub(r"[-_.]+", "-", package[1]).lower() if package else requirement
