"""Whether the functions that blocks name are in the project's modules, found without importing any."""

import ast
import symtable
import warnings
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from tocsin.model.errors import Fault, suggestion
from tocsin.model.pipeline import Pipeline


class Functions:
    """Only warnings: the project's interpreter may have other syntax, and modules that we cannot see."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._names_in = cache(_names_in)

    def faults(self, pipeline: Pipeline) -> Iterator[Fault]:
        for index, block in enumerate(pipeline.blocks):
            if block.function and (message := self._fault(*block.function.split(":"))):
                yield Fault(("blocks", index, "function"), message, "warning")

    def _fault(self, module: str, attributes: str) -> str | None:
        place, name = self._root.joinpath(*module.split(".")), attributes.partition(".")[0]
        file = next(filter(Path.is_file, (place / "__init__.py", place.with_suffix(".py"))), None)
        if file is None:
            return self._misspelt(place)
        try:
            names = self._names_in(file)
        except SyntaxError as error:
            return f"{file.relative_to(self._root)}:{error.lineno} is not valid Python: {error.msg}"
        except (OSError, ValueError, RecursionError):
            return None  # The run will say more than we could.
        if names is None or name in names:
            return None
        return f"{file.relative_to(self._root)} has no function '{name}'{suggestion(name, names)}"

    def _misspelt(self, place: Path) -> str | None:
        """With nothing like it in the project, it is taken for an installed library."""
        hint = suggestion(place.name, [each.stem for each in place.parent.glob("*.py")])
        return f"there is no file {place.relative_to(self._root)}.py{hint}" if hint else None


def _names_in(file: Path) -> list[str] | None:
    """None if the module may get names in a way that its text does not show."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        tree = ast.parse(file.read_bytes())
        names = list(symtable.symtable(ast.unparse(tree), file.name, "exec").get_identifiers())
    has_star = any(isinstance(node, ast.alias) and node.name == "*" for node in ast.walk(tree))
    return None if has_star or {"__getattr__", "globals"} & {*names} else names
