"""The environment variables that a block gets beyond the server's: its `env`, and its PATH."""

import os
from collections.abc import Collection, Iterable, Mapping

from tocsin.model.environment import ESCAPED
from tocsin.model.errors import TocsinError
from tocsin.model.placeholders import VARIABLE, filled_in
from tocsin.project.settings import is_inherited
from tocsin.runner import masking
from tocsin.runner.secret_values import secrets_under


def references_in(value: str) -> list[str]:
    return [name for part in value.split(ESCAPED) for name in VARIABLE.findall(part)]


def check_references(value: str, withheld: Collection[str], where: str) -> None:
    check_names(references_in(value), withheld, where)


def check_names(names: Iterable[str], withheld: Collection[str], where: str) -> None:
    """A `${NAME}` gives only what the block would be given under that name."""
    for name in names:
        if not is_inherited(name):
            raise TocsinError(f"{where}: {name} is Tocsin's own, and no block is given it")
        if name not in os.environ:
            raise TocsinError(f"{where}: the environment variable {name} is not set where Tocsin runs")
        if name in withheld:
            raise TocsinError(f"{where}: {name} is not given to this pipeline; add it to its `secrets`")


def filled_env(env: Iterable[tuple[str, str]], withheld: Collection[str]) -> dict[str, str]:
    """The secrets among the values are masked from now on."""
    filled = {}
    for name, text in env:
        check_references(text, withheld, f"env.{name}")
        filled[name] = "${".join(filled_in(part, os.environ) for part in text.split(ESCAPED))
    masking.known.add(secrets_under("", filled))
    return filled


def with_programs_of(pythons: Iterable[str], environment: Mapping[str, str]) -> dict[str, str]:
    """So that a command finds the programs installed beside these, and works in the first's environment."""
    if not (folders := [os.path.dirname(python) for python in pythons]):
        return dict(environment)
    changed = {**environment, "PATH": os.pathsep.join([*folders, *os.get_exec_path(environment)])}
    if os.path.isfile(f"{(prefix := os.path.dirname(folders[0]))}/pyvenv.cfg"):
        changed["VIRTUAL_ENV"] = prefix
    return changed
